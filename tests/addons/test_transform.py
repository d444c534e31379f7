"""`transform` and its kin equal `ImageProjectiveTransformV3`, the op that Addons calls."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_close, value_and_gradients, wide
from tf_warp_ops import addons as tfa

TYPES = [tf.uint8, tf.int32, tf.int64, tf.float16, tf.bfloat16, tf.float32, tf.float64]


def _oracle(images, transforms, interpolation, fill_mode, fill_value, output_shape=None):
    with tf.device("CPU"):
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=images,
            transforms=tf.reshape(transforms, [-1, 8]),
            output_shape=output_shape or images.shape[1:3],
            interpolation=interpolation.upper(),
            fill_mode=fill_mode.upper(),
            fill_value=float(fill_value),
        )


def _assert_same(actual, expected, interpolation):
    assert actual.dtype == expected.dtype
    if interpolation == "nearest":
        np.testing.assert_array_equal(wide(actual), wide(expected))
    elif actual.dtype.is_integer:  # Truncation turns the last bit of a float32 sum into 1.
        assert np.abs(wide(actual) - wide(expected)).max() <= 1
        assert np.all(np.abs(wide(actual)) >= np.abs(wide(expected)) - (np.mean(actual != expected) < 0.01))
    else:
        assert_close(actual, expected, None if actual.dtype.size == 2 else 2e-5)


@pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("fill_mode", ["constant", "nearest", "reflect", "wrap"])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_every_type_fill_mode_and_interpolation(interpolation, fill_mode, dtype):
    rng = np.random.default_rng([TYPES.index(dtype), len(fill_mode), len(interpolation)])
    for height, width in (rng.integers(2, 14, 2), (1, 6)):
        images = tf.cast(rng.uniform(0 if dtype == tf.uint8 else -250, 250, (4, height, width, 2)), dtype)
        options = {"interpolation": interpolation, "fill_mode": fill_mode, "fill_value": dtype.as_numpy_dtype(7)}
        flat = np.float32([1, 0, 0, 0, 1, 0, 0, 0] + rng.standard_normal((4, 8)) * [0.3, 0.3, 9, 0.3, 0.3, 9, 0, 0])
        flat[1:, 6:] = [0.01, 0.02], [-0.25, 0], [-0.5, 0.25]  # The last two have zero denominators.
        flat[2:] = np.round(flat[2:] * 4) / 4
        for some in (flat, flat[0]):
            actual = tfa.image.transform(images, some, output_shape=[9, 11], **options)
            _assert_same(actual, _oracle(images, some, output_shape=[9, 11], **options), interpolation)
        shifts = np.array([[0.5, -0.5], [-1.5, 2.5], rng.integers(-40, 40, 2), rng.uniform(-40, 40, 2)])
        flat = tfa.image.translations_to_projective_transforms(shifts)
        _assert_same(tfa.image.translate(images, shifts, **options), _oracle(images, flat, **options), interpolation)
        angles = np.array([np.pi / 2, -np.pi / 4, np.pi, rng.uniform(0, 7)])  # Quarter turns land on ties.
        flat = tfa.image.angles_to_projective_transforms(angles, height, width)
        _assert_same(tfa.image.rotate(images, angles, **options), _oracle(images, flat, **options), interpolation)


@pytest.mark.parametrize("fill_mode", ["reflect", "wrap"])
def test_ties_in_a_graph(rng, backend, fill_mode):
    images = tf.constant(rng.integers(0, 256, (1, 10, 13, 1), np.uint8))
    flat = tfa.image.angles_to_projective_transforms(np.pi / 2, 10, 13)
    actual = tf.function(tfa.image.transform)(images, flat, "nearest", fill_mode)
    np.testing.assert_array_equal(actual, _oracle(images, flat, "nearest", fill_mode, 0))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize(
    "fill", [7, 7.9, np.int64(7), np.uint8(7), np.array(7), tf.constant(7, tf.int64), tf.constant(7.0)], ids=repr
)
def test_an_integer_fill_value(fill, dtype):
    moved = tfa.image.translate(np.array([[1, 2]], dtype), [1, 0], fill_value=fill)
    np.testing.assert_array_equal(moved, np.array([[7, 1]], dtype), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_results_saturate_at_the_ends_of_an_integer_type(dtype):
    ends = np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max]], dtype)
    np.testing.assert_array_equal(tfa.image.translate(ends, [0, 0], "bilinear"), ends)
    twice = ops.splat(np.tile(ends, 2)[..., None], [[[0.0], [1.0]] * 2], [2], interpolation="nearest")
    np.testing.assert_array_equal(twice[..., 0], ends)


def test_helpers_give_float32():
    flat = np.array([1.0, 0, 2, 0, 1, 3, 0, 0])
    results = [
        tfa.image.translations_to_projective_transforms(np.array([1.0, 2.0])),
        tfa.image.angles_to_projective_transforms(np.float64(1), 4, 5),
        tfa.image.compose_transforms([flat, flat]),
        tfa.image.flat_transforms_to_matrices(flat),
    ]
    assert {x.dtype for x in results} == {tf.float32}


def test_a_zero_denominator_has_finite_gradients(rng, backend):
    inputs = [np.float32(rng.random((1, 4, 6, 1))), np.float32([1, 0, 0, 0, 1, 0, -0.25, 0])]
    output, *gradients = value_and_gradients(
        lambda x, t: tfa.image.transform(x, t, "bilinear", "reflect", fill_value=9), inputs
    )
    np.testing.assert_array_equal(output[0, :, 4], 9)
    assert all(np.isfinite(x).all() for x in gradients)


@pytest.mark.parametrize("shape", [(2, 1, 1, 2), (1, 4, 1, 2), (4, 5, 2), (2,), (2, 4, 5, 1)], ids=str)
def test_a_flow_broadcasts(rng, shape):
    images, flow = np.float32(rng.random((2, 4, 5, 3))), np.float32(rng.standard_normal(shape))
    expected = ops.warp(images, -np.broadcast_to(flow, (2, 4, 5, 2)), indexing="ij", boundary="edge")
    assert_close(tfa.image.dense_image_warp(images, flow), expected)
    for spec in (tf.TensorSpec([None] * flow.ndim), tf.TensorSpec(None)):
        traced = tf.function(tfa.image.dense_image_warp).get_concrete_function(tf.TensorSpec([None] * 4), spec)
        assert_close(traced(tf.constant(images), tf.constant(flow)), expected)


@pytest.mark.parametrize("shape", [(3, 4), (3, 4, 1), (3, 4, 3), (2, 3, 4, 5)], ids=str)
def test_shears_and_shifts_replace_what_is_missing(rng, shape):
    image = rng.integers(10, 256, shape, np.uint8)
    batch = tfa.image.utils.to_4D_image(image).numpy()
    colour = np.arange(batch.shape[-1]) + 1
    y, x = np.indices((3, 4))
    for actual, (rows, columns) in [
        (tfa.image.shear_x(image, 1, colour), (y, x + y)),
        (tfa.image.shear_y(image, tf.constant(-1.0), colour), (y - x, x)),
        (tfa.image.translate_xy(image, tf.constant([2, -1]), colour), (y + 1, x - 2)),
    ]:
        inside = (rows >= 0) & (rows < 3) & (columns >= 0) & (columns < 4)
        expected = np.where(inside[..., None], batch[:, rows % 3, columns % 4], colour)
        np.testing.assert_array_equal(actual, np.uint8(expected.reshape(shape)), strict=True)
