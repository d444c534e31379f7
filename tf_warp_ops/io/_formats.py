"""Middlebury's `.flo` and `.pfm`, between bytes and arrays, and what they share with PNG.

Values are `[H, W, channels]`, with two channels for flow and one for disparity, and `valid` is `[H, W]`. An error's
message follows the name of the file.
"""

from __future__ import annotations

import math
import re
import struct
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

KINDS = {1: "disparity", 2: "flow"}
_FLO_LARGEST = 1e9
_FLO_UNKNOWN = 1e10
_PFM_PADDING = 256
_PFM_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_PFM_HEADER = re.compile(rb"P([fF])%b(\d{1,18})%b(\d{1,18})%b(\S{1,64})(?=\s)" % ((_PFM_GAP,) * 3))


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


def check_range(values: Array, held: Array, valid: Array, allowed: str) -> None:
    if (refused := valid & ~held.all(-1)).any():
        row, column = np.argwhere(refused)[0]
        raise FormatError(
            f"the format holds {allowed}, and row {row}, column {column} is {values[row, column].tolist()}; "
            "leave such pixels out with `valid`"
        )


def decode_flo(data: bytes) -> tuple[Array, Array]:
    if len(data) < 12:
        raise FormatError(f"it is truncated: the header takes 12 bytes, and the file has {len(data)}")
    if not (order := {b"PIEH": "<", b"HEIP": ">"}.get(data[:4])):
        raise FormatError(f"a .flo file starts with PIEH, and this one with {data[:4]!r}")
    width, height = struct.unpack_from(f"{order}ii", data, 4)
    flow = _floats(data, 12, len(data), (height, width, 2), order)
    return flow, np.asarray((np.abs(flow) <= _FLO_LARGEST).all(-1))


def encode_flo(flow: Array, valid: Array) -> bytes:
    check_range(flow, np.abs(flow) <= _FLO_LARGEST, valid, "magnitudes up to 1e9")
    header = struct.pack("<4sii", b"PIEH", flow.shape[1], flow.shape[0])
    return header + np.where(valid[..., None], flow, _FLO_UNKNOWN).astype("<f4").tobytes()


def _pfm_pixels(data: bytes, header: re.Match[bytes], size: int) -> tuple[int, int]:
    """Where the pixels start and end. Their own bytes may look like white space, so the file's length decides.

    The format has one byte of white space before them. Writers also pad the header's last line, end it as Windows
    does or add a blank line, and some end the file with a newline.
    """
    gap = re.match(rb"\s+", data[header.end() : header.end() + _PFM_PADDING])
    assert gap, "the header's pattern ends before white space"
    spare = len(data) - header.end() - size
    least = 2 if gap[0].startswith(b"\r\n") and b"\r\n" in header[0] else 1
    # Padding that a newline follows is part of the header's line, and then so is that newline.
    line = gap[0].find(b"\n") + 1
    lengths = [n for n in range(least, min(len(gap[0]), spare) + 1) if n == 1 or n >= line]
    starts = [header.end() + n for n in lengths if re.fullmatch(rb"(\s*\n)?", data[header.end() + n + size :])]
    if len({data[start : start + size] for start in starts}) > 1:
        raise FormatError(
            "it is unclear where its pixels start, as white space both follows the header and ends the file; "
            "write it with a single newline after the header, and none at the end"
        )
    return (starts[0], starts[0] + size) if starts else (header.end() + max(least, line), len(data))


def decode_pfm(data: bytes, channels: int) -> tuple[Array, Array]:
    if not (header := _PFM_HEADER.match(data[:4096])):
        raise FormatError(
            f"a .pfm file starts with Pf or PF, a width, a height and a scale, and this one with {data[:24]!r}"
        )
    stored = 3 if header[1] == b"F" else 1
    if (stored == 1) != (channels == 1):
        raise FormatError(
            f"it has {'one channel' if stored == 1 else 'three channels'}, so it is not {KINDS[channels]}"
        )
    try:
        scale = float(header[4])
    except ValueError:
        scale = math.nan
    if not abs(scale) > 0:
        raise FormatError(f"its scale is {header[4]!r}, which gives no byte order")
    shape = (int(header[3]), int(header[2]), stored)
    start, end = _pfm_pixels(data, header, 4 * math.prod(shape))
    values = _floats(data, start, end, shape, "<" if scale < 0 else ">")[::-1, :, :channels]
    return values, np.asarray(np.isfinite(values).all(-1))


def encode_pfm(values: Array, valid: Array) -> bytes:
    check_range(values, np.abs(values) <= np.finfo(np.float32).max, valid, "finite float32 values")
    height, width, channels = values.shape
    stored = np.zeros((height, width, 1 if channels == 1 else 3), "<f4")
    stored[..., :channels] = np.where(valid[..., None], values, np.inf)
    return f"P{'f' if channels == 1 else 'F'}\n{width} {height}\n-1.0\n".encode() + stored[::-1].tobytes()
