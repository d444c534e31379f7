"""Sampling many NCHW channels, which the CPU transposes a few at a time."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import (
    BOUNDARIES,
    FLOATS,
    assert_all_close,
    check_gradients,
    first,
    noise,
    value_and_gradients,
    wide,
)


def _make_call(rng, source, batch, size, **how):
    """A function of images and coordinates, and coordinates that are clear of the kinks at whole pixels."""
    rank = len(size)

    def sixteenths(low, high, shape):
        return np.float32(rng.integers(8 * low, 8 * high, shape) / 8 + 1 / 16)

    if source == "flow":
        function, coords = ops.warp, first(sixteenths(-3, 3, (batch, *size, rank)))
    elif source == "points":
        function, coords = ops.sample, sixteenths(-2, max(size) + 1, (batch, 211, rank))
    else:
        linear = np.eye(rank) + rng.integers(-2, 3, (batch, rank, rank)) / 8
        function, coords = ops.transform, np.float32(np.dstack([linear, sixteenths(-2, 2, (batch, rank, 1))]))
    return lambda x, c: function(x, c, data_format="channels_first", **how), coords


def _check(rng, function, images, coords, traced=lambda f: f):
    upstream = noise(rng, function(images, coords).shape, images.dtype)
    with ops.portable():
        output, to_images, to_coords = value_and_gradients(function, [wide(images), wide(coords)], wide(upstream))

    def alone(x, c):
        return [
            value_and_gradients(lambda x: function(x, c), [x], upstream)[1],
            value_and_gradients(lambda c: function(x, c), [c], upstream)[1],
        ]

    both = traced(lambda x, c: value_and_gradients(function, [x, c], upstream))
    assert_all_close(both(images, coords), [output, to_images, to_coords])
    assert_all_close(traced(alone)(images, coords), [to_images, to_coords])


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("source", ["points", "flow", "matrix"])
@pytest.mark.parametrize(("size", "channels"), [((83,), 12), ((13, 19), 45), ((9, 16), 64), ((5, 6, 7), 51)])
def test_every_source_of_coordinates(rng, size, channels, source, shared):
    function, coords = _make_call(rng, source, 1 if shared else 3, size, fill_value=1.5)
    _check(rng, function, noise(rng, (3, channels, *size)), coords)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_cubic_sampling_in_every_boundary_and_type(rng, boundary, dtype):
    function, coords = _make_call(rng, "flow", 2, (11, 14), interpolation="cubic", boundary=boundary, fill_value=-2.0)
    _check(rng, function, noise(rng, (2, 37, 11, 14), dtype), coords)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(
    "shape", [(1, 14, 90, 101), (5, 40, 20, 21)], ids=["threads share a batch element", "a block of channels each"]
)
def test_traced_calls(rng, shape, xla):
    function, coords = _make_call(rng, "flow", shape[0], shape[2:])
    _check(rng, function, noise(rng, shape), coords, lambda f: tf.function(f, jit_compile=xla, autograph=False))


def test_second_gradients(rng):
    function, coords = _make_call(rng, "flow", 2, (9, 10), boundary="reflect")
    images = noise(rng, (2, 35, 9, 10))
    check_gradients(rng, function, [wide(images), wide(coords)])

    def second(x, c):
        return value_and_gradients(lambda x, c: value_and_gradients(function, [x, c])[2], [x, c])

    assert_all_close(second(images, coords), second(wide(images), wide(coords)))
