"""Reads and writes flow and disparity as Middlebury's `.flo`, `.pfm` and KITTI's 16-bit `.png`.

The format follows the extension, in any letter case. A path is a string, a `Path` or a string tensor, on any of
TensorFlow's file systems. Each function also works inside `tf.data` and `tf.function`, where it calls back into Python.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.io._formats import FormatError, format_of

__all__ = ["read_disparity", "read_flow", "write_disparity", "write_flow"]

PathLike: TypeAlias = "str | bytes | os.PathLike[str] | tf.Tensor"


def _on_host(
    function: Callable[..., Any], path: PathLike, tensors: Sequence[tf.Tensor], results: Sequence[tf.DType], name: str
) -> Any:
    """Calls `function(path, *arrays)` now, or when the graph runs."""

    def call(path: Any, *tensors: tf.Tensor) -> Any:
        if path.shape.rank:
            raise ValueError(f"path must be one string, got shape {path.shape}; map over the paths before batching.")
        return function(os.fsdecode(path.numpy()), *(x.numpy() for x in tensors))

    with tf.device("/CPU:0"):
        text = tf.constant(os.fsencode(path)) if isinstance(path, str | bytes | os.PathLike) else path
        if not tf.is_tensor(text) or text.dtype != tf.string:
            raise TypeError(f"path must be a string, a Path or a string tensor, got {path!r}.")
        if tf.executing_eagerly():
            return call(text, *tensors)
        return tf.py_function(tf.autograph.experimental.do_not_convert(call), [text, *tensors], results, name)


def _read(path: PathLike, channels: int, name: str) -> tuple[tf.Tensor, tf.Tensor]:
    def read(path: str) -> tuple[tf.Tensor, tf.Tensor]:
        try:
            decode = format_of(path, channels).decode
            values, valid = decode(tf.io.read_file(os.fsencode(path)).numpy(), channels)
        except FormatError as error:
            raise ValueError(f"Cannot read {path}: {error}.") from None
        return tf.constant(np.where(valid[..., None], values, 0), tf.float32), tf.constant(valid)

    values, valid = _on_host(read, path, [], [tf.float32, tf.bool], name)
    values.set_shape([None, None, channels])
    valid.set_shape([None, None])
    return values, valid


def _write(path: PathLike, kind: str, values: TensorLike, valid: TensorLike | None, name: str) -> None:
    channels = 2 if kind == "flow" else 1

    def write(path: str, values: Any, valid: Any = None) -> None:
        try:
            encode, given = format_of(path, channels).encode, np.shape(values)
            values = np.asarray(values, np.float64)[..., None] if len(given) == 2 else np.asarray(values, np.float64)
            if values.ndim != 3 or values.shape[2] != channels or not values.size:
                raise FormatError(f"{kind} must be one image, [H, W, {channels}], and has shape {list(given)}")
            if valid is None:
                valid = np.isfinite(values).all(-1)
            elif np.shape(valid) not in (values.shape[:2], (*values.shape[:2], 1)):
                raise FormatError(f"valid must have shape {list(given[:2])}, and has {list(np.shape(valid))}")
            data = encode(values, valid.reshape(values.shape[:2]) != 0)
        except FormatError as error:
            raise ValueError(f"Cannot write {path}: {error}.") from None
        tf.io.write_file(os.fsencode(path), data)

    tensors = [args.real(kind, values), *([] if valid is None else [args.real("valid", valid)])]
    _on_host(write, path, tensors, [], name)


def read_flow(path: PathLike, *, name: str | None = None) -> tuple[tf.Tensor, tf.Tensor]:
    """Reads a `.flo`, a `.pfm` of three channels, or KITTI's `.png`.

    Returns:
      The flow, float32 `[H, W, 2]` as `(x, y)` and 0 where it is unknown; and where it is known, boolean `[H, W]`.

    Raises:
      ValueError: If the file is damaged or holds something else. In a graph this is `InvalidArgumentError`.
      tf.errors.NotFoundError: If there is no such file.

    >>> tf_warp_ops.io.write_flow("flow.flo", [[[1.5, -2.0], [np.nan, 0.0]]])
    >>> [x.numpy().tolist() for x in tf_warp_ops.io.read_flow("flow.flo")]
    [[[[1.5, -2.0], [0.0, 0.0]]], [[True, False]]]
    """
    return _read(path, 2, name or "read_flow")


def read_disparity(path: PathLike, *, name: str | None = None) -> tuple[tf.Tensor, tf.Tensor]:
    """Reads a `.pfm` of one channel, or KITTI's `.png`. It raises what `read_flow` does.

    Returns:
      The disparity, float32 `[H, W, 1]` and 0 where it is unknown; and where it is known, boolean `[H, W]`.

    >>> tf_warp_ops.io.write_disparity("disparity.pfm", [[4.25, np.inf]])
    >>> [x.numpy().tolist() for x in tf_warp_ops.io.read_disparity("disparity.pfm")]
    [[[[4.25], [0.0]]], [[True, False]]]
    """
    return _read(path, 1, name or "read_disparity")


def write_flow(path: PathLike, flow: TensorLike, valid: TensorLike | None = None, *, name: str | None = None) -> None:
    """Writes a `.flo`, a `.pfm`, or KITTI's `.png`, which rounds to 1/64 of a pixel.

    Args:
      path: Of the file. Its folder is made if need be.
      flow: `[H, W, 2]`, as `(x, y)`.
      valid: `[H, W]`: where the flow is known. By default that is wherever it is finite.
      name: A name for the operation.

    Raises:
      ValueError: If the format cannot hold a known value. A file that is there stays as it was.

    >>> tf_warp_ops.io.write_flow("flow.png", [[[0.51, 3.0]]])
    >>> tf_warp_ops.io.read_flow("flow.png")[0].numpy().tolist()
    [[[0.515625, 3.0]]]
    """
    _write(path, "flow", flow, valid, name or "write_flow")


def write_disparity(
    path: PathLike, disparity: TensorLike, valid: TensorLike | None = None, *, name: str | None = None
) -> None:
    """Writes a `.pfm`, or KITTI's `.png`, which rounds to 1/256 of a pixel and holds only positive disparities.

    `disparity` is `[H, W, 1]` or `[H, W]`, and the rest is as in `write_flow`.

    >>> tf_warp_ops.io.write_disparity("disparity.png", [[7.5, 9.0]], valid=[[True, False]])
    >>> tf_warp_ops.io.read_disparity("disparity.png")[0].numpy().tolist()
    [[[7.5], [0.0]]]
    """
    _write(path, "disparity", disparity, valid, name or "write_disparity")
