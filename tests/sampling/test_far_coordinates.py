"""Coordinates too large for an integer, under the boundaries that repeat."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.sampling import reference
from tests.support import assert_close, noise, value_and_gradients, wide

PERIODS = {"reflect": lambda n: 2 * n - 2, "symmetric": lambda n: 2 * n, "wrap": lambda n: n}


@pytest.mark.parametrize("boundary", PERIODS)
@pytest.mark.parametrize("size", [2, 7, 1024, 99_991])
def test_a_coordinate_of_any_magnitude_reads_the_right_pixel(rng, boundary, size):
    coords = np.floor(rng.uniform(-1, 1, 1000) * 2.0 ** np.linspace(30, 1023, 1000))
    coords[:2] = np.finfo(np.float64).max, np.finfo(np.float64).min
    pixels, period = np.arange(size, dtype=np.float64), PERIODS[boundary](size)
    expected = np.pad(pixels, (0, size), boundary)[[int(x) % period for x in coords]]
    actual = ops.sample(pixels[None, :, None], coords[None, :, None], boundary=boundary)
    np.testing.assert_array_equal(actual[0, :, 0], expected)


@pytest.mark.parametrize("mode", ["default", "deterministic"])
@pytest.mark.parametrize("boundary", PERIODS)
@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("size", [(6, 7), (3, 4, 5)])
def test_far_points_leave_their_neighbours_alone(request, rng, size, interpolation, boundary, mode):
    """On a GPU, the threads of a warp part ways over such points, and all must come back."""
    if mode == "deterministic":
        request.getfixturevalue(mode)
    how = {"interpolation": interpolation, "boundary": boundary, "indexing": "ij"}
    coords = np.float32(rng.integers(-16, 56, (2, 300, len(size))) / 8 + 1 / 16)
    far = rng.random(coords.shape) < 0.2
    coords[far] = rng.choice([3e9, -7e12, 1e30], far.sum())
    near = np.fmod(wide(coords), [PERIODS[boundary](n) for n in size])
    pixels = np.prod(size)
    weights = reference.sample(np.broadcast_to(np.eye(pixels).reshape(*size, -1), (2, *size, pixels)), near, **how)
    for channels in (1, 2, 3, 4, 5, 12):
        images, upstream = noise(rng, (2, *size, channels)), noise(rng, (2, 300, channels))
        output, to_images, _ = value_and_gradients(lambda x, c: ops.sample(x, c, **how), [images, coords], upstream)
        assert_close(output, weights @ wide(images).reshape(2, pixels, -1))
        assert_close(tf.reshape(to_images, [2, pixels, -1]), weights.transpose(0, 2, 1) @ wide(upstream))
