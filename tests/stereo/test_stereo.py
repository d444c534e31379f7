import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import HEIGHT, WIDTH, banded, tail
from tests.peer_cases import every_case, replay
from tests.support import (
    FLOATS,
    TOLERANCE,
    assert_all_close,
    assert_close,
    assert_refused_at_run_time,
    every_refusal,
    noise,
    value_and_gradients,
    wide,
)

FEATURES, LEVEL, X = np.ones((2, 3, 5, 4), "f4"), np.ones((2, 3, 5, 6), "f4"), np.ones((2, 3, 5, 1), "f4")


def reference_lookup(pyramid, x, radius):
    windows = []
    for i, level in enumerate(map(wide, pyramid)):
        points = wide(x) / 2**i + np.arange(-radius, radius + 1)
        hats = np.maximum(1 - np.abs(points[..., None] - np.arange(level.shape[-1])), 0)
        windows.append((hats * level[..., None, :]).sum(-1))
    return np.concatenate(windows, -1)


@every_case("blocks.npz", "stereo_lookup")
def test_recorded_case(case, backend):
    replay(case, lambda a, b, x, levels, radius: ops.stereo_lookup(ops.stereo_pyramid(a, b, levels), x, radius))


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_against_numpy_down_to_an_empty_level(rng, backend, dtype):
    left, right = noise(rng, (2, 3, 9, 5), dtype), noise(rng, (2, 3, 11, 5), dtype)
    pyramid = ops.stereo_pyramid(left, right, 5)
    volume = np.einsum("nhwc,nhvc->nhwv", wide(left), wide(right)) / np.sqrt(5)
    for level in pyramid:
        assert level.dtype == dtype
        assert_close(level, volume)
        volume = (volume[..., 1::2] + volume[..., :-1:2]) / 2
    x = np.float32(rng.uniform(-6, 17, (2, 3, 9, 1)))
    result = ops.stereo_lookup(pyramid, x, 2)
    assert result.dtype == dtype
    assert_close(result, reference_lookup(pyramid, x, 2))


def test_whole_far_and_non_finite_columns_behave_as_in_sample(rng, backend):
    x = np.float32([*range(-4, 9), np.nan, np.inf, -np.inf, 1e30, -(2.0**31)]).reshape(1, 1, -1, 1)
    level = noise(rng, (*x.shape[:3], 5))

    def by_sampling(level, x):
        points = tf.reshape(x + tf.range(-2.0, 3), [-1, 5, 1])
        return tf.reshape(ops.sample(tf.reshape(level, [-1, 5, 1]), points), level.shape)

    actual = value_and_gradients(lambda level, x: ops.stereo_lookup([level], x, 2), [level, x])
    assert_all_close(actual, value_and_gradients(by_sampling, [level, x]))


def test_one_x_serves_the_batch(rng, backend):
    level, x = noise(rng, LEVEL.shape), 3 * noise(rng, X[:1].shape)
    assert_close(ops.stereo_lookup([level], x), reference_lookup([level], x, 4))


def _iterations(left, right, x):
    """Lookups of which one is shared by the batch and one has another radius, beside a direct use of a level."""
    pyramid = ops.stereo_pyramid(left, right, 3)
    windows = [ops.stereo_lookup(pyramid, at, 2) for at in (x, x + 0.3, x[:1] - 9, x * np.nan, 2 * x, x - 1)]
    return tf.concat([*windows, ops.stereo_lookup(pyramid, x, 1), pyramid[1]], -1)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("how", ["tape", "tf.gradients", "unknown sizes", "XLA"])
def test_lookups_in_a_graph_write_the_gradient_together(rng, dtype, how):
    left, right, x = noise(rng, (2, 3, 9, 5), dtype), noise(rng, (2, 3, 21, 5), dtype), 9 + 5 * noise(rng, (2, 3, 9, 1))
    upstream = noise(rng, (2, 3, 9, 109), dtype)

    def gradients(*features):
        if how == "tf.gradients":
            return tf.gradients(_iterations(*features, x), features, upstream)
        return value_and_gradients(lambda *xs: _iterations(*xs, x), features, upstream)[1:]

    specs = [tf.TensorSpec([None] * 4 if how == "unknown sizes" else each.shape, dtype) for each in (left, right)]
    traced = tf.function(gradients, jit_compile=how == "XLA", autograph=False).get_concrete_function(*specs)
    expected = value_and_gradients(lambda *xs: _iterations(*xs, wide(x)), [wide(left), wide(right)], wide(upstream))
    assert_all_close(traced(left, right), expected[1:], 2 * TOLERANCE[dtype if dtype.size == 2 else tf.float32])
    needed = tf.compat.v1.graph_util.extract_sub_graph(traced.graph.as_graph_def(), [y.op.name for y in traced.outputs])
    assert sorted(node.attr["lookups"].i for node in needed.node if node.op == "WarpOpsStereoScatter") == [1, 6]


def test_second_derivatives_through_the_shared_gradient(rng):
    inputs = [noise(rng, shape, tf.float64) for shape in ((2, 3, 9, 5), (2, 3, 21, 5), (2, 3, 9, 1))]

    def second(*inputs):
        squared = lambda *xs: _iterations(*xs) ** 2  # noqa: E731
        return value_and_gradients(lambda *xs: value_and_gradients(squared, xs)[2], inputs)[:3]

    assert_all_close(tf.function(second, autograph=False)(*inputs), second(*inputs))


@pytest.mark.parametrize("shape", [(0, 3, 5, 4), (2, 0, 5, 4), (2, 3, 0, 4), (2, 3, 5, 0), (1, 1, 1, 1)])
def test_empty_axes_and_levels(shape, backend):
    def lookup(features, x):
        return ops.stereo_lookup(ops.stereo_pyramid(features, features, 2), x, 1)

    inputs = [tf.zeros(shape), tf.zeros([*shape[:3], 1])]
    expected = [np.zeros((*shape[:3], 6)), *inputs]
    for function in (lookup, tf.function(lookup, input_signature=[tf.TensorSpec([None] * 4)] * 2)):
        assert_all_close(value_and_gradients(function, inputs), expected)


@every_refusal(
    [
        (ValueError, "right must have shape", lambda: ops.stereo_pyramid(FEATURES, FEATURES[:, :2])),
        (TypeError, "right must have the type", lambda: ops.stereo_pyramid(FEATURES, tf.cast(FEATURES, tf.half))),
        (ValueError, "levels must be in", lambda: ops.stereo_pyramid(FEATURES, FEATURES, 0)),
        (TypeError, "must be a list of levels", lambda: ops.stereo_lookup(LEVEL, X)),
        (ValueError, "length of pyramid", lambda: ops.stereo_lookup([], X)),
        (ValueError, r"pyramid\[1\] must have shape", lambda: ops.stereo_lookup([LEVEL, LEVEL[:1]], X)),
        (ValueError, "x must have shape", lambda: ops.stereo_lookup([LEVEL], X[..., 0])),
        (ValueError, "radius must be in", lambda: ops.stereo_lookup([LEVEL], X, -1)),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_shapes_that_would_broadcast_are_refused_at_run_time():
    assert_refused_at_run_time("x must have shape", lambda level, x: ops.stereo_lookup([level], x), [LEVEL, X[:, :1]])
    with ops.portable():
        assert_refused_at_run_time(
            "x must have shape", lambda level, x: ops.stereo_lookup([level], x), [LEVEL, X[:, :1]]
        )
    assert_refused_at_run_time("right must have shape", ops.stereo_pyramid, [FEATURES, FEATURES[:1]])


@pytest.mark.huge
def test_a_level_past_two_billion_elements():
    level = tf.reshape(banded(tf.float16), [1, HEIGHT, 1024, 64])
    windows, gradient = value_and_gradients(
        lambda level: ops.stereo_lookup([level], tf.fill([1, HEIGHT, 1024, 1], 63.0), 0),
        [level],
        tf.ones([1, HEIGHT, 1024, 1], tf.float16),
    )
    np.testing.assert_array_equal(tail(windows, 1), [(WIDTH - 1) % 97 + 2])
    np.testing.assert_array_equal(tail(gradient, 2), [0, 1])
