"""Chooses between the native ops and stock TensorFlow ones."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import warnings
from collections.abc import Iterator
from typing import Generic, TypeVar

import tensorflow as tf
from tensorflow.python.ops.control_flow_ops import get_enclosing_xla_context

from tf_warp_ops._core import gpus, library

B = TypeVar("B")

_portable_requested = contextvars.ContextVar("portable", default=False)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Makes every function and layer called in this thread use stock TensorFlow ops.

    Values and gradients are the same, only slower. A model traced this way loads without this
    package, and converts to TFLite and ONNX. Traces are cached, and saving traces again, so create
    the `tf.function` and save or convert it inside the block.

    >>> with tf_warp_ops.portable():
    ...     tf_warp_ops.pad([1, 2, 3], 1, "edge").numpy().tolist()
    [1, 1, 2, 3, 3]
    """
    token = _portable_requested.set(True)
    try:
        yield
    finally:
        _portable_requested.reset(token)


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=1)


@functools.cache
def has_unserved_gpu() -> bool:
    """The first call asks, and not the import, after which a program may still choose its GPUs."""
    if message := gpus.unserved():
        _warn_once(message)
    return message is not None


def is_traced_for_xla() -> bool:
    return not tf.executing_eagerly() and get_enclosing_xla_context() is not None


def _lacks_xla_kernels() -> bool:
    """Whether a function is being traced for XLA, on a version or a device that the build cannot serve there."""
    if not is_traced_for_xla():
        return False
    on_tpu = type(get_enclosing_xla_context()).__name__ == "TPUReplicateContext"
    problem = "It has no kernels for a TPU." if on_tpu else library.xla_problem
    if problem:
        _warn_once(f"tf_warp_ops runs on slower stock ops under XLA. {problem}")
    return bool(problem) or has_unserved_gpu()


def is_portable() -> bool:
    """Whether calls made now use stock ops."""
    if library.ops is None or _portable_requested.get():
        return True
    # TensorFlow would place an op on a GPU that its kernel cannot run on. An op with no GPU kernel goes to the CPU.
    return (has_unserved_gpu() and library.build_info()["cuda"]) or _lacks_xla_kernels()


class Backends(Generic[B]):
    """A family's two implementations of its protocol `B`. Calling it gives the one to use now."""

    def __init__(self, native: B, portable: B) -> None:
        self._native, self._portable = native, portable

    def __call__(self) -> B:
        return self._portable if is_portable() else self._native
