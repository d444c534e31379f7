"""Nothing keeps a trace, or a model, alive once the program has dropped it."""

import gc
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, make_call
from tests.support import assert_all_close, value_and_gradients
from tf_warp_ops._core import pieces


def _traced_graph(name):
    function, inputs = make_call(name)
    traced = tf.function(lambda *xs: function(*xs), autograph=False)
    return weakref.ref(traced.get_concrete_function(*inputs).graph)


def test_a_dropped_trace_is_freed(backend, monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE_SIZE", 1)  # Large gathers have a gradient of their own.
    monkeypatch.setattr(pieces, "_MAX_PIECES", 2)
    graphs = {name: _traced_graph(name) for name in CALLS}
    gc.collect()
    assert not [name for name, graph in graphs.items() if graph() is not None]


def test_a_trained_model_is_freed():
    def trained_kernel():
        model = tf.keras.Sequential([tf.keras.Input((4, 4, 2)), ops.layers.DeformConv2D(2, 3)])
        model.compile("sgd", "mse")
        model.train_on_batch(np.ones((1, 4, 4, 2)), np.ones((1, 2, 2, 2)))
        return weakref.ref(model.layers[0].kernel.value)

    kernel = trained_kernel()
    for _ in range(3):  # Freeing a function releases the next.
        gc.collect()
    assert kernel() is None


@pytest.mark.parametrize("name", ["deform_conv2d", "forward_warp"])
def test_a_custom_gradient_lives_as_long_as_any_graph_that_holds_it(name):
    function, inputs = make_call(name)

    @tf.function(autograph=False)
    def branch(*xs):
        return tf.cond(tf.size(xs[0]) > 0, lambda: function(*xs), lambda: -function(*xs))

    branch(*inputs)
    gc.collect()
    assert_all_close(value_and_gradients(branch, inputs), value_and_gradients(function, inputs))
