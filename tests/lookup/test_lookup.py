import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.lookup import reference
from tests.sampling.reference import grid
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


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(
    ("channels", "radius", "roughness", "order"), [(5, 1, 1, "yx"), (64, 4, 0.5, "xy"), (132, 2, 9, "xy")]
)
def test_lookup(rng, channels, radius, roughness, order, dtype):
    a, b = noise(rng, (2, 7, 11, channels), dtype), noise(rng, (2, 9, 13, channels), dtype)
    coords = np.float32(grid((7, 11)) + roughness * rng.standard_normal((2, 7, 11, 2)))
    function = lambda a, b, c: ops.correlation_lookup(a, b, c, radius, 5, window_order=order)  # noqa: E731
    actual = value_and_gradients(function, [a, b, coords])
    tolerance = TOLERANCE[dtype if dtype.size == 2 else tf.float32] * 2  # Pooled levels are rounded too.
    assert_close(actual[0], reference.correlation_lookup(a, b, coords, radius, 5, order), tolerance)
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, [wide(a), wide(b), wide(coords)]), tolerance)


def test_lookup_at_whole_and_non_finite_coordinates(rng):
    a, b = noise(rng, (1, 4, 5, 3)), noise(rng, (1, 4, 5, 3))
    coords = np.float32(grid((4, 5)))
    coords[0, 0, :3, 0] = np.nan, np.inf, -1e30
    function = lambda a, b, c: ops.correlation_lookup(a, b, c, 2, 2)  # noqa: E731
    actual = value_and_gradients(function, [a, b, coords])
    assert not np.any(actual[0][0, 0, :3])
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, [a, b, coords]))


def test_a_nan_feature_reaches_only_the_pixels_that_it_reads():
    function = lambda b: ops.correlation_lookup(np.full((1, 1, 1, 1), np.nan, np.float32), b, [[[[1.0, 1.0]]]], 0, 1)  # noqa: E731
    gradient = value_and_gradients(function, [tf.ones([1, 3, 3, 1])])[1]
    np.testing.assert_array_equal(gradient[0, ..., 0], [[0, 0, 0], [0, np.nan, 0], [0, 0, 0]])


def test_lookup_takes_a_ready_pyramid_and_channels_first(rng):
    a, b, coords = noise(rng, (2, 6, 8, 4)), noise(rng, (2, 6, 8, 4)), 3 + noise(rng, (1, 6, 8, 2))
    pyramid = [first(b), first(tf.nn.avg_pool2d(b, 2, 2, "VALID"))]
    actual = ops.correlation_lookup(first(a), pyramid, coords, 1, data_format="channels_first")
    assert_close(last(actual), reference.correlation_lookup(a, b, coords, 1, 2))


def test_lookup_in_a_loop_with_unknown_sizes(rng):
    def refine(a, b, loop):
        start = ops.flow_to_coords(tf.zeros_like(a[..., :2]))
        step = lambda i, c: (i + 1, c + 0.1 * ops.correlation_lookup(a, b, c, 1, 3)[..., 3:5])  # noqa: E731
        return loop(lambda i, c: i < 3, step, (0, start))[1]

    inputs = [noise(rng, (2, 7, 9, 4)), noise(rng, (2, 7, 9, 4))]
    unrolled = lambda a, b: refine(a, b, lambda _, step, state: step(*step(*step(*state))))  # noqa: E731
    traced = tf.function(
        lambda a, b: refine(a, b, tf.while_loop), input_signature=[tf.TensorSpec([None, None, None, 4])] * 2
    )
    assert_all_close(value_and_gradients(traced, inputs), value_and_gradients(unrolled, inputs))


def test_a_pooled_levels_gradient_does_not_overflow_float16(backend):
    """Every pixel looks at the same place, where the last level's gradient is 16 times that of the pixels under it."""
    features, coords = tf.ones([1, 4, 4, 1], tf.float16), tf.zeros([1, 4, 4, 2])
    upstream = np.tile(np.float16([0, 0, 2**14]), (1, 4, 4, 1))
    gradient = value_and_gradients(
        lambda b: ops.correlation_lookup(features, b, coords, 0, 3), [features + 0], upstream
    )[1]
    np.testing.assert_array_equal(gradient, np.full((1, 4, 4, 1), 2**14))


def test_forward_mode_when_the_portable_path_takes_pieces(rng):
    a, b, tangent = (noise(rng, (1, 32, 32, 2048)) for _ in range(3))
    function = lambda b: ops.correlation_lookup(a, b, tf.fill([1, 32, 32, 2], 3.5), 0, 1)  # noqa: E731
    with ops.portable(), tf.autodiff.ForwardAccumulator(b, tangent) as accumulator:
        output = function(b)
    assert_close(accumulator.jvp(output), wide(a) @ wide(tangent)[0, 3:5, 3:5].mean((0, 1))[:, None] / 2048**0.5)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("poison", [np.inf, -np.inf])
@pytest.mark.parametrize("channels", [5, 32])
def test_an_infinite_feature_stays_infinite(backend, channels, poison, dtype):
    a, b = np.ones((2, 1, 8, 8, channels), dtype.as_numpy_dtype)
    b[0, 4, 4, 3] = poison
    windows = wide(ops.correlation_lookup(a, b, np.float32(grid((8, 8)) + 0.25), 1, 1))
    assert (np.sum(windows == poison), np.sum(np.isnan(windows))) == (36, 0)


@pytest.mark.parametrize("roughness", [0.5, 12])
def test_many_tiles(rng, roughness):
    """Their windows lie together or far apart."""
    a, b = noise(rng, (1, 21, 37, 64)), noise(rng, (1, 21, 37, 64))
    coords = np.float32(grid((21, 37)) + roughness * rng.standard_normal((1, 21, 37, 2)))
    function = lambda a, b: ops.correlation_lookup(a, b, coords, 3, 3)  # noqa: E731
    expected = value_and_gradients(function, [wide(a), wide(b)])
    assert_close(expected[0], reference.correlation_lookup(a, b, coords, 3, 3), 1e-9)
    assert_all_close(value_and_gradients(function, [a, b]), expected, 2e-5)


@pytest.mark.parametrize("unknown_sizes", [False, True])
def test_levels_that_round_down_to_nothing_have_gradients_under_xla(rng, backend, unknown_sizes):
    def function(a, b, coords):
        rows = ops.stereo_lookup(ops.stereo_pyramid(a, b[:, :, :3], 3), coords[..., :1], 0)
        return tf.concat([ops.correlation_lookup(a, b, coords, 0), rows], -1)

    inputs = [noise(rng, (1, 7, 16, 2)) for _ in range(3)]
    signature = [tf.TensorSpec([None] * 4 if unknown_sizes else x.shape) for x in inputs]
    step = tf.function(lambda *xs: value_and_gradients(function, xs), input_signature=signature, jit_compile=True)
    assert_all_close(step(*inputs), value_and_gradients(function, inputs))


def test_levels_must_agree_with_a_list():
    x = tf.ones([1, 4, 4, 2])
    assert (
        ops.correlation_lookup(x, [x, x], x, 0).shape[-1]
        == ops.layers.CorrelationLookup(0)([x, [x, x], x]).shape[-1]
        == 2
    )
    with pytest.raises(ValueError, match="levels is 4, but b is a list of 2"):
        ops.correlation_lookup(x, [x, x], x, levels=4)
