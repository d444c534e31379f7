"""Resizing with the operators of TFLite and ONNX, where they give our values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import purpose
from tf_warp_ops._core.onnx import operator
from tf_warp_ops._core.shapes import Dim, dims, from_channels_last, known, reshape, spatial, to_channels_last
from tf_warp_ops._core.types import CHANNELS_FIRST
from tf_warp_ops._ops.resize.options import Resizing

# They find positions in float32, as we do only up to this size.
_LONGEST = 2**14
_TRANSFORMATIONS = {"half_pixel": "half_pixel", "corners": "align_corners", "asymmetric": "asymmetric"}


def _is_plain(images: tf.Tensor, size: Sequence[Dim]) -> bool:
    sizes = [n for n in (*images.shape.as_list(), *known(size)) if n is not None]
    return images.dtype == tf.float32 and all(0 < n <= _LONGEST for n in sizes)


def has_stock_op(images: tf.Tensor, size: Sequence[Dim], options: Resizing) -> bool:
    """tf2onnx makes nearest pixels tie differently, so that op is only for TFLite."""
    filters = ("linear", "nearest") if purpose() == "tflite" else ("linear",)
    return options.interpolation in filters and not options.antialias and len(size) < 3 and _is_plain(images, size)


def stock_resize(images: tf.Tensor, size: Sequence[Dim], options: Resizing) -> tf.Tensor:
    images = to_channels_last(images, options.data_format)
    batch, *old, channels = dims(images)
    op = tf.raw_ops.ResizeBilinear if options.interpolation == "linear" else tf.raw_ops.ResizeNearestNeighbor
    resized = op(
        images=reshape(images, [batch, *[1, *old][-2:], channels]),
        size=tf.stack([1, *size][-2:]),
        align_corners=options.align == "corners",
        half_pixel_centers=options.align == "half_pixel",
    )
    return from_channels_last(reshape(resized, [batch, *size, channels]), options.data_format)


def _onnx_filter(old: Sequence[Dim], size: Sequence[Dim], options: Resizing) -> dict[str, Any] | None:
    if options.interpolation == "nearest":
        # ONNX Runtime divides where TensorFlow multiplies, which picks the same pixels only if no position ties.
        pairs = zip(known(old), known(size), strict=True)
        if options.align != "half_pixel" or not all(n and m and m % n == 0 for n, m in pairs):
            return None
        return {"mode": "nearest", "nearest_mode": "round_prefer_floor"}
    if options.interpolation == "linear" and not options.antialias:
        return {"mode": "linear"}
    if len(size) != 2 or options.interpolation not in ("linear", "cubic", "catmull_rom"):
        return None
    # ONNX Runtime may move a resize to `channels_last`, where it refuses to shrink by a plain cubic.
    if not options.antialias and not all(n and m and m >= n for n, m in zip(known(old), known(size), strict=True)):
        return None
    is_clamped = options.interpolation == "cubic" and not options.antialias
    return {
        "mode": "linear" if options.interpolation == "linear" else "cubic",
        "cubic_coeff_a": -0.75 if is_clamped else -0.5,
        "exclude_outside": int(not is_clamped),
        "antialias": int(options.antialias),
    }


def onnx_resize(images: tf.Tensor, size: Sequence[Dim], out_type: tf.DType, **attributes: Any) -> tf.Tensor | None:
    options = Resizing(**attributes)
    how = _onnx_filter(spatial(dims(images), options.data_format), size, options)
    if how is None or len(size) == 1 or not _is_plain(images, size):
        return None
    planes = images if options.data_format == CHANNELS_FIRST else from_channels_last(images, CHANNELS_FIRST)
    shape = [*dims(planes)[:2], *size]
    how["coordinate_transformation_mode"] = _TRANSFORMATIONS[options.align]
    resized = operator("Resize", [planes, None, None, tf.cast(tf.stack(shape), tf.int64)], shape, **how)
    return resized if options.data_format == CHANNELS_FIRST else to_channels_last(resized, CHANNELS_FIRST)
