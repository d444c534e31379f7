"""The portable path: gathers along one axis at a time.

`tf.image.resize` would not do: its gradient is wrong under XLA and has no gradient itself.
"""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.shapes import Dim, cast, dims
from tf_warp_ops._core.stock import along, fold, summable
from tf_warp_ops._core.types import CHANNELS_FIRST
from tf_warp_ops._ops.resize.options import Resizing


def _scaled(old: Dim, new: Dim, options: Resizing, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor]:
    """Each output's position before its half-pixel shift, and the step; rounded as the kernels do."""
    longest = max((n for n in (old, new) if isinstance(n, int)), default=0)
    single = longest <= 2**23 if options.interpolation == "nearest" else longest <= 2**14 and dtype != tf.float64
    real = tf.float32 if single else tf.float64
    inputs, outputs = tf.cast(old, real), tf.cast(new, real)
    inset = tf.cast(outputs > 1, real) if options.align == "corners" else 0
    step = 1 / (outputs / inputs) if options.antialias else (inputs - inset) / (outputs - inset)
    return (tf.cast(tf.range(new), real) + (0.5 if options.align == "half_pixel" else 0)) * step, step


def _resize_axis(x: tf.Tensor, axis: int, new: Dim, options: Resizing) -> tf.Tensor:
    old = dims(x)[axis]
    scaled, step = _scaled(old, new, options, x.dtype)
    if options.interpolation == "nearest":
        whole = tf.floor(scaled)
        index = tf.cast(whole, tf.int32) + (
            tf.cast(scaled - whole >= 0.5, tf.int32) if options.align == "corners" else 0
        )
        return along(x, axis, new, lambda flat: tf.gather(flat, fold(index, old, "edge"), axis=1))

    centre = scaled[:, tf.newaxis] - (0.5 if options.align == "half_pixel" else 0)
    radius = tf.maximum(step, 1) if options.antialias else 1
    taps = (2 * old + new - 1) // new + 2 if options.antialias else 2
    index = tf.cast(tf.floor(centre - radius), tf.int32) + 1 + tf.range(taps)
    weight = tf.maximum(radius - tf.abs(tf.cast(index, centre.dtype) - centre), 0) * tf.cast(
        (index >= 0) & (index < old), centre.dtype
    )
    weight = cast(weight / tf.reduce_sum(weight, 1, keepdims=True), x.dtype)[..., tf.newaxis]

    def mix(flat: tf.Tensor) -> tf.Tensor:
        values = tf.gather(flat, fold(index, old, "edge"), axis=1)
        return tf.reduce_sum(tf.where(weight > 0, values, tf.zeros((), x.dtype)) * weight, 2)

    return along(x, axis, new, mix)


def resize(images: tf.Tensor, size: Sequence[Dim], options: Resizing) -> tf.Tensor:
    if options.interpolation == "linear" and not images.dtype.is_floating:
        images = tf.cast(images, tf.float32)
    result = summable(images)
    for axis, new in enumerate(size, 2 if options.data_format == CHANNELS_FIRST else 1):
        result = _resize_axis(result, axis, new, options)
    return cast(result, images.dtype)
