import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.sampling import reference
from tests.support import (
    BOUNDARIES,
    FLOATS,
    ROW,
    assert_adjoint,
    assert_all_close,
    assert_close,
    check_gradients,
    first,
    last,
    noise,
    value_and_gradients,
    wide,
)

SIZES = [(9,), (6, 7), (3, 4, 5)]
INTERPOLATIONS = ["nearest", "linear", "cubic"]
CHANNELS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 196]


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("size", [*SIZES, (1, 2)])
def test_sample_and_its_adjoint(rng, backend, size, interpolation, boundary):
    images = noise(rng, (2, *size, 3))
    coords = np.float32(rng.uniform(-1, 1, (2, 9, 31, len(size))) ** 3 * 14 + 2)
    coords[:, 0] = np.round(coords[:, 0] * 2) / 2  # Ties, pixel centres and the very edges.
    how = {"interpolation": interpolation, "boundary": boundary, "indexing": "ij" if len(size) == 3 else "xy"}
    expected = reference.sample(images, coords, fill_value=1.5, **how)
    assert_close(ops.sample(images, coords, fill_value=1.5, **how), expected)
    assert_close(last(ops.sample(first(images), coords, fill_value=1.5, data_format="channels_first", **how)), expected)
    values = noise(rng, expected.shape)
    splatted = ops.splat(values, coords, size, **how)
    assert np.sum(wide(splatted) * wide(images)) == pytest.approx(
        np.sum(wide(values) * reference.sample(images, coords, **how)), abs=1e-3
    )
    assert_close(last(ops.splat(first(values), coords, size, data_format="channels_first", **how)), splatted)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("channels", CHANNELS)
def test_warp_around_every_vector_width(rng, channels, dtype):
    size = (37, 43) if channels % 2 else (7, 11, 18)
    images, upstream = (noise(rng, (2, *size, channels), dtype) for _ in range(2))
    flow = 2 * noise(rng, (2, *size, len(size)))
    actual = value_and_gradients(ops.warp, [images, flow], upstream)
    assert actual[0].dtype == dtype
    assert_close(actual[0], reference.sample(images, reference.grid(size) + wide(flow)))
    with ops.portable():
        expected = value_and_gradients(ops.warp, [wide(images), wide(flow)], wide(upstream))
    assert_all_close(actual, expected)
    channels_first = value_and_gradients(
        lambda x, f: last(ops.warp(first(x), first(f), data_format="channels_first")), [images, flow], upstream
    )
    assert_all_close(channels_first, expected)


@pytest.mark.parametrize("channels", [1, 3, 6, 32])
@pytest.mark.parametrize("kind", ["converging", "random", "zoom"])
def test_image_gradient_of_unruly_flows(rng, kind, channels):
    size = (70, 300)
    coords = {
        "converging": np.full((1, *size, 2), 3.25),
        "random": rng.uniform(0, 70, (1, *size, 2)),
        "zoom": reference.grid(size) * 1.9,
    }[kind]
    values = noise(rng, (1, *size, channels))
    with ops.portable():
        expected = ops.splat(wide(values), np.float32(coords), size)
    assert_close(ops.splat(values, coords, size), expected)


@pytest.mark.parametrize("layout", ["channels_last", "channels_first"])
@pytest.mark.parametrize("boundary", ["constant", "edge"])
@pytest.mark.parametrize(
    ("size", "channels", "interpolation"),
    [((300,), 16, "cubic"), ((21, 34), 200, "linear"), ((21, 34), 171, "cubic"), ((6, 9, 14), 19, "linear")],
)
def test_both_gradients_of_many_channels_where_many_points_share_a_pixel(
    rng, size, channels, interpolation, boundary, layout
):
    images, upstream = (noise(rng, (2, *size, channels)) for _ in range(2))
    flow = rng.uniform(-3, 3, (2, *size, len(size)))
    flow = np.float32(np.where(rng.random((2, *size, 1)) < 0.4, flow / 3 + 2 - reference.grid(size), flow))
    into, back = (first, last) if layout == "channels_first" else (tf.identity, tf.identity)
    how = {"interpolation": interpolation, "boundary": boundary, "fill_value": 1.5, "data_format": layout}

    def warp(images, flow):
        return back(ops.warp(into(images), into(flow), **how))

    with ops.portable():
        expected = value_and_gradients(warp, [wide(images), wide(flow)], wide(upstream))
    assert_all_close(value_and_gradients(warp, [images, flow], upstream), expected)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("size", SIZES)
def test_gradients_to_second_order(rng, size, interpolation, boundary):
    inputs = [rng.standard_normal((2, *size, 2)), rng.uniform(-3, 8, (2, 11, len(size))), 0.7]
    check_gradients(
        rng, lambda x, c, f: ops.sample(x, c, interpolation=interpolation, boundary=boundary, fill_value=f), inputs
    )


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("projective", [False, True])
@pytest.mark.parametrize("size", SIZES)
def test_transform(rng, backend, size, projective, indexing):
    rank = len(size)
    images = rng.standard_normal((2, *size, 2))
    matrix = np.eye(rank + projective, rank + 1) + 0.03 * rng.standard_normal((2, rank + projective, rank + 1))
    new_size = [n + 1 for n in size]
    expected = reference.sample(images, reference.transform_coords(matrix, new_size, indexing), indexing=indexing)
    assert_close(ops.transform(np.float32(images), matrix, new_size, indexing=indexing), expected)
    check_gradients(rng, lambda x, m: ops.transform(x, m, indexing=indexing), [images, matrix[0]])


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_zero_denominator_is_a_non_finite_coordinate(backend, boundary):
    matrix = np.float32([[1, 0, -1], [0, 1, 0], [1, 0, -1]])  # 0 / 0 in column 1.
    output, *gradients = value_and_gradients(
        lambda x, m: ops.transform(x, m, boundary=boundary, fill_value=9), [ROW, matrix]
    )
    np.testing.assert_array_equal(output[0, :, 1, 0], 9 if boundary == "constant" else np.nan)
    assert all(np.isfinite(x).all() for x in [np.delete(output, 1, 2), *gradients])


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_non_finite_and_huge_coordinates(backend, boundary, interpolation):
    coords = np.float32([np.nan, np.inf, -np.inf, 3 * 2.0**40, -3 * 2.0**100, 1]).reshape(1, -1, 1)
    function = lambda x, c: ops.sample(x, c, boundary=boundary, interpolation=interpolation, fill_value=9)  # noqa: E731
    output, to_image, to_coords = value_and_gradients(function, [ROW[:, 0], coords], tf.ones([1, 6, 1]))
    expected = {"constant": [9, 9, 9, 9, 9, 2], "edge": [np.nan, 8, 1, 8, 1, 2]}.get(boundary, [np.nan] * 3 + [1, 1, 2])
    np.testing.assert_allclose(output.numpy().ravel(), expected, rtol=1e-6)
    assert np.sum(to_image) == pytest.approx({"constant": 1, "edge": 5}.get(boundary, 3))
    assert np.isfinite(to_coords).all()


def test_missing_points_get_no_gradient_from_a_splat(backend):
    to_values = value_and_gradients(
        lambda v: ops.splat(v, [[[np.nan], [1.0]]], [3], boundary="wrap"), [tf.ones([1, 2, 1])], tf.ones([1, 3, 1])
    )[1]
    np.testing.assert_array_equal(to_values, [[[0], [1]]])


def test_padding_is_selected_not_multiplied(backend):
    output, _, to_flow = value_and_gradients(
        lambda x, f: ops.warp(x, f, fill_value=-np.inf), [ROW, tf.zeros([1, 3, 4, 2])]
    )
    np.testing.assert_array_equal(output, ROW)
    assert np.isfinite(to_flow).all()
    np.testing.assert_array_equal(ops.sample([[[np.nan], [1.0]]], [[[-1.0], [1.5], [5.0]]]), [[[0], [0.5], [0]]])


@pytest.mark.parametrize(("interpolation", "edges"), [("linear", [-1, 4]), ("cubic", [-2, 5])])
def test_coordinate_gradients_are_right_handed_and_zero_outside(backend, interpolation, edges):
    function = lambda c: ops.sample(ROW[:, 0], c, interpolation=interpolation)  # noqa: E731
    to_coords = value_and_gradients(function, [np.float32([*edges, 1]).reshape(1, 3, 1)], tf.ones([1, 3, 1]))[1]
    np.testing.assert_allclose(to_coords.numpy().ravel(), [0, 0, 2 if interpolation == "linear" else 0.75 * (4 - 1)])


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.uint64])
def test_label_maps_stay_exact(rng, backend, dtype):
    labels = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (1, 4, 5, 2), dtype)
    moved = ops.warp(labels, np.full((1, 4, 5, 2), [1.2, 0]), interpolation="nearest", fill_value=7).numpy()
    assert moved.dtype == dtype
    np.testing.assert_array_equal(moved, np.pad(labels[:, :, 1:], [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=7))
    assert ops.sample(labels, [[[np.nan, 0]]], interpolation="nearest", boundary="edge").numpy().tolist() == [[[0, 0]]]
    assert ops.warp(labels, np.zeros((1, 4, 5, 2))).dtype == tf.float32


def test_a_flow_is_exact_far_along_an_axis():
    signal = tf.reshape(tf.cast(tf.range(2**24 + 64) % 4, tf.float32), [1, -1, 1])
    np.testing.assert_array_equal(ops.warp(signal, tf.fill(signal.shape, 0.25))[0, -4:-1, 0], [0.25, 1.25, 2.25])


@pytest.mark.parametrize(
    ("images", "coords"),
    [((0, 3, 4, 2), (0, 5, 2)), ((2, 3, 4, 2), (2, 0, 2)), ((2, 3, 4, 0), (2, 5, 2)), ((2, 0, 4, 2), (1, 5, 2))],
)
def test_empty_tensors(backend, images, coords):
    output, to_images, to_coords = value_and_gradients(
        lambda x, c: ops.sample(x, c, fill_value=3), [tf.ones(images), tf.ones(coords)]
    )
    np.testing.assert_array_equal(output, np.full((images[0], coords[1], images[3]), 3))
    assert_all_close([to_images, to_coords], [np.zeros(images), np.zeros(coords)])


def test_aliases_and_letter_case(rng):
    images, coords = noise(rng, (1, 4, 4, 2)), 4 * noise(rng, (1, 20, 2))
    for alias, word in {"ZEROS": "constant", "border": "edge", "Replicate": "edge", "circular": "wrap"}.items():
        assert_close(
            ops.sample(images, coords, boundary=alias, interpolation="BiCubic"),
            reference.sample(images, coords, "cubic", word),
        )


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_flow_to_coords_and_inside_mask(rng, indexing):
    flow = noise(rng, (2, 3, 4, 5, 3), tf.bfloat16)
    expected = reference.grid((3, 4, 5), indexing) + wide(flow)
    coords = ops.flow_to_coords(first(flow), indexing=indexing, data_format="channels_first")
    assert coords.dtype == tf.float32
    assert_close(coords, expected)
    limits = [4, 3, 2] if indexing == "xy" else [2, 3, 4]
    np.testing.assert_array_equal(
        ops.inside_mask(coords, (3, 4, 5), indexing=indexing), ((expected >= 0) & (expected <= limits)).all(-1)
    )


def test_shared_coordinates_are_adjoint_too(rng):
    coords = 3 * noise(rng, (1, 40, 2))
    assert_adjoint(rng, lambda x: ops.sample(x, coords), noise(rng, (3, 5, 6, 20)))


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(12, 20), (5, 6, 8)])
def test_an_infinite_value_reaches_only_its_own_taps(rng, size, channels, boundary):
    coords = np.float32(rng.uniform(-2, np.add(size[::-1], 1), (2, 400, len(size))))
    values = wide(noise(rng, (2, 400, channels)))
    marked = rng.random(values.shape) < 0.03
    with ops.portable():
        reached = wide(ops.splat(np.float64(marked), wide(coords), size, boundary=boundary)) > 0
        expected = wide(ops.splat(values, wide(coords), size, boundary=boundary))
    actual = wide(ops.splat(np.float32(np.where(marked, np.inf, values)), coords, size, boundary=boundary))
    np.testing.assert_array_equal(np.isinf(actual), reached)
    assert_close(np.float32(actual[~reached]), expected[~reached])


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("shape", [(3, 701, 683, 3), (3, 283, 271, 19), (2, 31, 33, 2111)], ids=str)
def test_outputs_larger_than_the_caches(rng, shape, dtype):
    images, flow = noise(rng, shape, dtype), 3 * noise(rng, (*shape[:-1], 2))
    assert_close(ops.warp(images, flow), reference.sample(images, reference.grid(shape[1:-1]) + wide(flow)))
