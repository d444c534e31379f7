"""`roi_align` against its definition, sample by sample."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.boxes.reference import roi_align as reference
from tests.support import (
    FLOATS,
    assert_adjoint,
    assert_all_close,
    assert_close,
    check_gradients,
    every_refusal,
    noise,
    value_and_gradients,
    wide,
)
from tf_warp_ops._ops.boxes.primitives import ADJOINT, ALIGN

every_alignment = pytest.mark.parametrize("aligned", [True, False])
fixed_and_adaptive = pytest.mark.parametrize("ratio", [2, 0])


def _boxes(rng, count):
    """Inside, across the border, beyond it, reversed and empty."""
    corners = rng.uniform(-8, 28, (2, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(-12, 30, corners.shape)], -1)
    boxes[:, 0, 2:] = boxes[:, 0, :2]
    return boxes


@every_alignment
@pytest.mark.parametrize("ratio", [1, 3, 0, -1])
def test_values_and_gradients(rng, backend, aligned, ratio):
    images, boxes = noise(rng, (2, 9, 11, 3), tf.float64), _boxes(rng, 70)
    options = {"size": (2, 3), "spatial_scale": 0.7, "sampling_ratio": ratio, "aligned": aligned}
    align = partial(ops.roi_align, **options)
    assert_close(align(images, boxes), reference(wide(images), boxes, **options))
    assert_adjoint(rng, lambda x: align(x, boxes), images)
    check_gradients(rng, align, [images, boxes[:, 1:12]], order=2 if ratio in (3, 0) else 1)


@fixed_and_adaptive
@pytest.mark.parametrize("dtype", FLOATS[:3])
def test_other_types_with_shared_boxes(rng, backend, dtype, ratio):
    images, boxes = noise(rng, (2, 20, 20, 16), dtype), np.float32(np.round(_boxes(rng, 9)[:1] * 4) / 4)
    align = partial(ops.roi_align, size=4, spatial_scale=0.75, sampling_ratio=ratio)
    assert_close(align(images, boxes), reference(wide(images), np.repeat(boxes, 2, 0), (4, 4), 0.75, ratio))
    if dtype == tf.float32:  # Its scale is an attribute of the op, and that of float64 is a product before it.
        exact = value_and_gradients(align, [wide(images), np.float64(boxes)])
        assert_all_close(value_and_gradients(align, [images, boxes]), exact)
    assert_adjoint(rng, lambda x: align(x, boxes), images)


@every_alignment
@pytest.mark.parametrize("ratio", [1, 2, 0])
@pytest.mark.parametrize("extent", [(1, 1), (2, 5)])
def test_samples_exactly_on_pixels_and_on_the_border(rng, backend, extent, ratio, aligned):
    images, boxes = noise(rng, (1, *extent, 2), tf.float64), rng.integers(-6, 14, (1, 300, 4)) / 2
    boxes[..., 2:] = boxes[..., :2] + rng.choice([0, 1, 2, 4, 8], (1, 300, 2))
    options = {"size": (1, 2), "sampling_ratio": ratio, "aligned": aligned}
    result, _, to_boxes = value_and_gradients(
        partial(ops.roi_align, **options), [images, boxes], np.ones((1, 300, 1, 2, 2))
    )
    assert_close(result, reference(wide(images), boxes, **options))
    # The slope is the right-hand one. A sample that leaves the image on the way makes a step, which has none.
    moved = reference(wide(images), boxes + 2.0**-20, **options)
    slopes = (moved - wide(result)).sum((2, 3, 4)) * 2**20
    smooth = np.abs(slopes) < 100
    assert smooth.mean() > 0.5
    np.testing.assert_allclose(wide(to_boxes).sum(-1)[smooth], slopes[smooth], atol=1e-4)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_side_that_is_a_whole_number_of_bins_gets_no_extra_sample(rng, backend, jit_compile):
    images, boxes = noise(rng, (1, 9, 100, 1)), np.float32([[[0.25, 0, 0.25 + 7 * n, 7] for n in range(1, 15)]])
    traced = tf.function(partial(ops.roi_align, size=7, sampling_ratio=0), jit_compile=jit_compile)
    assert_close(traced(images, boxes), reference(wide(images), boxes, (7, 7), sampling_ratio=0))


@every_alignment
@fixed_and_adaptive
@pytest.mark.parametrize("order", [[], [1], [0, 1, 1], [0, 0, 0, 1], [1, 0, 1]])
def test_the_twins_of_both_raw_ops_for_each_derivative(rng, order, ratio, aligned):
    images, means, boxes = (
        noise(rng, (2, 9, 11, 3), tf.float64),
        noise(rng, (2, 9, 2, 3, 3), tf.float64),
        _boxes(rng, 9),
    )
    options = {"sampling_ratio": ratio, "aligned": aligned, "spatial_scale": 0.75, "order": order}
    for op, source, size in [(ALIGN, images, [2, 3]), (ADJOINT, means, [9, 11])]:
        assert_close(
            op.portable(source, tf.constant(boxes), size, **options), op.native(source, boxes, size, **options)
        )


@pytest.mark.parametrize("far", [1e5, 1e6])
def test_an_enormous_box_costs_no_more_than_the_image(rng, backend, far):
    images, boxes = noise(rng, (1, 5, 6, 2), tf.float64), np.array([[[-1, -2, 3, 1]]]) * far + 0.3
    expected = reference(wide(images), boxes, (2, 1), sampling_ratio=0) * far**2
    assert np.any(expected)
    assert_close(ops.roi_align(images, boxes, (2, 1), sampling_ratio=0) * far**2, expected, 1e-8)
    for beyond in (1e12, 1e30, 1e300):
        assert_close(ops.roi_align(images, boxes / far * beyond, 3, sampling_ratio=0), np.zeros((1, 1, 3, 3, 2)))


def test_one_bin_over_a_flat_image_keeps_float32_accuracy(backend):
    images, box = tf.fill([1, 1080, 1920, 1], 0.7), [[[0.0, 0.0, 1920.0, 1080.0]]]
    align = partial(ops.roi_align, size=1, sampling_ratio=0)
    result, to_images, to_box = value_and_gradients(align, [images, box], tf.ones([1] * 5))
    np.testing.assert_allclose(result, 0.7, rtol=1e-5)
    np.testing.assert_allclose(to_images, 1 / (1080 * 1920), rtol=3e-4 if backend == "portable" else 1e-6)
    np.testing.assert_allclose(to_box, 0, atol=1e-7)


@fixed_and_adaptive
@pytest.mark.parametrize(("count", "size"), [(1, 700), (10_000, 7)])
def test_the_gradient_of_a_pixel_that_many_bins_read_keeps_float32_accuracy(backend, ratio, count, size):
    boxes = tf.tile([[[0.0, 0.0, 1.0, 1.0]]], [1, count, 1])
    align = partial(ops.roi_align, boxes=boxes, size=size, sampling_ratio=ratio)
    _, gradient = value_and_gradients(align, [tf.ones([1] * 4)], tf.fill([1, count, size, size, 1], 0.1))
    # The portable path's adaptive sum is the inner axis of one of TensorFlow's matrix products.
    np.testing.assert_allclose(gradient, 49_000, rtol=1e-4 if (backend, ratio) == ("portable", 0) else 1e-5)


@every_alignment
@fixed_and_adaptive
def test_boxes_that_are_not_finite_give_zeros(rng, backend, ratio, aligned):
    images, boxes = noise(rng, (1, 5, 6, 2)), np.tile(np.float32([1, 1, 4, 4]), (1, 13, 1))
    boxes[0, np.arange(12), np.arange(12) % 4] = np.repeat([np.nan, np.inf, -np.inf], 4)
    align = partial(ops.roi_align, size=2, sampling_ratio=ratio, aligned=aligned)
    result, to_images, to_boxes = value_and_gradients(align, [images, boxes], tf.ones([1, 13, 2, 2, 2]))
    assert not np.any(result[:, :12]) and not np.any(to_boxes[:, :12])
    alone = value_and_gradients(align, [images, boxes[:, 12:]], tf.ones([1, 1, 2, 2, 2]))
    assert_all_close([result[:, 12:], to_images, to_boxes[:, 12:]], alone)


@pytest.mark.parametrize("ratio", [1, 2, 0])
def test_a_nan_pixel_reaches_only_the_bins_that_read_it(rng, backend, ratio):
    images, boxes = wide(noise(rng, (2, 19, 21, 2))), _boxes(rng, 40)
    images[0, 9, 8, 1] = images[0, 0, 20, 0] = images[1, 18, 1, 0] = np.nan
    expected = reference(images, boxes, (2, 3), sampling_ratio=ratio)
    assert 0 < np.isnan(expected).mean() < 0.2
    assert_close(ops.roi_align(images, boxes, (2, 3), sampling_ratio=ratio), expected)


@fixed_and_adaptive
@pytest.mark.parametrize(
    ("shape", "count"), [((1, 4, 4, 2), 0), ((0, 4, 4, 2), 3), ((1, 0, 4, 2), 3), ((1, 4, 4, 0), 3)]
)
def test_empty_inputs(backend, ratio, shape, count):
    inputs = [tf.ones(shape), tf.tile([[[-1.0, -1.0, 2.0, 2.0]]], [1, count, 1])]
    result, *gradients = value_and_gradients(partial(ops.roi_align, size=7, sampling_ratio=ratio), inputs)
    assert_all_close([result, *gradients], [np.zeros((shape[0], count, 7, 7, shape[3])), *map(np.zeros_like, inputs)])


def test_adaptive_sampling_and_its_gradients_under_xla(rng, backend):
    inputs = [noise(rng, (2, 9, 11, 3), tf.float64), tf.constant(_boxes(rng, 12))]
    step = partial(value_and_gradients, partial(ops.roi_align, size=(2, 3), sampling_ratio=0))
    assert_all_close(tf.function(lambda *xs: step(xs), jit_compile=True)(*inputs), step(inputs))


IMAGES = tf.ones([2, 4, 4, 2])


@every_refusal(
    [
        (ValueError, "boxes", lambda: ops.roi_align(IMAGES, tf.ones([3, 5]), 2)),
        (ValueError, "spatial_scale", lambda: ops.roi_align(IMAGES, tf.ones([2, 1, 4]), 2, spatial_scale=0)),
        (ValueError, "sampling_ratio", lambda: ops.roi_align(IMAGES, tf.ones([2, 1, 4]), 2, sampling_ratio=1025)),
        (ValueError, "size", lambda: ops.roi_align(IMAGES, tf.ones([2, 1, 4]), (2, 0))),
    ]
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call()
