"""The decorator of every public function on tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import tensorflow as tf

from tf_warp_ops._core import symbolic

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a public function, which must take `name`. It gets a name scope, and takes symbolic Keras tensors.

    Converting a symbolic tensor fails, so they are looked for only after an error, and other calls pay nothing.
    """
    position = function.__code__.co_varnames.index("name")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            if tf.executing_eagerly():
                return function(*args, **kwargs)
            name = args[position] if len(args) > position else kwargs.get("name")
            with tf.name_scope(str(name or function.__name__)):
                return function(*args, **kwargs)
        except Exception as error:
            if not symbolic.holds_symbolic([*args, *kwargs.values()]):
                _mention_batch_axis(error, function, args, kwargs)
                raise
        return symbolic.add_to_model(call, args, kwargs)

    # Nothing here branches on a tensor, so AutoGraph need not spend seconds rewriting it.
    # Both are marked, because `tf.function` unwraps a function that it gets as an argument.
    call.autograph_info__ = function.autograph_info__ = None  # type: ignore[attr-defined]
    return call


def _mention_batch_axis(error: Exception, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """An error about shapes, after an image of rank 3, most likely means that one image was given without a batch."""
    first, message = function.__code__.co_varnames[0], str(error)
    if type(error) is not ValueError or first not in ("images", "flow", "first", "velocity"):
        return
    shape: Any = getattr(args[0] if args else kwargs.get(first), "shape", None)
    about_shapes = ("shape" in message or "size" in message) and "batch axis" not in message
    about_shapes &= not message.startswith("fill_value")  # Its shape depends on the channels alone.
    if about_shapes and tf.TensorShape(shape).rank == 3 and ".addons" not in function.__module__:
        advice = f"{first} has rank 3, which is a batch of 1-D signals; one image needs a batch axis: {first}[None]."
        error.args = (f"{message} {advice}",)
