"""The decorator of every public function on tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import tensorflow as tf

P = ParamSpec("P")
R = TypeVar("R")


class SymbolicTensorError(TypeError):
    """Raised by the argument checks on meeting a symbolic Keras tensor."""


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a public function, which must take `name`, and gives it a name scope."""
    position = function.__code__.co_varnames.index("name")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            if tf.executing_eagerly():
                return function(*args, **kwargs)
            name = args[position] if len(args) > position else kwargs.get("name")
            with tf.name_scope(str(name or function.__name__)):
                return function(*args, **kwargs)
        except SymbolicTensorError as error:
            raise TypeError(
                f"{function.__name__} got a symbolic Keras tensor as {error}; "
                "call it inside a layer, or use one of tf_warp_ops.layers."
            ) from None

    # Nothing here branches on a tensor, so AutoGraph need not spend seconds rewriting it.
    call.autograph_info__ = None  # type: ignore[attr-defined]
    return call
