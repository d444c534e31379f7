"""Integer results, a fill for each channel, and images with no batch axis."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.sampling import reference
from tests.support import (
    BOUNDARIES,
    FLOATS,
    INTEGERS,
    assert_all_close,
    assert_close,
    assert_rounded,
    check_gradients,
    first,
    integers,
    last,
    noise,
    op_types,
    value_and_gradients,
    wide,
)
from tf_warp_ops import addons as tfa


def _coords(rng, size):
    return np.float32(np.round(rng.uniform(-3, np.array(size[::-1]) + 2, (2, 9, 20, len(size))) * 16) / 16)


@pytest.mark.parametrize("seed", range(32))
def test_integer_images(seed, backend):
    rng = np.random.default_rng(seed)
    dtype, size = INTEGERS[seed % 8 if seed < 16 else 0], [(13, 15), (13, 15), (9,), (5, 6, 7)][rng.integers(4)]
    channels, interpolation = rng.choice([1, 2, 3, 4, 37]), rng.choice(["linear", "cubic", "bspline"])
    images, coords = integers(rng, (2, *size, channels), dtype), _coords(rng, size)
    how = {"interpolation": interpolation, "boundary": rng.choice(["constant"] * 3 + BOUNDARIES)}
    how["fill_value"] = integers(rng, channels, dtype)
    expected = reference.sample(images, coords, **how)
    assert_rounded(ops.sample(images, coords, dtype=dtype, **how), expected, dtype)
    planes = ops.sample(first(images), coords, dtype=dtype, data_format="channels_first", **how)
    assert_rounded(last(planes), expected, dtype)
    assert_close(ops.sample(images, coords, **how), expected)


def test_a_point_that_names_no_pixel_is_zero_in_integers(backend):
    result = ops.sample(np.int16([[[5], [7]]]), [[[np.nan], [0.5]]], boundary="wrap", dtype=tf.int16)
    assert result.numpy().ravel().tolist() == [0, 6]


def test_integer_images_give_gradients_to_coordinates_and_fill(rng, backend):
    images, inputs = integers(rng, (2, 5, 6, 3), np.uint8), [_coords(rng, (5, 6)), np.float32([1, -2, 300])]
    actual, expected = (
        value_and_gradients(lambda c, f, x=x: ops.sample(x, c, fill_value=f), inputs)
        for x in (images, np.float32(images))
    )
    assert_all_close(actual, expected)


@pytest.mark.parametrize("dtype", [tf.uint8, tf.int16])
def test_integer_images_have_no_float_copy(dtype):
    def run(x):
        return (
            ops.transform(x, tf.eye(3)),
            ops.transform(x, tf.eye(3), dtype=dtype),
            tfa.image.rotate(x, 0.5, "bilinear"),
        )

    graph = tf.function(run).get_concrete_function(tf.TensorSpec([1, 5, 6, 3], dtype)).graph
    assert "WarpOpsSample" in op_types(graph.as_graph_def())
    assert not [op for op in graph.get_operations() if op.type == "Cast" and op.outputs[0].shape.rank == 4]


@pytest.mark.parametrize("how", ["vectorized", "xla"])
def test_integer_images_under_transformations(rng, how):
    images, flow = integers(rng, (2, 5, 6, 3), np.int16), noise(rng, (5, 6, 2))

    def run(image):
        fill = image[0, 0]
        warped = ops.warp(image, flow, fill_value=fill, dtype=tf.int16), ops.warp(image, flow, fill_value=fill)
        return *warped, ops.resize(image, (7, 4), interpolation="cubic", dtype=tf.int16)

    expected = [tf.stack(pair) for pair in zip(*map(run, images), strict=True)]
    if how == "xla":
        actual = [tf.stack(pair) for pair in zip(*map(tf.function(run, jit_compile=True), images), strict=True)]
    else:
        actual = tf.vectorized_map(run, images)
    assert_all_close(actual, expected, 1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(("size", "channels"), [((9, 8), 3), ((5, 4, 6), 2), ((9, 8), 40)])
def test_a_fill_for_each_channel(rng, backend, size, channels, interpolation, dtype):
    images, fill, coords = noise(rng, (2, *size, channels), dtype), noise(rng, channels, dtype), _coords(rng, size)
    expected = reference.sample(wide(images), coords, interpolation, fill_value=wide(fill))
    assert_close(ops.sample(images, coords, interpolation=interpolation, fill_value=fill), expected)
    how = {"interpolation": interpolation, "fill_value": wide(fill).tolist(), "data_format": "channels_first"}
    assert_close(last(ops.sample(first(images), coords, **how)), expected)


def test_gradients_of_fills_on_planes(rng):
    def function(x, flow, fill):
        return ops.warp(x, flow, fill_value=fill, data_format="channels_first")

    check_gradients(rng, function, [rng.standard_normal(shape) for shape in [(2, 3, 4, 5), (2, 2, 4, 5), 3]])


def test_an_infinite_fill_stays_in_its_channel(backend):
    function = lambda c: ops.sample(tf.ones([1, 2, 2]), c, fill_value=[-np.inf, 3])  # noqa: E731
    result, gradient = value_and_gradients(function, [[[[1.0], [-0.5]]]], [[[0.0, 1.0], [0.0, 1.0]]])
    assert result.numpy().tolist() == [[[1, 1], [-np.inf, 2]]]
    assert gradient.numpy().ravel().tolist() == [2, -2]


@pytest.mark.parametrize("size", [(7,), (7, 3), (2, 7, 3)])
def test_one_image_needs_no_batch_axis(rng, size):
    images, flow = noise(rng, (1, *size, 4)), noise(rng, (1, *size, len(size)))
    matrix = np.eye(len(size) + 1) + 0.05 * noise(rng, [len(size) + 1] * 2).numpy()
    if len(size) == 3:  # Without a size, rank 4 is a batch of images.
        assert_close(ops.transform(images[0], matrix, size), ops.transform(images, matrix)[0])
        return
    np.testing.assert_array_equal(ops.warp(images[0], flow[0]), ops.warp(images, flow)[0])
    np.testing.assert_array_equal(ops.warp(images[0], flow), ops.warp(images, flow)[0])
    np.testing.assert_array_equal(ops.transform(images[0], matrix), ops.transform(images, matrix)[0])
    planes = {"data_format": "channels_first"}
    assert_close(ops.warp(first(images)[0], first(flow)[0], **planes), first(ops.warp(images, flow))[0])
    assert_close(ops.transform(first(images)[0], matrix[:-1], **planes), first(ops.transform(images, matrix[:-1]))[0])


def test_a_call_that_can_be_read_as_a_batch_is_one():
    signals, shifts = tf.ones([2, 3, 5]), tf.ones([2, 1, 5])
    assert ops.warp(signals, shifts, data_format="channels_first")[:, :, -1].numpy().tolist() == [[0] * 3] * 2


def test_layers_have_the_same_options(rng):
    images, flow = integers(rng, (2, 5, 6, 3), np.uint8), noise(rng, (2, 5, 6, 2))
    options = {"interpolation": "bspline", "fill_value": [124, 116, 104]}
    layer = ops.layers.Warp.from_config(ops.layers.Warp(**options, output_dtype="uint8").get_config())
    expected = ops.warp(images, flow, **options, dtype=tf.uint8)
    np.testing.assert_array_equal(layer([tf.constant(images), flow]), expected, strict=True)
