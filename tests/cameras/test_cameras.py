"""`reproject`, against its definition."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_all_close, assert_close, check_gradients, value_and_gradients, wide


def _in_second_view(depth, matrix):
    y, x = np.indices(depth.shape[1:3])
    rays = np.einsum("nij,hwj->nhwi", matrix[:, :3, :3], np.stack([x, y, np.ones_like(x)], -1))
    q = depth[..., None] * rays[..., None, :] + matrix[:, None, None, None, :3, 3]
    return q[..., :2] / q[..., 2:], q[..., 2]


def test_reproject(rng, backend):
    depth, matrix = rng.uniform(1, 5, (2, 4, 5, 3)), np.eye(4) + 0.05 * rng.standard_normal((2, 4, 4))
    assert_all_close(
        [ops.reproject(depth, m) for m in (matrix, matrix[:, :3])], [_in_second_view(depth, matrix)[0]] * 2
    )
    assert_close(ops.reproject(depth, matrix[0]), _in_second_view(depth, matrix[[0, 0]])[0])
    assert ops.reproject(tf.cast(depth, tf.float16), matrix).dtype == tf.float32


def test_points_not_in_front_are_outside_with_zero_gradients(backend):
    depth, matrix = (
        np.float32([[[[-1, 0, 1e-30, np.nan, np.inf]]]]),
        np.float32([[[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]]]),
    )
    coords, *gradients = value_and_gradients(ops.reproject, [depth, matrix])
    np.testing.assert_array_equal(ops.sample(tf.ones([1, 3, 3, 1]), coords), 0)
    assert not any(np.any(x) for x in gradients)


def test_a_depth_of_zero_or_less_is_a_hole(backend):
    forward = [[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 5]]
    coords = ops.reproject([[[[0.0, -1.0, 1.0]]]], forward)
    assert ops.inside_mask(coords, (9, 9)).numpy().ravel().tolist() == [False, False, True]
    new_depth = ops.reproject([[[0.0, -1.0, 1.0]]], forward, return_depth=True)[1]
    assert new_depth.numpy().tolist() == [[[0, 0, 6]]]


def test_one_depth_for_each_pixel_and_the_depth_in_the_second_view(rng, backend):
    depth, matrix = rng.uniform(1, 5, (2, 50, 47)), np.eye(4)[:3] + 0.002 * rng.standard_normal((2, 3, 4))
    expected = [x[:, :, :, 0] for x in _in_second_view(depth[..., None], matrix)]
    assert_all_close(ops.reproject(depth, matrix, return_depth=True), expected)
    assert_close(ops.reproject(np.float32(depth), matrix), expected[0])


@pytest.mark.parametrize("traced", [False, True])
def test_gradients_of_the_new_depth_alone_with_a_shared_matrix(rng, traced):
    function = lambda *xs: ops.reproject(*xs, return_depth=True)[1]  # noqa: E731
    inputs = [rng.uniform(1, 5, (2, 3, 4)), np.eye(4) + 0.05 * rng.standard_normal((4, 4))]
    check_gradients(rng, tf.function(function, autograph=False) if traced else function, inputs, 1)


def test_the_gradients_of_many_points_keep_float32_accuracy():
    inputs = [np.full((1, 700, 900), 7.3, np.float32), np.float32([[1, 0, 0, 9], [0, 1, 0, 2], [0, 0, 1, 0.1]])]
    upstream = np.full((1, 700, 900, 2), 0.1, np.float32)
    with ops.portable():
        expected = value_and_gradients(ops.reproject, list(map(wide, inputs)), wide(upstream))
    for actual, exact in zip(value_and_gradients(ops.reproject, inputs, upstream)[1:], expected[1:], strict=True):
        np.testing.assert_allclose(actual, exact, 3e-5, 1e-7)
