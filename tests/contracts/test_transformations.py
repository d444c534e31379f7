"""Every function under each of TensorFlow's transformations."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.autograph.impl import api as autograph

import tf_warp_ops as ops
from tests.calls import CALLS, every_call, make_call
from tests.rows import BATCH
from tests.support import (
    assert_all_close,
    assert_close,
    central_difference,
    check_gradients,
    noise,
    op_types,
    value_and_gradients,
    wide,
    with_unknown_sizes,
)


def traced_ops(function, *inputs):
    return op_types(tf.function(function).get_concrete_function(*inputs).graph.as_graph_def())


@every_call
def test_gradients_to_third_order(rng, name):
    check_gradients(rng, *make_call(name, np.float64), order=3)


@every_call
def test_portable_path_matches_to_second_order(rng, name):
    function, inputs = make_call(name, np.float64)
    expected = value_and_gradients(function, inputs)
    with ops.portable():
        assert_all_close(value_and_gradients(function, inputs), expected)
        check_gradients(rng, function, inputs)


@every_call
def test_unknown_dimensions(name, backend):
    function, inputs = make_call(name)
    traced = with_unknown_sizes(function, inputs)
    assert_all_close(value_and_gradients(traced, inputs), value_and_gradients(function, inputs))


@every_call
def test_a_trace_has_static_shapes_and_the_ops_of_its_backend(name, backend):
    function, inputs = make_call(name)
    specs = [tf.TensorSpec([None, *x.shape[1:]] if x.shape[:1] == [BATCH] else x.shape) for x in inputs]
    traced = tf.function(function).get_concrete_function(*specs)
    assert traced.structured_outputs.shape[1:] == function(*inputs).shape[1:]
    has_raw_ops = any(op.startswith("WarpOps") for op in op_types(traced.graph.as_graph_def()))
    assert has_raw_ops == (backend == "native" and CALLS[name].native)


@every_call
def test_xla_runs_the_native_kernels(name):
    function, inputs = make_call(name)
    step = tf.function(lambda *xs: value_and_gradients(function, xs), jit_compile=True)
    assert_all_close(step(*inputs), value_and_gradients(function, inputs))
    hlo = step.experimental_get_compiler_ir(*inputs)("hlo")
    assert ('custom_call_target="tf_warp_ops"' in hlo) == CALLS[name].native


@every_call
def test_xla_with_unknown_dimensions_and_an_outer_tape(name):
    function, inputs = make_call(name)
    compiled = with_unknown_sizes(function, inputs, jit_compile=True)
    assert_all_close(value_and_gradients(compiled, inputs), value_and_gradients(function, inputs))


def test_xla_explains_data_dependent_shapes():
    function = tf.function(lambda x: ops.pad(tf.boolean_mask(x, x > 0), 1), jit_compile=True)
    with pytest.raises(tf.errors.OpError, match="depends on data"):
        function(tf.constant([1.0, -1.0]))


@every_call
def test_vectorized_map_has_no_loop(name):
    function, inputs = make_call(name)
    others = make_call(name, seed=2)[1]
    for mapped in (range(len(inputs)), [len(inputs) - 1]):

        def step(varying, mapped=mapped):
            return value_and_gradients(function, [varying[i] if i in mapped else x for i, x in enumerate(inputs)])

        stacked = [tf.stack(pair) for pair in zip(inputs, others, strict=True)]
        actual = tf.vectorized_map(step, stacked, fallback_to_while_loop=False)
        assert_all_close(actual, [tf.stack(pair) for pair in zip(step(inputs), step(others), strict=True)])


@every_call
def test_jacobian_and_forward_mode(rng, name):
    function, inputs = make_call(name, np.float64)
    tangents = [noise(rng, x.shape, tf.float64) for x in inputs]
    with tf.autodiff.ForwardAccumulator(inputs, tangents) as accumulator:
        output = function(*inputs)
    assert_close(accumulator.jvp(output), central_difference(function, inputs, tangents), 1e-6)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        some = tf.reshape(function(*inputs), [-1])[::17]
    total = sum(np.tensordot(wide(j), t, t.ndim) for j, t in zip(tape.jacobian(some, inputs), tangents, strict=True))
    assert_close(total, tf.reshape(accumulator.jvp(output), [-1])[::17])


@every_call
def test_while_loop_and_recompute_grad(name):
    function, inputs = make_call(name)

    @tf.function
    def looped(*xs):
        body = lambda i, total: (i + 1, total + tf.recompute_grad(function)(*xs) / 2)  # noqa: E731
        return tf.while_loop(lambda i, _: i < 2, body, (0, tf.zeros_like(function(*xs))))[1]

    assert_all_close(value_and_gradients(looped, inputs), value_and_gradients(function, inputs))


def test_unwanted_gradients_are_not_built():
    def gradient(images, flow, source):
        with tf.GradientTape() as tape:
            tape.watch([images, flow][source])
            output = ops.warp(images, flow)
        return tape.gradient(output, [images, flow][source])

    inputs = make_call("warp")[1]
    for source, present, absent in [(0, "WarpOpsSplat", "WarpOpsCoordGrad"), (1, "WarpOpsCoordGrad", "WarpOpsSplat")]:
        assert traced_ops(gradient, *inputs, source) & {present, absent, "WarpOpsSampleGrad"} == {present}


@pytest.mark.parametrize("kept", [1, 2])
def test_a_graph_may_drop_either_gradient(kept):
    function, inputs = make_call("warp")
    traced = tf.function(lambda *xs: value_and_gradients(function, xs)[kept])
    assert_close(traced(*inputs), value_and_gradients(function, inputs)[kept])


def test_unknown_rank_is_inferred_from_the_other_arguments():
    images, coords = make_call("sample")[1]
    traced = tf.function(ops.sample).get_concrete_function(tf.TensorSpec(None), tf.TensorSpec([None, None, 2]))
    assert_close(traced(images, coords), ops.sample(images, coords))


def test_autograph_leaves_a_function_alone_even_when_it_is_an_argument(monkeypatch):
    converted, convert = [], autograph._convert_actual
    monkeypatch.setattr(autograph, "_convert_actual", lambda f, *more: converted.append(f) or convert(f, *more))
    x = tf.ones([2])
    padded = tf.function(lambda function, x: function(x, 1) + ops.pad(x, 1))(ops.pad, x)
    assert_close(padded, [0, 2, 2, 0])
    assert {function.__module__ for function in converted} == {__name__}


def test_name_scopes_the_ops():
    graph = tf.function(lambda x: ops.pad(x, 1, name="border")).get_concrete_function(tf.TensorSpec([2])).graph
    assert "border/WarpOpsPad" in [op.name for op in graph.get_operations()]
