"""The fused deformable convolution, against the definition and against the one that keeps its columns."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.deform.calls import fused_convolution
from tests.support import FLOATS, TOLERANCE, assert_all_close, assert_close, noise, op_types, value_and_gradients, wide
from tests.weighted import reference
from tf_warp_ops._core.capabilities import capabilities


def _inputs(rng, dtype, channels, filters, groups, size=(19, 21), result=(19, 21)):
    images, kernel = noise(rng, (2, *size, channels), dtype), noise(rng, (3, 2, channels, filters), dtype) / 4
    return [images, 2 * noise(rng, (2, *result, 12 * groups)), kernel, noise(rng, (2, *result, 6 * groups), dtype)]


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(("channels", "filters", "groups"), [(16, 8, 1), (48, 72, 6), (40, 24, 1), (6, 5, 2)])
def test_values_and_gradients(rng, dtype, channels, filters, groups):
    inputs = _inputs(rng, dtype, channels, filters, groups, result=(10, 19))
    options = {"strides": (2, 1), "padding": (1, 0), "dilations": (1, 2)}
    actual = value_and_gradients(partial(fused_convolution, **options), inputs)
    tolerance = 2 * TOLERANCE[dtype if dtype.size == 2 else tf.float32]  # The samples are rounded, and then the result.
    assert_close(actual[0], reference.deform_conv2d(*map(wide, inputs), **options), tolerance)
    with ops.portable():
        expected = value_and_gradients(partial(ops.deform_conv2d, **options), list(map(wide, inputs)))
    assert_all_close(actual, expected, tolerance)


def test_it_follows_the_tf32_switch(rng, tf32):
    inputs = _inputs(rng, tf.float32, 32, 16, 2)
    actual, expected = (value_and_gradients(fused_convolution, xs) for xs in (inputs, list(map(wide, inputs))))
    assert_all_close(actual, expected, TOLERANCE[tf.float16])
    assert (np.abs(wide(actual[0]) - expected[0]).max() > 1e-4) == capabilities().tensor_cores


def test_offsets_and_pixels_that_are_not_finite_reach_only_their_own_outputs(rng):
    images, offsets, kernel, mask = (x.numpy() for x in _inputs(rng, tf.float32, 8, 8, 1))
    offsets[0, 3, 4, :3], images[1, 9, 9, 2] = (np.nan, np.inf, -1e30), np.nan
    actual = value_and_gradients(fused_convolution, [images, offsets, kernel, mask])
    assert 0 < np.isnan(actual[0][1]).mean() < 0.2
    with ops.portable():
        assert_all_close(actual, value_and_gradients(ops.deform_conv2d, [images, offsets, kernel, mask]), 2e-5)


@pytest.mark.parametrize("shape", [(0, 4, 5, 8), (2, 0, 5, 8)])
def test_empty_images(shape):
    inputs = [tf.zeros(shape), tf.zeros([*shape[:3], 2]), tf.ones([1, 1, 8, 8])]
    assert_all_close(value_and_gradients(fused_convolution, inputs), [np.zeros(shape), *inputs[:2], 0 * inputs[2]])


def test_images_whose_columns_are_taken_in_several_chunks(rng):
    """Those of three images have 300 MB, and those of one are more than the forward pass holds."""
    images, kernel = noise(rng, (3, 128, 128, 32)), noise(rng, (7, 7, 32, 4)) / 40
    inputs = [images, tf.tile(noise(rng, (3, 128, 1, 98)), [1, 1, 128, 1]), kernel]
    together = value_and_gradients(fused_convolution, inputs, tf.ones([3, 128, 128, 4]))
    with tf.device("CPU"):
        assert_all_close(together, value_and_gradients(ops.deform_conv2d, inputs, tf.ones([3, 128, 128, 4])), 3e-5)


def test_it_is_chosen_for_few_filters_where_there_are_tensor_cores():
    def fuses(filters):
        specs = [tf.TensorSpec(shape) for shape in ([1, 64, 64, 16], [1, 64, 64, 18], [3, 3, 16, filters])]
        graph = tf.function(lambda *xs: ops.deform_conv2d(*xs)).get_concrete_function(*specs).graph
        return "WarpOpsDeformConv" in op_types(graph.as_graph_def())

    assert (fuses(64), fuses(63), fuses(256)) == (capabilities().tensor_cores, False, False)


def test_a_stored_model_that_holds_it_is_exported(rng, tmp_path):
    module, inputs = tf.Module(), _inputs(rng, tf.float32, 8, 8, 2)
    module.serve = tf.function(fused_convolution, input_signature=[tf.TensorSpec(x.shape) for x in inputs])
    tf.saved_model.save(module, str(tmp_path / "model"))
    for name in ("model.onnx", "model.tflite"):
        assert ops.export(tmp_path / "model", tmp_path / name, [inputs]) < 1e-3
