"""`deform_conv2d`, against its definition."""

import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import (
    FLOATS,
    TOLERANCE,
    assert_all_close,
    assert_close,
    first,
    last,
    noise,
    value_and_gradients,
    wide,
)
from tests.weighted import reference


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (6, 1)])
def test_convolution(rng, backend, dtype, groups, offset_groups):
    images, kernel = noise(rng, (2, 9, 8, 12), dtype), noise(rng, (3, 2, 12 // groups, 6), dtype)
    offsets, mask = noise(rng, (2, 5, 6, 12 * offset_groups)), noise(rng, (2, 5, 6, 6 * offset_groups), dtype)
    options = {"strides": (2, 1), "padding": (1, 0), "dilations": (1, 2)}
    expected = reference.deform_conv2d(*map(wide, (images, offsets, kernel, mask)), **options)
    tolerance = 2 * TOLERANCE[dtype]  # On a GPU the samples are rounded, and then the result.
    assert_close(ops.deform_conv2d(images, offsets, kernel, mask, **options), expected, tolerance)
    planar = ops.deform_conv2d(
        first(images), first(offsets), kernel, first(mask), data_format="channels_first", **options
    )
    assert_close(last(planar), expected, tolerance)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("strides", "dilations"), [(1, 1), (2, 1), ((3, 2), 1), (1, (2, 3))])
def test_zero_offsets_give_conv2d(rng, padding, strides, dilations):
    images, kernel = noise(rng, (2, 10, 11, 4)), noise(rng, (2, 3, 4, 5))
    expected = tf.nn.convolution(images, kernel, strides, padding.upper(), dilations=dilations)
    offsets = tf.zeros([*expected.shape[:3], 12])
    assert_close(
        ops.deform_conv2d(images, offsets, kernel, strides=strides, padding=padding, dilations=dilations), expected
    )


@pytest.mark.parametrize("groups", [1, 2])
def test_a_traced_convolution_has_the_eager_derivatives(rng, groups):
    inputs = [noise(rng, shape, tf.float64) for shape in ((1, 4, 5, 4), (1, 4, 5, 8), (2, 2, 4 // groups, 6))]

    def derivatives(*inputs):
        with tf.autodiff.ForwardAccumulator(inputs, inputs) as forward:
            output = ops.deform_conv2d(*inputs)
        second = value_and_gradients(lambda *xs: value_and_gradients(ops.deform_conv2d, xs)[2] ** 2, inputs)
        return [forward.jvp(output), *second]

    assert_all_close(tf.function(derivatives, autograph=False)(*inputs), derivatives(*inputs))


@pytest.mark.parametrize("size", [(152, 128), (131, 127)])
def test_the_kernels_gradient_of_many_pixels_under_xla(rng, size):
    """On a GPU its sum is split, if the number of pixels has a suitable factor."""
    inputs = [noise(rng, shape) for shape in ((1, *size, 5), (1, *size, 18), (3, 3, 5, 3))]
    compiled = tf.function(lambda *xs: value_and_gradients(ops.deform_conv2d, xs), jit_compile=True)
    assert_all_close(compiled(*inputs), value_and_gradients(ops.deform_conv2d, list(map(wide, inputs))), 2e-5)
