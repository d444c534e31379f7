"""Derivatives that TensorFlow takes by paths of its own: forward mode in graphs, and higher orders under XLA.

Each test would be slow on every row of the table of calls, so it takes a call for each way in which it could fail.
"""

import functools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice
from tensorflow.python.eager import forwardprop

import tf_warp_ops as ops
from tests.calls import make_call
from tests.support import (
    assert_all_close,
    assert_close,
    central_difference,
    noise,
    value_and_gradients,
    with_unknown_sizes,
)
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops.addons._saved_models import ops as raw


def _jvp(function, tangents, *inputs):
    with tf.autodiff.ForwardAccumulator(list(inputs), tangents) as accumulator:
        output = function(*inputs)
    return accumulator.jvp(output)


def _check_jvp(rng, function, inputs, jvp=_jvp):
    tangents = [noise(rng, x.shape, tf.float64) for x in inputs]
    assert_close(jvp(function, tangents, *inputs), central_difference(function, inputs, tangents), 1e-6)


@pytest.mark.parametrize("name", ["grid_sample", "warp"])
def test_forward_mode_inside_a_graph(rng, name):
    def jvp(function, tangents, *inputs):
        return with_unknown_sizes(lambda *xs: _jvp(function, tangents, *xs), inputs, autograph=False)(*inputs)

    _check_jvp(rng, *make_call(name, np.float64), jvp)


def test_forward_mode_keeps_the_checks_of_shapes():
    x = tf.ones([1, 3])
    traced = with_unknown_sizes(
        lambda x: _jvp(lambda x: tf.sin(ensure_shape(x, [None, 2])), [x], x), [x], autograph=False
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"must have shape \[None, 2\]"):
        traced(x)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [(ops.convex_upsample, [(1, 2, 3, 2), (1, 2, 3, 36)]), (raw.addons_resampler, [(1, 3, 4, 2), (1, 5, 2)])],
    ids=["convex_upsample", "addons_resampler"],
)
def test_forward_mode_around_a_graph_whose_gradients_open_tapes(rng, function, shapes):
    def jvp(function, tangents, *inputs):
        return _jvp(with_unknown_sizes(lambda *xs: function(*xs), inputs, autograph=False), tangents, *inputs)

    _check_jvp(rng, function, [noise(rng, shape, tf.float64) for shape in shapes], jvp)


def test_forward_mode_after_many_shapes(rng, monkeypatch):
    """After some dozens of shapes, TensorFlow traces each op's derivative for what they have in common."""
    monkeypatch.setattr(forwardprop, "_TRACE_COUNT_LIMIT", 0)

    def function(images, matrix, fill):
        return ops.transform(images, matrix, fill_value=fill)

    for size, fill in [((5,), ()), ((4, 3), ()), ((4, 3), (2,)), ((3, 5), ())]:
        shapes = [(1, *size, 2), (1, len(size), len(size) + 1), fill]
        _check_jvp(rng, function, [noise(rng, shape, tf.float64) for shape in shapes])


@pytest.mark.parametrize(("name", "order"), [("tfa_gaussian_filter2d", 2), ("pad_constant", 3)])
def test_xla_differentiates_slices_and_concatenations_again(name, order):
    function, inputs = make_call(name, np.float64)

    def derivative(order, *xs):
        if order == 0:
            return function(*xs)
        return value_and_gradients(lambda x: tf.sin(derivative(order - 1, x, *xs[1:])), xs[:1])[1]

    with ops.portable():
        actual = tf.function(functools.partial(derivative, order), jit_compile=True, autograph=False)(*inputs)
    assert_close(actual, derivative(order, *inputs))


@pytest.mark.parametrize(("begin", "moved"), [(1, 1), (9, 3), (-2, 0)])
def test_the_gradient_of_updating_a_slice(begin, moved):
    @tf.function(jit_compile=True, autograph=False)
    def step(*inputs):
        ops.pad(inputs[0], 1)  # Any call of ours under XLA registers that gradient.
        return value_and_gradients(lambda x, y: xla_dynamic_update_slice(x, y, [begin]), inputs, tf.range(1.0, 6))

    covered, upstream = np.isin(range(5), [moved, moved + 1]), np.arange(1, 6)
    assert_all_close(step(tf.zeros(5), tf.ones(2)), [covered, upstream * ~covered, upstream[covered]])
