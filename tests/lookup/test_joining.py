"""In a graph, the lookups in two feature maps share the products of their gradient."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.sampling.reference import grid
from tests.support import FLOATS, TOLERANCE, assert_all_close, noise, value_and_gradients, wide


def _inputs(rng, dtype=tf.float64, channels=8):
    coords = grid((7, 11)) + rng.standard_normal((2, 7, 11, 2))
    maps = [noise(rng, (2, *size, channels), dtype) for size in ((7, 11), (19, 26))]
    return [*maps, tf.constant(coords, tf.float64 if dtype == tf.float64 else tf.float32)]


def _iterations(a, b, coords, stored=False):
    """Windows that stay, creep, jump, leave the image and return. One set serves the batch, and one is smaller."""
    pyramid = ops.correlation_pyramid(a, b, 2) if stored else None
    path = [coords, coords + 0.3, coords + 2.6, 2.1 * coords, coords * np.nan, coords[:1] + 9, coords + 90, coords - 1]
    windows = [ops.correlation_lookup(a, b, at, 2, 2, pyramid=pyramid) for at in path]
    return tf.concat([*windows, ops.correlation_lookup(a, b, coords, 1, 2), a], -1)


def _on_stock_ops(function, *arguments):
    with ops.portable():
        return function(*arguments)


def _lookups_of_each_gradient(traced):
    needed = tf.compat.v1.graph_util.extract_sub_graph(traced.graph.as_graph_def(), [y.op.name for y in traced.outputs])
    return sorted(node.attr["K"].i for node in needed.node if node.op == "WarpOpsPyramidGrad")


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("how", ["tape", "tf.gradients", "XLA", "unknown sizes", "stored", "odd channels"])
def test_lookups_share_one_gradient(rng, dtype, how):
    a, b, coords = _inputs(rng, dtype, 5 if how == "odd channels" else 8)
    upstream = noise(rng, _iterations(a, b, coords).shape, dtype)

    def gradients(*maps):
        if how == "tf.gradients":
            return tf.gradients(_iterations(*maps, coords), maps, upstream)
        return value_and_gradients(lambda *xs: _iterations(*xs, coords, how == "stored"), maps, upstream)[1:]

    specs = [tf.TensorSpec([None] * 4 if how == "unknown sizes" else each.shape, dtype) for each in (a, b)]
    traced = tf.function(gradients, jit_compile=how == "XLA", autograph=False).get_concrete_function(*specs)
    expected = _on_stock_ops(
        value_and_gradients, lambda *xs: _iterations(*xs, wide(coords)), [wide(a), wide(b)], wide(upstream)
    )
    assert_all_close(traced(a, b), expected[1:], 2 * TOLERANCE[dtype if dtype.size == 2 else tf.float32])
    assert _lookups_of_each_gradient(traced) == [1, 8]


@pytest.mark.parametrize("order", ["xy", "yx"])
def test_more_lookups_than_one_op_takes(rng, order):
    a, b, coords = _inputs(rng, tf.float32)

    def gradients(*maps):
        def total(a, b):
            levels = [b, b[:, ::2]]
            return sum(ops.correlation_lookup(a, levels, coords + i / 3, 1, window_order=order) for i in range(35))

        return value_and_gradients(total, maps)[1:]

    traced = tf.function(gradients, autograph=False).get_concrete_function(a, b)
    assert_all_close(traced(a, b), gradients(a, b), 2 * TOLERANCE[tf.float32])
    assert _lookups_of_each_gradient(traced) == [3, 32]


@pytest.mark.parametrize("channels", [5, 8])
def test_a_pixel_between_two_windows_does_not_reach_the_gradient(rng, channels):
    a, b = noise(rng, (1, 1, 1, channels)), noise(rng, (1, 12, 12, channels)).numpy()
    b[0, 1, 7] = np.inf  # It lies in the box around both windows, and in neither.

    def gradients(*maps):
        def both(a, b):
            return sum(ops.correlation_lookup(a, b, tf.fill([1, 1, 1, 2], at), 1, 1) for at in (2.5, 6.5))

        return value_and_gradients(both, maps)[1:]

    actual = tf.function(gradients, autograph=False)(a, tf.constant(b))
    assert np.isfinite(actual[0]).all()
    assert_all_close(actual, gradients(a, tf.constant(b)))


@pytest.mark.parametrize("outer_tape", ["inside", "outside"])
def test_second_derivatives(rng, outer_tape):
    inputs = _inputs(rng, channels=3)

    def first(*xs):
        return tf.concat(
            [tf.reshape(x, [-1]) for x in value_and_gradients(lambda *ys: _iterations(*ys) ** 2, xs)[1:3]], 0
        )

    expected = value_and_gradients(first, inputs)
    if outer_tape == "inside":
        actual = tf.function(lambda *xs: value_and_gradients(first, xs), autograph=False)(*inputs)
    else:
        actual = value_and_gradients(tf.function(first, autograph=False), inputs)
    assert_all_close(actual, expected)


def test_a_jacobian(rng):
    a, b, coords = (x[:1] for x in _inputs(rng, channels=3))

    def jacobians(a, b):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            sums = tf.reduce_sum(_iterations(a, b, coords), [0, 2, 3])
        return tape.jacobian(sums, [a, b])

    assert_all_close(tf.function(jacobians, autograph=False)(a, b), jacobians(a, b))


def test_a_vectorised_gradient_with_coordinates_of_both_kinds(rng):
    a, b, coords = (x[:1] for x in _inputs(rng, channels=3))

    def gradients(shift):
        def both(a, b):
            return ops.correlation_lookup(a, b, coords, 1, 2) + ops.correlation_lookup(a, b, coords + shift, 1, 2)

        return value_and_gradients(both, [a, b])[1:]

    shifts = tf.constant([0.5, 3, 20], tf.float64)
    actual = tf.vectorized_map(gradients, shifts, fallback_to_while_loop=False)
    assert_all_close(actual, [tf.stack(each) for each in zip(*map(gradients, shifts), strict=True)])


def _before_the_tape(look_up, a, b):
    earlier = look_up(0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        product = earlier * look_up(1) * look_up(2)
    return tape.gradient(product, [a, b])


def _one_tape_after_another(look_up, a, b):
    return [*_before_the_tape(look_up, a, b), *_before_the_tape(lambda i: look_up(i + 3), a, b)]


def _watched_in_turn(look_up, a, b):
    with tf.GradientTape() as tape:
        tape.watch(a)
        tape.watch(look_up(0))
        tape.watch(b)
        product = look_up(1) * look_up(2)
    return tape.gradient(product, [a, b])


def _paused_and_reset(look_up, a, b):
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        look_up(0)
        tape.reset()
        tape.watch([a, b])
        with tape.stop_recording():
            constant = look_up(1)
        product = constant * look_up(2) * look_up(3)
    return tape.gradient(product, [a, b])


def _in_a_later_inner_tape(look_up, a, b):
    with tf.GradientTape() as outer:
        outer.watch([a, b])
        earlier = look_up(0)
        inner = _before_the_tape(look_up, a, b)
        product = earlier * look_up(4)
    return [*inner, *outer.gradient(product, [a, b])]


def _in_forward_mode(look_up, a, b):
    earlier = look_up(0)
    with tf.autodiff.ForwardAccumulator([a, b], [a, b]) as accumulator:
        product = earlier * look_up(1) * look_up(2)
    return [accumulator.jvp(product)]


def _in_a_branch(look_up, a, b):
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        chosen = tf.cond(tf.size(tf.where(a > 0)) > 0, lambda: look_up(1) * look_up(2), lambda: look_up(3))
        product = chosen * look_up(4)
    return tape.gradient(product, [a, b])


@pytest.mark.parametrize(
    "use",
    [
        _before_the_tape,
        _one_tape_after_another,
        _watched_in_turn,
        _paused_and_reset,
        _in_a_later_inner_tape,
        _in_forward_mode,
        _in_a_branch,
    ],
)
def test_every_tape_sees_the_lookups_that_it_recorded(rng, use):
    a, b, coords = _inputs(rng, channels=3)

    def run(a, b):
        return use(lambda i: ops.correlation_lookup(a, b, coords + i / 4, 1, 2), a, b)

    assert_all_close(tf.function(run, autograph=False)(a, b), run(a, b))


def test_a_saved_function_keeps_its_gradient(rng, tmp_path):
    inputs, module = _inputs(rng, tf.float32), tf.Module()
    module.run = tf.function(
        lambda *xs: _iterations(*xs), [tf.TensorSpec.from_tensor(x) for x in inputs], autograph=False
    )
    tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert_all_close(value_and_gradients(loaded.run, inputs), value_and_gradients(_iterations, inputs), 1e-4)
