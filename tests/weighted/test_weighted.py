"""`weighted_sample`, `correlation_at` and `deformable_attention`, against their definitions."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.peer_cases import every_case, replay
from tests.support import (
    BOUNDARIES,
    FLOATS,
    TOLERANCE,
    assert_adjoint,
    assert_all_close,
    assert_close,
    noise,
    op_types,
    repeatable,
    value_and_gradients,
    wide,
)
from tests.weighted import reference

# Groups, and the channels of each: single lanes, odd counts, whole vectors, and several rounds of a warp.
CHANNELS = [(1, 1), (3, 2), (8, 4), (2, 5), (3, 8), (2, 36), (1, 67), (40, 8), (1, 264)]


def _places(rng, shape, size=(7, 9)):
    """On a grid of eighths, so that every type of coordinate holds them, and on whole pixels at times."""
    return np.float32(rng.integers(-24, 8 * (np.array(size[::-1]) + 2), (*shape, 2)) / 8)


def _assert_gradients_match_float64(function, inputs):
    """The portable path in float64 shares no code with the kernels."""
    result = function(*inputs)
    upstream = noise(np.random.default_rng(1), result.shape, result.dtype)
    actual = value_and_gradients(function, inputs, upstream)
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, map(wide, inputs), wide(upstream)))


@every_case(
    "blocks.npz", "weighted_sample", "correlation_at", "deformable_attention", "deform_conv2d", "roi_align", "reproject"
)
def test_recorded_case(case, backend):
    replay(case)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("groups", "each"), CHANNELS)
def test_weighted_sample(rng, dtype, groups, each):
    count = (1, 9, 70)[each % 3]
    images, coords = noise(rng, (2, 7, 9, groups * each), dtype), _places(rng, (2, 3, 5, groups, count))
    weights = noise(rng, coords.shape[:-1], dtype)
    assert_close(
        ops.weighted_sample(images, coords, weights), reference.weighted_sample(wide(images), coords, wide(weights))
    )
    _assert_gradients_match_float64(ops.weighted_sample, [images, coords, weights])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("groups", "each"), CHANNELS)
def test_correlation_at(rng, dtype, groups, each):
    a, b = noise(rng, (2, 3, 5, groups * each), dtype), noise(rng, (2, 7, 9, groups * each), dtype)
    coords, options = (
        _places(rng, (2, 3, 5, (48, 1, 5)[each % 3])),
        {"groups": groups, "normalize": ("mean", "sqrt", "sum")[groups % 3]},
    )
    assert_close(
        ops.correlation_at(a, b, coords, **options), reference.correlation_at(wide(a), wide(b), coords, **options)
    )
    _assert_gradients_match_float64(partial(ops.correlation_at, **options), [a, b, coords])


@pytest.mark.parametrize("dtype", FLOATS[:3])
@pytest.mark.parametrize(("groups", "each"), [(8, 1), (12, 2), (6, 4), (70, 4)])
def test_correlation_at_of_groups_that_share_a_vector(rng, dtype, groups, each):
    a, b = noise(rng, (2, 3, 5, groups * each), dtype), noise(rng, (2, 7, 9, groups * each), dtype)
    coords = _places(rng, (2, 3, 5, 11))
    assert_close(
        ops.correlation_at(a, b, coords, groups=groups),
        reference.correlation_at(wide(a), wide(b), coords, groups=groups),
    )


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_boundaries_and_a_shared_batch(rng, backend, boundary, indexing):
    images, coords, options = (
        noise(rng, (3, 4, 5, 6)),
        3 * _places(rng, (1, 11, 2, 3)),
        {"boundary": boundary, "indexing": indexing},
    )
    weights, a = noise(rng, (1, 11, 2, 3)), noise(rng, (3, 11, 2, 6))
    function = partial(ops.weighted_sample, **options)
    assert_close(function(images, coords, weights), reference.weighted_sample(images, coords, wide(weights), **options))
    assert_close(
        ops.correlation_at(a, images, coords, **options), reference.correlation_at(a, images, coords, **options)
    )
    _assert_gradients_match_float64(function, [images, coords, weights])


def test_a_batch_that_is_shared_at_run_time(rng, backend):
    inputs = [noise(rng, (3, 4, 5, 6)), _places(rng, (1, 11, 2, 3)), noise(rng, (1, 11, 2, 3))]
    function = partial(ops.weighted_sample, boundary="reflect", indexing="ij")
    traced = tf.function(function, input_signature=[tf.TensorSpec([None] * rank) for rank in (4, 5, 4)])
    assert_all_close(*(value_and_gradients(f, inputs) for f in (traced, function)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("counts", [None, [3, 0, 6]])
def test_attention(rng, backend, dtype, counts):
    sizes, samples = [(8, 4), (1, 2), (4, 16)], (2, 13, 3, *([9] if counts else [3, 2]))
    values, weights = noise(rng, (2, 98, 3, 8), dtype), noise(rng, samples, dtype)
    locations = np.float32(rng.integers(-20, 148, (*samples, 2)) / 128)
    function = partial(ops.deformable_attention, level_sizes=sizes, points_per_level=counts)
    assert_close(
        function(values, locations, weights),
        reference.deformable_attention(wide(values), locations, wide(weights), sizes, counts),
    )
    _assert_gradients_match_float64(function, [values, locations, weights])


def test_level_sizes_known_only_at_run_time(rng, backend):
    values, locations, weights = noise(rng, (1, 14, 2, 3)), noise(rng, (1, 5, 2, 2, 3, 2)), noise(rng, (1, 5, 2, 2, 3))
    specs = [
        *(tf.TensorSpec([None] * len(x.shape)) for x in (values, locations, weights)),
        tf.TensorSpec([2, 2], tf.int64),
    ]
    traced = tf.function(ops.deformable_attention).get_concrete_function(*specs)
    for sizes in ([(3, 4), (1, 2)], [(2, 2), (5, 2)]):
        assert_close(
            traced(values, locations, weights, tf.constant(sizes, tf.int64)),
            reference.deformable_attention(*map(wide, (values, locations, weights)), sizes),
        )


def test_attention_is_one_op():
    specs = [tf.TensorSpec(shape) for shape in ([1, 5, 2, 4], [1, 3, 2, 2, 4, 2], [1, 3, 2, 2, 4])]
    graph = (
        tf.function(partial(ops.deformable_attention, level_sizes=[(2, 2), (1, 1)])).get_concrete_function(*specs).graph
    )
    free = {"Placeholder", "Const", "Identity", "BroadcastTo"}  # The last is `pinned`, which Grappler removes.
    assert op_types(graph.as_graph_def()) - free == {"WarpOpsWeightedSample"}


@pytest.mark.parametrize("dtype", FLOATS)
def test_adjoint_identities(rng, dtype):
    images, coords = noise(rng, (2, 7, 9, 24), dtype), _places(rng, (2, 40, 2, 5))
    weights, a = noise(rng, (2, 40, 2, 5), dtype), noise(rng, (2, 40, 2, 24), dtype)
    assert_adjoint(rng, lambda x: ops.weighted_sample(x, coords, weights), images)
    assert_adjoint(rng, lambda w: ops.weighted_sample(images, coords, w), weights)
    assert_adjoint(rng, lambda x: ops.correlation_at(x, images, coords, groups=3), a)
    assert_adjoint(rng, lambda x: ops.correlation_at(a, x, coords, groups=3), images)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_float32_weights_beside_half_images(rng, backend, dtype):
    """A weight too small for float16, whose gradient is too large for it."""
    images, coords, weights = (
        tf.fill([1, 2, 2, 64], tf.cast(2.0**14, dtype)),
        np.zeros((1, 1, 1, 2), np.float32),
        [[[2.0**-30]]],
    )
    result, to_weights = value_and_gradients(
        lambda w: ops.weighted_sample(images, coords, w), [weights], tf.ones([1, 64], dtype)
    )
    assert (result.dtype, wide(result)[0, 0], to_weights.numpy().item()) == (dtype, 2.0**-16, 2.0**20)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_point_that_names_no_pixel(rng, backend, boundary):
    images, coords = noise(rng, (1, 3, 4, 4)), np.float32([[[[[1, 1.5]], [[np.nan, 1]]], [[[2, 0.5]], [[0.5, 1]]]]])
    missing = 0 if boundary == "constant" else np.nan
    result, *gradients = value_and_gradients(
        partial(ops.weighted_sample, boundary=boundary), [images, coords, tf.ones([1, 2, 2, 1])]
    )
    expected = reference.weighted_sample(images, np.nan_to_num(coords), np.ones((1, 2, 2, 1)))
    expected[0, 0, 2:] = missing
    assert_close(result, expected)
    assert np.isfinite(gradients[0]).all()
    np.testing.assert_array_equal(gradients[1][0, 0, 1], 0)
    np.testing.assert_array_equal(gradients[2][0, 0, 1], 0)
    dots, *gradients = value_and_gradients(
        partial(ops.correlation_at, boundary=boundary), [images[:, 0, :2], images, coords[..., 0, :]]
    )
    np.testing.assert_array_equal(dots[0, 0, 1], missing)
    assert all(np.isfinite(x).all() for x in gradients)


def test_the_slope_is_right_handed_and_zero_at_minus_one(backend):
    row, coords = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1]), np.float32([[[[-1, 0], [0, 0], [3, 0], [4, 0]]]])
    to_coords = value_and_gradients(lambda x: ops.weighted_sample(row, x, tf.ones([1, 1, 4])), [coords])[1]
    np.testing.assert_array_equal(to_coords[0, 0, :, 0], [0, 1, -8, 0])


@pytest.mark.parametrize(
    "shape", [(0, 3, 4, 2, 5, 3), (2, 0, 4, 2, 5, 3), (2, 3, 4, 0, 5, 3), (2, 3, 4, 2, 0, 3), (2, 3, 4, 2, 5, 0)]
)
def test_empty_input(rng, shape):
    batch, height, width, channels, points, count = shape
    images, coords = noise(rng, (batch, height, width, channels)), _places(rng, (batch, points, 2, count))
    for function, inputs in [
        (ops.weighted_sample, [images, coords, noise(rng, coords.shape[:-1])]),
        (ops.correlation_at, [noise(rng, (batch, points, 2, channels)), images, coords]),
    ]:
        result, *gradients = value_and_gradients(function, inputs)
        assert [x.shape for x in gradients] == [x.shape for x in inputs]
        assert not any(np.any(x) for x in (result, *gradients))


@pytest.mark.parametrize("spread", [0.01, 30])
@pytest.mark.parametrize("each", [4, 32, 35])
def test_many_samples_are_repeatable(rng, deterministic, spread, each):
    """Enough samples for the GPU to sort them, on one cell or on all."""
    images, weights = noise(rng, (1, 20, 30, 2 * each)), noise(rng, (1, 9000, 2, 4))
    coords, upstream = 10.5 + spread * noise(rng, (1, 9000, 2, 4, 2)), noise(rng, (1, 9000, 2 * each))
    actual = repeatable(lambda: value_and_gradients(ops.weighted_sample, [images, coords, weights], upstream), 3)
    with ops.portable():
        expected = value_and_gradients(ops.weighted_sample, [images, coords, weights], upstream)
    assert_all_close(actual, expected, 4 * TOLERANCE[tf.float32])


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("each", [32, 35])
@pytest.mark.parametrize("shared", [False, True])
def test_sparse_samples_are_repeatable(rng, deterministic, shared, each, dtype):
    """Fewer taps than elements, which the GPU lists by pixel. Half of them crowd into a corner, as empty boxes do."""
    images, values = noise(rng, (2, 40, 50, 2 * each), dtype), noise(rng, (2, 300, 2 * each), dtype)
    coords = rng.integers(-32, 850, (2, 300, 3, 2) if shared else (2, 300, 2, 3, 2)) / 16
    coords[:, ::2] = 0.25
    coords = tf.cast(coords, tf.float64 if dtype == tf.float64 else tf.float32)
    if shared:
        function, inputs = partial(ops.correlation_at, groups=2, boundary="edge"), [values, images, coords]
    else:
        function, inputs = ops.weighted_sample, [images, coords, noise(rng, (2, 300, 2, 3), dtype)]
    upstream = noise(rng, function(*inputs).shape, dtype)
    actual = repeatable(lambda: value_and_gradients(function, inputs, upstream), 3)
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, list(map(wide, inputs)), wide(upstream)))
