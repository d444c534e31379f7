"""Faults that users of other libraries have met."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.sampling import reference
from tests.support import ROW, assert_adjoint, assert_close, noise, value_and_gradients, wide
from tf_warp_ops import addons as tfa
from tf_warp_ops._core import library

STILL = np.zeros((1, 3, 4, 2), np.float32)


def test_a_flow_that_starts_at_zero_learns(backend):
    gradient = value_and_gradients(tfa.image.dense_image_warp, [ROW, STILL], np.ones_like(ROW))[2]
    np.testing.assert_array_equal(gradient[0, 1, :, 1], [-1, -2, -4, 0])


def test_the_sign_of_a_flow(backend):
    np.testing.assert_array_equal(ops.warp(ROW, STILL + np.float32([1, 0]), boundary="edge")[0, 0, :, 0], [2, 4, 8, 8])
    np.testing.assert_array_equal(tfa.image.dense_image_warp(ROW, STILL + np.float32([0, 1]))[0, 0, :, 0], [1, 1, 2, 4])


def test_a_nan_coordinate_spoils_one_point(backend):
    flow = STILL.copy()
    flow[0, 1, 2, 0] = np.nan
    output, to_image, _ = value_and_gradients(
        lambda x, f: ops.warp(x, f, boundary="edge"), [ROW, flow], np.ones_like(ROW)
    )
    np.testing.assert_array_equal(output, ROW + flow[..., :1])
    np.testing.assert_array_equal(to_image, np.isfinite(flow[..., :1]))


@pytest.mark.parametrize("function", [ops.warp, tfa.image.dense_image_warp])
def test_zero_flow_is_the_identity_in_bfloat16(rng, backend, function):
    images = noise(rng, (1, 4, 512, 3), tf.bfloat16)
    np.testing.assert_array_equal(wide(function(images, tf.zeros([1, 4, 512, 2], tf.bfloat16))), wide(images))


def test_half_images_take_a_float32_grid_and_round_once(rng, backend):
    images, grid = noise(rng, (1, 9, 9, 3), tf.float16), np.float32(rng.integers(-64, 64, (1, 20, 20, 2)) / 64)
    expected = np.float16(reference.sample(images, (grid + 1) * 4))
    np.testing.assert_array_equal(ops.grid_sample(images, grid, align_corners=True), expected, strict=True)


def test_a_transform_has_a_gradient_in_its_parameters(backend):
    def read(tx):
        return tfa.image.transform(ROW, tf.stack([1.0, 0.0, tx, 0.0, 1.0, 0.0, 0.0, 0.0]), "bilinear")[0, 0, 1, 0]

    assert value_and_gradients(read, [0.5], 1.0)[1] == 2


def test_a_projective_zoom_has_its_adjoint_as_gradient(rng, backend):
    assert_adjoint(
        rng, lambda x: ops.transform(x, [[0.5, 0, 1], [0, 0.5, 2], [0.004, -0.002, 1]]), noise(rng, (2, 20, 30, 3))
    )


def test_the_validity_mask_is_exact(rng):
    coords = np.float32(rng.uniform(0, 30, (1, 40, 40, 2)))
    coords[0, 0, :3] = (30, 30), (np.nextafter(np.float32(30), np.float32(31)), 0), (np.nan, 0)
    assert np.argwhere(~ops.inside_mask(coords, (31, 31), tolerance=0)).tolist() == [[0, 0, 1], [0, 0, 2]]


def test_a_constant_image_costs_no_image_gradient(monkeypatch):
    monkeypatch.delattr(library.ops, "warp_ops_splat")
    monkeypatch.delattr(library.ops, "warp_ops_sample_grad")
    flow = tf.Variable(STILL)
    with tf.GradientTape() as tape:
        output = ops.warp(ROW, flow, boundary="edge")
    np.testing.assert_array_equal(tape.gradient(output, flow)[0, 1, :, 0], [1, 2, 4, 0])


def test_65536_small_images(rng):
    images, coords = noise(rng, (65536, 16, 16, 1)), 8 + 4 * noise(rng, (65536, 3, 2))
    assert_close(ops.sample(images, coords), reference.sample(images, coords))


def test_pytorchs_default_for_align_corners(rng):
    images, theta = noise(rng, (1, 3, 4, 1)), noise(rng, (1, 2, 3))
    expected = ops.grid_sample(images, ops.affine_grid(theta, (2, 3), False), align_corners=False)
    assert_close(ops.grid_sample(images, ops.affine_grid(theta, (2, 3), None), align_corners=None), expected)
    assert_close(ops.layers.SpatialTransformer((2, 3), align_corners=None)([images, theta]), expected)


def test_a_long_sum_on_the_portable_path():
    """Added one by one, these terms would be a hundredth off. Two stages of 1400 additions err by 1e-4 at most."""
    values, coords = tf.fill([1, 10**6, 1], 0.1), tf.fill([1, 10**6, 1], 0.25)
    with ops.portable():
        assert_close(ops.splat(values, coords, [2]), [[[75000], [25000]]], 1e-4)
        gradient = value_and_gradients(lambda x: ops.sample(x, coords), [tf.ones([1, 2, 1])], values)[1]
    assert_close(gradient, [[[75000], [25000]]], 1e-4)


def test_a_point_that_misses_the_border_by_rounding_is_inside(backend):
    camera = np.float32([[721.5, 0, 609.6, 0], [0, 721.5, 172.9, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    moved = np.eye(4, dtype=np.float32) + np.eye(4, k=3, dtype=np.float32) / 1000
    coords = ops.reproject(tf.fill([1, 375, 1242, 1], 10.0), camera @ moved @ np.linalg.inv(camera))
    assert np.all(ops.inside_mask(coords, (375, 1242))[:, :, :-1])
    points = np.float32([[[-9e-4], [-2e-3], [4.0009], [4.002]]])
    assert ops.inside_mask(points, [5]).numpy().tolist() == [[True, False, True, False]]


@pytest.mark.parametrize(("fill", "expected"), [(300.0, 255), (-1.0, 0), (1.6, 2), (300, 255), (np.nan, 0)])
def test_a_tensor_as_the_fill_of_integers_is_rounded_and_saturated(backend, fill, expected):
    image, far, fill = tf.ones([1, 2, 2, 1], tf.uint8), [[[9.0, 9.0]]], tf.constant(fill)
    results = [
        ops.sample(image, far, fill_value=fill, dtype=tf.uint8),
        ops.sample(image, far, fill_value=fill[None], interpolation="nearest"),
        ops.pad(image, 1, constant_value=fill),
    ]
    assert [x.numpy().flat[0] for x in results] == [expected] * 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: ops.sample(x, ops.flow_to_coords(y[..., :2])),
        lambda x, y: ops.deform_conv2d(x, y[..., :2], tf.ones([1, 1, 1, 1])),
        lambda x, y: ops.grid_sample(x, ops.affine_grid(tf.reshape(y[:, 0, 0, 2:], [1, 2, 3]), (2, 1200))),
    ],
)
def test_grapplers_mixed_precision_leaves_coordinates_in_float32(rng, function):
    """The network's outputs are exact in bfloat16, so only a rounded coordinate could change the result."""
    images, kernel = noise(rng, (1, 2, 1200, 1)), tf.constant([[[[0.25, 0, 1, 0, 0, 0, 1, 0]]]])

    def network(x, ones):
        return function(x, tf.nn.conv2d(ones, kernel, 1, "SAME"))

    expected = network(images, tf.ones_like(images))
    tf.config.optimizer.set_experimental_options({"auto_mixed_precision_onednn_bfloat16": True})
    try:
        with tf.device("CPU"):
            actual = tf.function(network)(images, tf.ones_like(images))
    finally:
        tf.config.optimizer.set_experimental_options({"auto_mixed_precision_onednn_bfloat16": False})
    assert_close(actual, expected, 2**-6)
