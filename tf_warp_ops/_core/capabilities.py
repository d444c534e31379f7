"""What can run here, and so whether a call takes the native ops or stock TensorFlow ones."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from tf_warp_ops._core import gpus, library
from tf_warp_ops._core.private import device_scope, get_enclosing_xla_context

_portable_requested = contextvars.ContextVar("portable", default=False)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Makes every function and layer called in this thread use stock TensorFlow ops.

    Values and gradients are the same, only slower. To ship a model, call `export`, which needs no such block.

    >>> with tf_warp_ops.portable():
    ...     tf_warp_ops.pad([1, 2, 3], 1, "edge").numpy().tolist()
    [1, 1, 2, 3, 3]
    """
    token = _portable_requested.set(True)
    try:
        yield
    finally:
        _portable_requested.reset(token)


class Capabilities(NamedTuple):
    native: bool  # Whether the raw ops run wherever TensorFlow places them.
    xla: bool  # Whether XLA compiles them for every visible device.
    gpu: bool  # Whether TensorFlow sees a GPU, where it then places most ops.


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=1)


@functools.cache
def capabilities() -> Capabilities:
    """The first call asks, and not the import, after which a program may still choose its GPUs."""
    has_gpu = bool(tf.config.get_visible_devices("GPU"))
    if library.ops is None:
        return Capabilities(native=False, xla=False, gpu=has_gpu)
    if unserved := gpus.unserved():
        _warn_once(unserved)
    # TensorFlow would place an op on a GPU that its kernel cannot run on. An op with no GPU kernel goes to the CPU.
    native = not (unserved and library.build_info()["cuda"])
    return Capabilities(native, xla=not unserved and not library.xla_problem, gpu=has_gpu)


def is_bound_for_gpu() -> bool:
    """Whether TensorFlow will place an op that is made now on a GPU."""
    return capabilities().gpu and "CPU" not in device_scope()


def is_traced_for_xla() -> bool:
    return not tf.executing_eagerly() and get_enclosing_xla_context() is not None


def is_portable() -> bool:
    """Whether calls made now use stock ops."""
    if _portable_requested.get() or not (can := capabilities()).native:
        return True
    if not is_traced_for_xla():
        return False
    on_tpu = type(get_enclosing_xla_context()).__name__ == "TPUReplicateContext"
    if problem := "It has no kernels for a TPU." if on_tpu else library.xla_problem:
        _warn_once(f"tf_warp_ops runs on slower stock ops under XLA. {problem}")
    return on_tpu or not can.xla
