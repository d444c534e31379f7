"""Padding and resizing: gathers along one axis at a time.

`tf.image.resize` would not do: its gradient is wrong under XLA and has no gradient itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_warp_ops._options import CHANNELS_FIRST, Resizing
from tf_warp_ops._shapes import Dim, cast, dims, product, reshape, sum_type


def period(size: Dim, boundary: str) -> Dim:
    if boundary == "reflect":
        return max(2 * size - 2, 1) if isinstance(size, int) else tf.maximum(2 * size - 2, 1)
    return size if boundary == "wrap" else 2 * size


def fold(index: tf.Tensor, size: Dim, boundary: str) -> tf.Tensor:
    """The index that each position of the padded axis shows; the nearest one under `constant`."""
    if boundary in ("constant", "edge"):
        return tf.maximum(tf.minimum(index, size - 1), 0)
    length = period(size, boundary)
    index %= length
    return index if boundary == "wrap" else tf.minimum(index, length - index - int(boundary == "symmetric"))


def _along(x: tf.Tensor, axis: int, length: Dim, change: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Gives an axis a new length by changing `x` as `[before, axis, after]`, a rank that every runtime handles."""
    shape = dims(x)
    flat = reshape(x, [product(shape[:axis]), shape[axis], product(shape[axis + 1 :])])
    return reshape(change(flat), [*shape[:axis], length, *shape[axis + 1 :]])


def _summable(x: tf.Tensor) -> tf.Tensor:
    """Half types are widened, so that their gradients are summed in float32."""
    return cast(x, sum_type(x.dtype)) if x.dtype.is_floating else x


def pad_axis(
    x: tf.Tensor, axis: int, before: Dim, after: Dim, boundary: str = "constant", constant: tf.Tensor | float = 0.0
) -> tf.Tensor:
    if isinstance(before, int) and isinstance(after, int) and before == after == 0:
        return x
    size = dims(x)[axis]
    index = tf.range(size + before + after) - before

    def gather(flat: tf.Tensor) -> tf.Tensor:
        if boundary != "constant":
            return tf.gather(flat, fold(index, size, boundary), axis=1)
        outer, _, inner = dims(flat)
        border = tf.fill([outer, 1, inner], tf.cast(constant, x.dtype))
        return tf.gather(tf.concat([flat, border], 1), tf.where((index >= 0) & (index < size), index, size), axis=1)

    return _along(x, axis, size + before + after, gather)


def pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: str) -> tf.Tensor:
    result = _summable(x)
    for axis, (before, after) in enumerate(pairs):
        result = pad_axis(result, axis, before, after, boundary, constant)
    return cast(result, x.dtype)


def _scaled(old: Dim, new: Dim, how: Resizing, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor]:
    """Each output's position before its half-pixel shift, and the step; rounded as in cc/core/resize.h."""
    longest = max((n for n in (old, new) if isinstance(n, int)), default=0)
    single = longest <= 2**23 if how.interpolation == "nearest" else longest <= 2**14 and dtype != tf.float64
    real = tf.float32 if single else tf.float64
    inputs, outputs = tf.cast(old, real), tf.cast(new, real)
    inset = tf.cast(outputs > 1, real) if how.align == "corners" else 0
    step = 1 / (outputs / inputs) if how.antialias else (inputs - inset) / (outputs - inset)
    return (tf.cast(tf.range(new), real) + (0.5 if how.align == "half_pixel" else 0)) * step, step


def _resize_axis(x: tf.Tensor, axis: int, new: Dim, how: Resizing) -> tf.Tensor:
    old = dims(x)[axis]
    scaled, step = _scaled(old, new, how, x.dtype)
    if how.interpolation == "nearest":
        whole = tf.floor(scaled)
        index = tf.cast(whole, tf.int32) + (tf.cast(scaled - whole >= 0.5, tf.int32) if how.align == "corners" else 0)
        return _along(x, axis, new, lambda flat: tf.gather(flat, fold(index, old, "edge"), axis=1))

    centre = scaled[:, tf.newaxis] - (0.5 if how.align == "half_pixel" else 0)
    radius = tf.maximum(step, 1) if how.antialias else 1
    taps = (2 * old + new - 1) // new + 2 if how.antialias else 2
    index = tf.cast(tf.floor(centre - radius), tf.int32) + 1 + tf.range(taps)
    weight = tf.maximum(radius - tf.abs(tf.cast(index, centre.dtype) - centre), 0) * tf.cast(
        (index >= 0) & (index < old), centre.dtype
    )
    weight = cast(weight / tf.reduce_sum(weight, 1, keepdims=True), x.dtype)[..., tf.newaxis]

    def mix(flat: tf.Tensor) -> tf.Tensor:
        values = tf.gather(flat, fold(index, old, "edge"), axis=1)
        return tf.reduce_sum(tf.where(weight > 0, values, tf.zeros((), x.dtype)) * weight, 2)

    return _along(x, axis, new, mix)


def resize(images: tf.Tensor, size: Sequence[Dim], how: Resizing) -> tf.Tensor:
    if how.interpolation == "linear" and not images.dtype.is_floating:
        images = tf.cast(images, tf.float32)
    result = _summable(images)
    for axis, new in enumerate(size, 2 if how.data_format == CHANNELS_FIRST else 1):
        result = _resize_axis(result, axis, new, how)
    return cast(result, images.dtype)
