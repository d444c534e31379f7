"""RAFT's stored volume, and the lookup that reads it."""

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
    assert_refused_at_run_time,
    every_refusal,
    first,
    last,
    noise,
    value_and_gradients,
    wide,
)
from tf_warp_ops._core.capabilities import capabilities

X, XY = np.ones((2, 4, 5, 3), np.float32), np.ones((2, 4, 5, 2), np.float32)
PAIRS = [np.ones((2, 4, 5, 4, 5), np.float32), np.ones((2, 4, 5, 2, 2), np.float32)]


def _stored(a, b, coords, radius=2, levels=3, **options):
    return ops.correlation_lookup(a, b, coords, radius, pyramid=ops.correlation_pyramid(a, b, levels), **options)


def _inputs(rng, dtype=tf.float32, channels=16):
    a, b = noise(rng, (2, 7, 11, channels), dtype), noise(rng, (2, 9, 13, channels), dtype)
    return [a, b, np.float32(grid((7, 11)) + 4 * rng.standard_normal((2, 7, 11, 2)))]


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_the_pyramid_against_numpy_down_to_an_empty_level(rng, backend, dtype):
    a, b, _ = _inputs(rng, dtype, 5)
    pairs = np.einsum("nhwc,nyxc->nhwyx", wide(a), wide(b)) / np.sqrt(5)
    for level in ops.correlation_pyramid(a, b, 5):
        assert level.dtype == dtype
        assert_close(level, pairs, 2 * TOLERANCE[dtype])  # Pooled features are rounded too.
        rows, columns = (n // 2 for n in pairs.shape[3:])
        pairs = pairs[..., : 2 * rows, : 2 * columns].reshape(2, 7, 11, rows, 2, columns, 2).mean((4, 6))


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(("radius", "order"), [(0, "xy"), (4, "xy"), (6, "yx"), (17, "xy")])
def test_values_and_gradients_are_those_without_it(rng, backend, dtype, radius, order):
    inputs = _inputs(rng, dtype)
    actual = value_and_gradients(lambda *xs: _stored(*xs, radius, 5, window_order=order), inputs)
    assert actual[0].dtype == dtype
    tolerance = 2 * TOLERANCE[dtype if dtype.size == 2 else tf.float32]
    assert_close(actual[0], reference.correlation_lookup(*inputs, radius, 5, order), tolerance)
    computed = value_and_gradients(lambda *xs: ops.correlation_lookup(*xs, radius, 5, window_order=order), inputs)
    assert_all_close(actual[1:], computed[1:])


def test_values_come_from_the_pyramid_and_no_gradient_goes_there(rng, backend):
    a, b, coords = _inputs(rng)
    doubled = [2 * level for level in ops.correlation_pyramid(a, b, 2)]
    values, to_a, *to_levels = value_and_gradients(
        lambda a, *levels: ops.correlation_lookup(a, b, coords, 1, pyramid=levels), [a, *doubled]
    )
    computed = value_and_gradients(lambda a: ops.correlation_lookup(a, b, coords, 1, 2), [a])
    assert_all_close([values, to_a], [2 * computed[0], computed[1]])
    assert to_levels == [None, None]


@pytest.mark.parametrize("tape_is_outside", [False, True])
def test_no_gradient_is_as_large_as_the_volume(tape_is_outside):
    def lookups(a, b, coords):
        pyramid = ops.correlation_pyramid(a, b, 1)
        return tf.add_n([ops.correlation_lookup(a, b, coords + i, 1, pyramid=pyramid) for i in range(3)])

    def step(*inputs):
        return tf.gradients(lookups(*inputs), inputs) if tape_is_outside else value_and_gradients(lookups, inputs)

    specs = [tf.TensorSpec([1, 32, 32, n]) for n in (4, 4, 2)]
    operations = tf.function(step, autograph=False).get_concrete_function(*specs).graph.get_operations()
    large = [op.type for op in operations for x in op.outputs if x.shape.num_elements() == 32**4]
    assert large == ["BatchMatMulV2", "Reshape"]


def test_whole_far_and_non_finite_coordinates(rng, backend):
    a, b, _ = _inputs(rng)
    coords = np.float32(np.tile(grid((7, 11)) - 3, (2, 1, 1, 1)))
    coords[0, 0, :4, 0] = np.nan, np.inf, -1e30, 1e9
    assert_close(_stored(a, b, coords), ops.correlation_lookup(a, b, coords, 2, 3))


def test_ready_levels_channels_first_and_the_layer(rng):
    a, b, coords = _inputs(rng)
    expected = reference.correlation_lookup(a, b, coords[:1], 1, 2)
    levels = [first(b), first(tf.nn.avg_pool2d(b, 2, 2, "VALID"))]
    pyramid = ops.correlation_pyramid(first(a), levels, data_format="channels_first")
    planar = ops.correlation_lookup(first(a), levels, coords[:1], 1, pyramid=pyramid, data_format="channels_first")
    assert_close(last(planar), expected)
    layer = ops.layers.CorrelationLookup(1, dtype="mixed_bfloat16")
    assert_close(layer([a, b, tf.constant(coords[:1]), pyramid]), expected, 2 * TOLERANCE[tf.bfloat16])


def test_the_lookup_follows_the_tf32_switch(rng, tf32):
    inputs = _inputs(rng, channels=64)
    actual, expected = (
        value_and_gradients(lambda *xs: ops.correlation_lookup(*xs, 3, 2), xs)
        for xs in (inputs, list(map(wide, inputs)))
    )
    assert_all_close(actual, expected, TOLERANCE[tf.float16])
    assert (np.abs(wide(actual[0]) - expected[0]).max() > 1e-4) == capabilities().tensor_cores


@every_refusal(
    [
        (TypeError, "pyramid must be a list", lambda: ops.correlation_lookup(X, X, XY, pyramid=PAIRS[0])),
        (ValueError, "length of pyramid", lambda: ops.correlation_lookup(X, X, XY, pyramid=[])),
        (ValueError, "pyramid has 2 levels", lambda: ops.correlation_lookup(X, X, XY, levels=4, pyramid=PAIRS)),
        (ValueError, "asks for 1", lambda: ops.correlation_lookup(X, [X], XY, pyramid=PAIRS)),
        (ValueError, r"pyramid\[0\] must have shape", lambda: ops.correlation_lookup(X, X, XY, pyramid=PAIRS[1:])),
        (
            TypeError,
            "must have the type",
            lambda: ops.correlation_lookup(X, X, XY, pyramid=[tf.cast(PAIRS[0], tf.half)]),
        ),
        (ValueError, "levels must be in", lambda: ops.correlation_pyramid(X, X, 0)),
        (ValueError, "b, with channels last,", lambda: ops.correlation_pyramid(X, X[:1])),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_shapes_that_disagree_are_refused_at_run_time(backend):
    assert_refused_at_run_time("b", ops.correlation_pyramid, [X, X[:1]])
    look_up = lambda a, b, coords, level: ops.correlation_lookup(a, b, coords, pyramid=[level])  # noqa: E731
    assert_refused_at_run_time("pyramid", look_up, [X, X, XY, PAIRS[1]])
