"""The decorator of every public function on tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import tensorflow as tf

from tf_warp_ops._core import private, registry, stock_gradients, symbolic
from tf_warp_ops._core.capabilities import purpose

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Registers a public function, which must take `name`. It gets a name scope, and takes symbolic Keras tensors."""
    position = function.__code__.co_varnames.index("name")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if symbolic.holds_symbolic(args) or (kwargs and symbolic.holds_symbolic(kwargs.values())):
            return symbolic.add_to_model(call, args, kwargs)
        if tf.executing_eagerly():
            return function(*args, **kwargs)
        stock_gradients.register_under_xla()
        name = args[position] if len(args) > position else kwargs.get("name")
        # `export` finds a call that a format cannot hold by the name of its function.
        with tf.name_scope(str(name) if name and purpose() in (None, "portable") else function.__name__):
            return function(*args, **kwargs)

    # Nothing here branches on a tensor, so AutoGraph need not spend seconds rewriting it.
    # Both are hidden, because `tf.function` unwraps a function that it gets as an argument.
    private.hide_from_autograph(call)
    private.hide_from_autograph(function)
    registry.FUNCTIONS[registry.full_name(function)] = call
    return call
