"""The three file formats, between bytes and arrays.

Values are `[H, W, channels]`, with two channels for flow and one for disparity, and `valid` is `[H, W]`. An error's
message follows the name of the file.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import tensorflow as tf

Array: TypeAlias = npt.NDArray[Any]

_KINDS = {1: "disparity", 2: "flow"}
_FLO_LARGEST = 1e9
_FLO_UNKNOWN = 1e10
_PFM_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_PFM_HEADER = re.compile(rb"P([fF])%b(\d{1,18})%b(\d{1,18})%b(\S{1,64})(?:[ \t]*\r?\n|\s)" % ((_PFM_GAP,) * 3))
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND"
_PNG_CHANNELS = {0: 1, 2: 3, 4: 1, 6: 3}  # By colour type, without alpha.
_MOST_DEFLATION = 1032  # zlib's greatest ratio.


class FormatError(ValueError):
    """Bytes that are not of the format, or values that it cannot hold."""


def _floats(data: bytes, start: int, end: int, shape: tuple[int, int, int], order: str) -> Array:
    height, width, _ = shape
    if min(height, width) < 1:
        raise FormatError(f"its header gives a size of {width} x {height}")
    needed, held = 4 * math.prod(shape), end - start
    if held != needed:
        cause = "it is truncated" if held < needed else "it is too long"
        raise FormatError(f"{cause}: its header's {width} x {height} pixels take {needed} bytes, and {held} follow")
    return np.frombuffer(data, f"{order}f4", needed // 4, start).reshape(shape).astype(np.float32)


def _check_range(values: Array, held: Array, valid: Array, allowed: str) -> None:
    if (refused := valid & ~held.all(-1)).any():
        row, column = np.argwhere(refused)[0]
        raise FormatError(
            f"the format holds {allowed}, and row {row}, column {column} is {values[row, column].tolist()}; "
            "leave such pixels out with `valid`"
        )


def _decode_flo(data: bytes, _channels: int) -> tuple[Array, Array]:
    if len(data) < 12:
        raise FormatError(f"it is truncated: the header takes 12 bytes, and the file has {len(data)}")
    if not (order := {b"PIEH": "<", b"HEIP": ">"}.get(data[:4])):
        raise FormatError(f"a .flo file starts with PIEH, and this one with {data[:4]!r}")
    width, height = struct.unpack_from(f"{order}ii", data, 4)
    flow = _floats(data, 12, len(data), (height, width, 2), order)
    return flow, np.asarray((np.abs(flow) <= _FLO_LARGEST).all(-1))


def _encode_flo(flow: Array, valid: Array) -> bytes:
    _check_range(flow, np.abs(flow) <= _FLO_LARGEST, valid, "magnitudes up to 1e9")
    header = struct.pack("<4sii", b"PIEH", flow.shape[1], flow.shape[0])
    return header + np.where(valid[..., None], flow, _FLO_UNKNOWN).astype("<f4").tobytes()


def _decode_pfm(data: bytes, channels: int) -> tuple[Array, Array]:
    if not (header := _PFM_HEADER.match(data[:4096])):
        raise FormatError(
            f"a .pfm file starts with Pf or PF, a width, a height and a scale, and this one with {data[:24]!r}"
        )
    stored = 3 if header[1] == b"F" else 1
    if (stored == 1) != (channels == 1):
        raise FormatError(
            f"it has {'one channel' if stored == 1 else 'three channels'}, so it is not {_KINDS[channels]}"
        )
    try:
        scale = float(header[4])
    except ValueError:
        scale = math.nan
    if not abs(scale) > 0:
        raise FormatError(f"its scale is {header[4]!r}, which gives no byte order")
    shape, start, end = (int(header[3]), int(header[2]), stored), header.end(), len(data)
    # Some writers end the file with a newline, or the header with a blank line.
    if (spare := end - start - 4 * math.prod(shape)) > 0:
        if data[end - spare :].isspace():
            end -= spare
        elif data[start : start + spare].isspace():
            start += spare
    values = _floats(data, start, end, shape, "<" if scale < 0 else ">")[::-1, :, :channels]
    return values, np.asarray(np.isfinite(values).all(-1))


def _encode_pfm(values: Array, valid: Array) -> bytes:
    _check_range(values, np.abs(values) <= np.finfo(np.float32).max, valid, "finite float32 values")
    height, width, channels = values.shape
    stored = np.zeros((height, width, 1 if channels == 1 else 3), "<f4")
    stored[..., :channels] = np.where(valid[..., None], values, np.inf)
    return f"P{'f' if channels == 1 else 'F'}\n{width} {height}\n-1.0\n".encode() + stored[::-1].tobytes()


def _decode_png(data: bytes, channels: int) -> tuple[Array, Array]:
    if not data.startswith(_PNG_SIGNATURE[: len(data)]):
        raise FormatError(f"it is not a PNG: it starts with {data[:8]!r}")
    if len(data) < 33 or _PNG_END not in data:
        raise FormatError("it is truncated: the PNG has no end")
    width, height, bits, color_type = struct.unpack_from(">IIBB", data, 16)
    if bits != 16:
        raise FormatError(f"it is an {bits}-bit PNG, such as a picture, and KITTI's {_KINDS[channels]} is 16-bit")
    stored = 1 if channels == 1 else 3
    if _PNG_CHANNELS.get(color_type) != stored:
        raise FormatError(
            f"KITTI's {_KINDS[channels]} is a {'grey' if channels == 1 else 'colour'} PNG, and this is not"
        )
    if 2 * stored * width * height > _MOST_DEFLATION * len(data):
        raise FormatError(f"its header claims {width} x {height} pixels, which {len(data)} bytes cannot hold")
    try:
        pixels = tf.io.decode_png(data, stored, tf.uint16).numpy().astype(np.float32)
    except tf.errors.OpError as error:
        raise FormatError(f"it is damaged, or holds fewer than the {width} x {height} pixels of its header") from error
    return (pixels / 256 if channels == 1 else (pixels[..., :2] - 32768) / 64), pixels[..., -1] > 0


def _encode_png(values: Array, valid: Array) -> bytes:
    if values.shape[-1] == 1:
        pixels = np.maximum(np.rint(values * 256), 1)  # 0 would mean unknown.
        _check_range(values, (values > 0) & (pixels <= 65535), valid, "disparities above 0 and below 256")
    else:
        pixels = np.dstack([np.rint(values * 64) + 32768, valid])
        _check_range(values, (pixels >= 0) & (pixels <= 65535), valid, "flow from -512 to just under 512")
    return bytes(tf.io.encode_png(np.where(valid[..., None], pixels, 0).astype(np.uint16)).numpy())


class Format(NamedTuple):
    decode: Callable[[bytes, int], tuple[Array, Array]]
    encode: Callable[[Array, Array], bytes]


_DISPARITY_FORMATS = {".pfm": Format(_decode_pfm, _encode_pfm), ".png": Format(_decode_png, _encode_png)}
_FORMATS = {1: _DISPARITY_FORMATS, 2: {".flo": Format(_decode_flo, _encode_flo), **_DISPARITY_FORMATS}}


def format_of(path: str, channels: int) -> Format:
    for extension, found in _FORMATS[channels].items():
        if path.lower().endswith(extension):
            return found
    raise FormatError(f"the extension of a {_KINDS[channels]} file must be one of {list(_FORMATS[channels])}")
