"""Reads and writes flow and disparity as Middlebury's `.flo`, `.pfm` and `.png`.

The format follows the extension, in any letter case. Each data set scales its PNGs in its own way, and the file does
not say how, so a PNG needs an `encoding`. A path is a string, a `Path` or a string tensor, on any of TensorFlow's file
systems. Each function also works inside `tf.data` and `tf.function`, where it calls back into Python.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.io import _formats, _png
from tf_warp_ops.io._formats import KINDS, Array, FormatError

__all__ = ["read_disparity", "read_flow", "write_disparity", "write_flow"]

PathLike: TypeAlias = "str | bytes | os.PathLike[str] | tf.Tensor"
Encoding: TypeAlias = "str | float | tf.Tensor | None"

_EXTENSIONS = {1: [".pfm", ".png"], 2: [".flo", ".pfm", ".png"]}


def _extension(path: str, channels: int) -> str:
    if (extension := path[-4:].lower()) not in _EXTENSIONS[channels]:
        raise FormatError(f"the extension of a {KINDS[channels]} file must be one of {_EXTENSIONS[channels]}")
    return extension


def _decode(path: str, encoding: Any, channels: int) -> tuple[Array, Array]:
    extension = _extension(path, channels)
    data = tf.io.read_file(os.fsencode(path)).numpy()
    if extension == ".png":
        return _png.decode(data, _png.code_of(encoding, channels))
    return _formats.decode_flo(data) if extension == ".flo" else _formats.decode_pfm(data, channels)


def _encode(path: str, encoding: Any, values: Array, valid: Array) -> bytes:
    extension = _extension(path, values.shape[2])
    if extension == ".png":
        return _png.encode(values, valid, _png.code_of(encoding, values.shape[2]))
    return _formats.encode_flo(values, valid) if extension == ".flo" else _formats.encode_pfm(values, valid)


def _on_host(
    function: Callable[..., Any], path: PathLike, arguments: Sequence[Any], results: Sequence[tf.DType], name: str
) -> Any:
    """Calls `function(path, *arguments)` now, or when the graph runs, with the value of each that is a tensor."""

    def call(path: Any, *tensors: tf.Tensor) -> Any:
        if path.shape.rank:
            raise ValueError(f"path must be one string, got shape {path.shape}; map over the paths before batching.")
        values = (x.numpy() for x in tensors)
        return function(os.fsdecode(path.numpy()), *(next(values) if tf.is_tensor(x) else x for x in arguments))

    with tf.device("/CPU:0"):
        text = tf.constant(os.fsencode(path)) if isinstance(path, str | bytes | os.PathLike) else path
        if not tf.is_tensor(text) or text.dtype != tf.string:
            raise TypeError(f"path must be a string, a Path or a string tensor, got {path!r}.")
        tensors = [text, *filter(tf.is_tensor, arguments)]
        if tf.executing_eagerly():
            return call(*tensors)
        return tf.py_function(tf.autograph.experimental.do_not_convert(call), tensors, results, name)


def _read(path: PathLike, encoding: Encoding, channels: int, name: str) -> tuple[tf.Tensor, tf.Tensor]:
    def read(path: str, encoding: Any) -> tuple[tf.Tensor, tf.Tensor]:
        try:
            values, valid = _decode(path, encoding, channels)
        except FormatError as error:
            raise ValueError(f"Cannot read {path}: {error}.") from None
        return tf.constant(np.where(valid[..., None], values, 0).astype(np.float32)), tf.constant(valid)

    values, valid = _on_host(read, path, [encoding], [tf.float32, tf.bool], name)
    values.set_shape([None, None, channels])
    valid.set_shape([None, None])
    return values, valid


def _write(
    path: PathLike, values: TensorLike, valid: TensorLike | None, encoding: Encoding, channels: int, name: str
) -> None:
    kind = KINDS[channels]

    def write(path: str, values: Any, valid: Any, encoding: Any) -> None:
        try:
            given = np.shape(values)
            values = np.asarray(values, np.float64)[..., None] if len(given) == 2 else np.asarray(values, np.float64)
            if values.ndim != 3 or values.shape[2] != channels or not values.size:
                raise FormatError(f"{kind} must be one image, [H, W, {channels}], and has shape {list(given)}")
            if valid is None:
                valid = np.isfinite(values).all(-1)
            elif np.shape(valid) not in (values.shape[:2], (*values.shape[:2], 1)):
                raise FormatError(f"valid must have shape {list(given[:2])}, and has {list(np.shape(valid))}")
            data = _encode(path, encoding, values, valid.reshape(values.shape[:2]) != 0)
        except FormatError as error:
            raise ValueError(f"Cannot write {path}: {error}.") from None
        tf.io.write_file(os.fsencode(path), data)

    mask = None if valid is None else args.real("valid", valid)
    _on_host(write, path, [args.real(kind, values), mask, encoding], [], name)


def read_flow(path: PathLike, encoding: Encoding = None, *, name: str | None = None) -> tuple[tf.Tensor, tf.Tensor]:
    """Reads a `.flo`, a `.pfm` of three channels, or a `.png`.

    Args:
      path: Of the file.
      encoding: Which data set's scale a PNG has: `"kitti"`, which is also HD1K's, `"dsec"` or `"vkitti"`. A PNG needs
        it, and other formats ignore it.
      name: A name for the operation.

    Returns:
      The flow, float32 `[H, W, 2]` as `(x, y)` and 0 where it is unknown; and where it is known, boolean `[H, W]`.

    Raises:
      ValueError: If the file is damaged or holds something else. In a graph this is `InvalidArgumentError`.
      tf.errors.NotFoundError: If there is no such file.

    >>> tf_warp_ops.io.write_flow("flow.flo", [[[1.5, -2.0], [np.nan, 0.0]]])
    >>> [x.numpy().tolist() for x in tf_warp_ops.io.read_flow("flow.flo")]
    [[[[1.5, -2.0], [0.0, 0.0]]], [[True, False]]]
    """
    return _read(path, encoding, 2, name or "read_flow")


def read_disparity(
    path: PathLike, encoding: Encoding = None, *, name: str | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Reads a `.pfm` of one channel, or a `.png`. It raises what `read_flow` does.

    Args:
      path: Of the file.
      encoding: Which data set's scale a PNG has: `"kitti"`, `"dsec"`, `"cityscapes"` or `"sintel"`; or the number of
        grey levels to a pixel of disparity, such as CREStereo's 32. A PNG needs it, and a `.pfm` ignores it.
      name: A name for the operation.

    Returns:
      The disparity, float32 `[H, W, 1]` and 0 where it is unknown; and where it is known, boolean `[H, W]`.

    >>> tf_warp_ops.io.write_disparity("disparity.pfm", [[4.25, np.inf]])
    >>> [x.numpy().tolist() for x in tf_warp_ops.io.read_disparity("disparity.pfm")]
    [[[[4.25], [0.0]]], [[True, False]]]
    """
    return _read(path, encoding, 1, name or "read_disparity")


def write_flow(
    path: PathLike,
    flow: TensorLike,
    valid: TensorLike | None = None,
    encoding: Encoding = None,
    *,
    name: str | None = None,
) -> None:
    """Writes a `.flo`, a `.pfm`, or a `.png`, which rounds to the step of its encoding.

    Args:
      path: Of the file. Its folder is made if need be.
      flow: `[H, W, 2]`, as `(x, y)`.
      valid: `[H, W]`: where the flow is known. By default that is wherever it is finite.
      encoding: As in `read_flow`.
      name: A name for the operation.

    Raises:
      ValueError: If the format cannot hold a known value. A file that is there stays as it was.

    >>> tf_warp_ops.io.write_flow("flow.png", [[[0.51, 3.0]]], encoding="kitti")
    >>> tf_warp_ops.io.read_flow("flow.png", "kitti")[0].numpy().tolist()
    [[[0.515625, 3.0]]]
    """
    _write(path, flow, valid, encoding, 2, name or "write_flow")


def write_disparity(
    path: PathLike,
    disparity: TensorLike,
    valid: TensorLike | None = None,
    encoding: Encoding = None,
    *,
    name: str | None = None,
) -> None:
    """Writes a `.pfm`, or a `.png`, which rounds to the step of its encoding and holds no negative disparity.

    `disparity` is `[H, W, 1]` or `[H, W]`, `encoding` is as in `read_disparity`, and the rest is as in `write_flow`.

    >>> tf_warp_ops.io.write_disparity("disparity.png", [[7.5, 9.0]], valid=[[True, False]], encoding=32)
    >>> tf_warp_ops.io.read_disparity("disparity.png", 32)[0].numpy().tolist()
    [[[7.5], [0.0]]]
    """
    _write(path, disparity, valid, encoding, 1, name or "write_disparity")
