"""What can run here, and so whether a call takes the native ops or stock TensorFlow ones."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import traceback
import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import tensorflow as tf

from tf_warp_ops._core import gpus, library
from tf_warp_ops._core.private import device_scope, get_enclosing_xla_context, set_saveable

Purpose: TypeAlias = Literal["portable", "saved_model", "stored_graph", "onnx", "tflite"]
"""Why calls use stock ops: the user asked, or `export` is tracing for a format, or for a graph that it rewrites."""

_ONNX_EXPORTERS = ("tf2onnx.convert", "keras.src.export.onnx")

_purpose = contextvars.ContextVar[Purpose | None]("purpose", default=None)
purpose = _purpose.get


@contextlib.contextmanager
def stock_ops_for(reason: Purpose) -> Iterator[None]:
    token = _purpose.set(reason)
    try:
        yield
    finally:
        _purpose.reset(token)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Makes every function and layer called in this thread use stock TensorFlow ops.

    Values and gradients are the same, only slower. To ship a model, call `export`, which needs no such block.

    >>> with tf_warp_ops.portable():
    ...     tf_warp_ops.pad([1, 2, 3], 1, "edge").numpy().tolist()
    [1, 1, 2, 3, 3]
    """
    with stock_ops_for(purpose() or "portable"):
        yield


class Capabilities(NamedTuple):
    native: bool  # Whether the raw ops run wherever TensorFlow places them.
    xla: bool  # Whether XLA compiles them for every visible device.
    gpu: bool  # Whether TensorFlow sees a GPU, where it then places most ops.
    tensor_cores: bool = False  # Whether the kernels use those on every visible GPU.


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
    return Capabilities(
        native, xla=not unserved and not library.xla_problem, gpu=has_gpu, tensor_cores=gpus.have_tensor_cores()
    )


def is_bound_for_gpu() -> bool:
    """Whether TensorFlow will place an op that is made now on a GPU."""
    return capabilities().gpu and "CPU" not in device_scope()


def is_traced_for_xla() -> bool:
    return not tf.executing_eagerly() and get_enclosing_xla_context() is not None


def _is_traced_for_tf2onnx() -> bool:
    """As under Keras's `model.export(format="onnx")`. It would copy our ops into a file that nothing can load."""
    return any(frame.f_globals.get("__name__") in _ONNX_EXPORTERS for frame, _ in traceback.walk_stack(None))


def is_portable() -> bool:
    """Whether calls made now use stock ops."""
    if purpose() or not (can := capabilities()).native:
        return True
    if tf.executing_eagerly():
        return False
    if _is_traced_for_tf2onnx():
        return True
    if not is_traced_for_xla():
        return False
    on_tpu = type(get_enclosing_xla_context()).__name__ == "TPUReplicateContext"
    if problem := "It has no kernels for a TPU." if on_tpu else library.xla_problem:
        _warn_once(f"tf_warp_ops runs on slower stock ops under XLA. {problem}")
    return on_tpu or not can.xla


def may_be_converted() -> bool:
    """Whether what is being traced may meet TFLite's converter or tf2onnx, and so must keep to their rules."""
    if tf.executing_eagerly():
        return False
    return purpose() in ("onnx", "tflite") or (is_portable() and not is_traced_for_xla())


def may_be_quantised() -> bool:
    return may_be_converted() and purpose() != "onnx"


def is_left_to_converters() -> bool:
    """Whether the user may convert this trace without `export`, which shields geometry and selections itself."""
    return may_be_converted() and purpose() not in ("onnx", "tflite")


class _SaveableUnlessPortable:
    def __bool__(self) -> bool:
        return purpose() != "portable"


def note_native_trace() -> None:
    """Makes saving the current trace inside `portable()` an error, since it would keep our ops without a word."""
    reason = (
        "It was traced with the native ops of tf_warp_ops before portable() was entered, and traces are cached. "
        "Use tf_warp_ops.export(model, path), which does not depend on what was traced before."
    )
    set_saveable(_SaveableUnlessPortable(), reason)
