"""Splatting in TensorFlow's deterministic mode."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import config

import tf_warp_ops as ops
from tests.support import (
    FLOATS,
    assert_all_close,
    assert_close,
    noise,
    repeatable,
    value_and_gradients,
    wide,
)

pytestmark = pytest.mark.usefixtures("deterministic")


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(
    ("size", "channels", "spread"), [((90, 130), 3, 2), ((90, 130), 1, 60), ((40, 50), 32, 2), ((12, 20, 30), 5, 1)]
)
def test_image_gradients(rng, size, channels, spread, dtype, xla):
    images, upstream = (noise(rng, (2, *size, channels), dtype) for _ in range(2))
    flow = spread * noise(rng, (2, *size, len(size)))

    def gradient(images, flow, upstream):
        return value_and_gradients(lambda x: ops.warp(x, flow, boundary="edge"), [images], upstream)[1]

    traced = tf.function(gradient, jit_compile=xla, autograph=False)
    (actual,) = repeatable(lambda: traced(images, flow, upstream))
    with ops.portable():
        assert_close(actual, gradient(wide(images), wide(flow), wide(upstream)))


@pytest.mark.parametrize(
    ("interpolation", "boundary", "channels", "spread"),
    [("cubic", "constant", 3, 2), ("cubic", "reflect", 6, 60), ("bspline", "wrap", 1, 5)],
)
def test_image_gradients_of_four_taps(rng, interpolation, boundary, channels, spread):
    images, upstream = (noise(rng, (2, 50, 70, channels)) for _ in range(2))
    flow = spread * noise(rng, (2, 50, 70, 2))
    warp = functools.partial(ops.warp, interpolation=interpolation, boundary=boundary)
    actual = repeatable(lambda: value_and_gradients(warp, [images, flow], upstream))
    with ops.portable():
        assert_all_close(actual, value_and_gradients(warp, [wide(images), wide(flow)], wide(upstream)))


@pytest.mark.parametrize("spread", [2, 60])
def test_both_gradients_of_many_channels(rng, spread):
    images, upstream = (noise(rng, (2, 40, 50, 136)) for _ in range(2))
    flow = spread * noise(rng, (2, 40, 50, 2))
    warp = functools.partial(ops.warp, boundary="edge")
    actual = repeatable(lambda: value_and_gradients(warp, [images, flow], upstream))
    with ops.portable():
        assert_all_close(actual, value_and_gradients(warp, [wide(images), wide(flow)], wide(upstream)))


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(
    ("channels", "place", "shares"), [(1, 1.25, [0, 0.75, 0.25]), (16, 1.25, [0, 0.75, 0.25]), (3, 7.0, [0, 0, 1])]
)
def test_a_million_points_on_one_pixel(rng, channels, place, shares, dtype):
    values = tf.cast(rng.random((1, 10**6, channels), np.float32), dtype)
    (actual,) = repeatable(lambda: ops.splat(values, tf.fill([1, 10**6, 2], place), (3, 3), boundary="edge"), 3)
    assert_close(actual, np.multiply.outer(np.outer(shares, shares), wide(values).sum(1)[0])[None])


def test_small_sums_keep_their_accuracy_beside_large_ones(rng):
    scales = np.float32([1e30, 1, 1e-30, np.inf, np.nan])
    values = np.float32(rng.uniform(1, 2, (1, 200, 5))) * scales
    coords = np.broadcast_to(np.arange(0, 10, 2, np.float32), (1, 200, 5))
    (actual,) = repeatable(lambda: ops.splat(values[..., None], coords[..., None] + 0.5, [10]))
    np.testing.assert_allclose(actual[0, :, 0], np.repeat(wide(values).sum(1)[0] / 2, 2), rtol=1e-6)


@pytest.mark.parametrize("exact", [False, True])
def test_half_gradients_are_summed_in_float32(exact):
    if not exact:
        config.disable_op_determinism()
    gradient = value_and_gradients(
        lambda x: ops.sample(x, tf.zeros([1, 4096, 1])),
        [tf.ones([1, 1, 1], tf.bfloat16)],
        tf.ones([1, 4096, 1], tf.bfloat16),
    )[1]
    assert float(gradient[0, 0, 0]) == 4096
