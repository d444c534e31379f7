"""Flow and disparity in a PNG, under each data set's encoding. Shapes and errors are as in `_formats.py`."""

from __future__ import annotations

import abc
import math
import numbers
import struct
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tf_warp_ops.io._formats import KINDS, Array, FormatError, check_range

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_END = b"\0\0\0\0IEND"
_HAS_PALETTE, _HAS_COLOR = 1, 2  # Bits of the header's colour type.
_MOST_DEFLATION = 1032  # zlib's greatest ratio.
_WHITE = 65535


class Code(abc.ABC):
    """How values map to the whole numbers of a PNG."""

    color: ClassVar[bool] = True
    depths: tuple[int, ...] = (16,)
    """The bits of a channel that it reads. It writes the last."""

    @abc.abstractmethod
    def to_values(self, pixels: Array) -> tuple[Array, Array]: ...

    @abc.abstractmethod
    def to_pixels(self, values: Array, valid: Array) -> Array: ...


@dataclass(frozen=True)
class _FixedFlow(Code):
    """Red and green count `steps` to a pixel from the middle of their range, and blue is the mask."""

    steps: int

    def to_values(self, pixels: Array) -> tuple[Array, Array]:
        red, blue = pixels[..., 0], pixels[..., 2]
        # A flow of one speed also has one value in blue if its channels are reversed, but then its mask is in red.
        if np.any((blue != 0) & (blue != blue.max())) or red.max() <= 1 < blue.max():
            raise FormatError("its blue channel is no mask, so it is a picture, or flow that was saved as BGR")
        return (pixels[..., :2] - 32768) / self.steps, blue > 0

    def to_pixels(self, values: Array, valid: Array) -> Array:
        levels, most = np.rint(values * self.steps) + 32768, 32768 // self.steps
        check_range(values, (levels >= 0) & (levels <= _WHITE), valid, f"flow from -{most} to just under {most}")
        return np.dstack([levels, valid])


class _RelativeFlow(Code):
    """Red and green span the distance from the first pixel to the last in each direction, and blue is the mask."""

    def to_values(self, pixels: Array) -> tuple[Array, Array]:
        return (2 * pixels[..., :2] / _WHITE - 1) * (np.array(pixels.shape[1::-1]) - 1), pixels[..., 2] > 0

    def to_pixels(self, values: Array, valid: Array) -> Array:
        reach = np.array(values.shape[1::-1]) - 1
        check_range(values, np.abs(values) <= reach, valid, f"magnitudes up to {reach.tolist()} at this size")
        return np.dstack([np.rint((values / np.maximum(reach, 1) + 1) / 2 * _WHITE), valid * _WHITE])


@dataclass(frozen=True)
class _GreyDisparity(Code):
    """Grey counts `steps` to a pixel from the level `zero`, and black is unknown."""

    color = False
    steps: float
    zero: int = 0
    depths: tuple[int, ...] = (16,)

    def to_values(self, pixels: Array) -> tuple[Array, Array]:
        return (pixels - self.zero) / self.steps, pixels[..., 0] > 0

    def to_pixels(self, values: Array, valid: Array) -> Array:
        levels = np.maximum(np.rint(values * self.steps) + self.zero, 1)
        allowed = f"disparities {'from' if self.zero else 'above'} 0 and below {(_WHITE + 1) / self.steps:g}"
        check_range(values, (values >= 0 if self.zero else values > 0) & (levels <= _WHITE), valid, allowed)
        return levels


class _ColorDisparity(Code):
    """Red, green and blue are the bytes of one number, with 14 bits after the point. No value means unknown."""

    depths = (8,)
    _PLACES = np.array([2**16, 2**8, 1])

    def to_values(self, pixels: Array) -> tuple[Array, Array]:
        return (pixels @ self._PLACES)[..., None] / 2**14, np.ones(pixels.shape[:2], bool)

    def to_pixels(self, values: Array, valid: Array) -> Array:
        levels = np.rint(values * 2**14)
        if len(refused := np.argwhere(~(valid & ((values >= 0) & (levels < 2**24))[..., 0]))):
            row, column = refused[0]
            raise FormatError(
                f"this encoding holds only known disparities from 0 and below 1024, and row {row}, column {column} "
                "is not one; a .pfm holds any"
            )
        return levels // self._PLACES % 256


_CODES: dict[int, dict[str, Code]] = {
    2: {"kitti": _FixedFlow(64), "dsec": _FixedFlow(128), "vkitti": _RelativeFlow()},
    1: {
        "kitti": _GreyDisparity(256),
        "dsec": _GreyDisparity(256),
        "cityscapes": _GreyDisparity(256, zero=1),
        "sintel": _ColorDisparity(),
    },
}


def code_of(encoding: Any, channels: int) -> Code:
    name = encoding.decode(errors="replace") if isinstance(encoding, bytes) else encoding
    if isinstance(name, str) and name in _CODES[channels]:
        return _CODES[channels][name]
    if channels == 1 and isinstance(name, numbers.Real) and not isinstance(name, bool) and 0 < float(name) < math.inf:
        return _GreyDisparity(float(name), depths=(8, 16))
    number = ", or the number of grey levels to a pixel, such as 4" if channels == 1 else ""
    raise FormatError(
        f"a PNG does not say how its {KINDS[channels]} is scaled, so `encoding` must be one of "
        f"{list(_CODES[channels])}{number}; got {name!r}"
    )


def _type(bits: int) -> tf.DType:
    return tf.uint16 if bits == 16 else tf.uint8


def decode(data: bytes, code: Code) -> tuple[Array, Array]:
    if not data.startswith(_SIGNATURE[: len(data)]):
        raise FormatError(f"it is not a PNG: it starts with {data[:8]!r}")
    if len(data) < 33 or _END not in data:
        raise FormatError("it is truncated: the PNG has no end")
    width, height, stored_bits, color_type = struct.unpack_from(">IIBB", data, 16)
    bits, color = 8 if color_type & _HAS_PALETTE else stored_bits, bool(color_type & _HAS_COLOR)
    if bits not in code.depths:
        raise FormatError(f"it is {bits}-bit, and this encoding is {' or '.join(f'{n}-bit' for n in code.depths)}")
    if code.color and not color:
        raise FormatError("this encoding is a colour PNG, and the file is grey")
    if stored_bits * width * height > 8 * _MOST_DEFLATION * len(data):
        raise FormatError(f"its header claims {width} x {height} pixels, which {len(data)} bytes cannot hold")
    try:
        pixels = tf.io.decode_png(data, 3 if color else 1, _type(bits)).numpy()
    except tf.errors.OpError as error:
        raise FormatError(f"it is damaged, or holds fewer than the {width} x {height} pixels of its header") from error
    if not code.color and np.any(pixels != pixels[..., :1]):  # Some tools save grey as three equal channels.
        raise FormatError("this encoding is a grey PNG, and the file has colour")
    return code.to_values((pixels if code.color else pixels[..., :1]).astype(np.float64))


def encode(values: Array, valid: Array, code: Code) -> bytes:
    pixels = np.where(valid[..., None], code.to_pixels(values, valid), 0)
    return bytes(tf.io.encode_png(pixels.astype(_type(code.depths[-1]).as_numpy_dtype)).numpy())
