"""The portable path: gathers along one axis at a time.

`tf.image.resize` would not do: its gradient is wrong under XLA and has no gradient itself.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast, to_integers, working_type
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.shapes import Dim, channel_axis, dims, image_shape, known, product, reshape, spatial
from tf_warp_ops._core.stock import along, fold, gather, is_finite, select, summable
from tf_warp_ops._core.types import CHANNELS_FIRST
from tf_warp_ops._ops.resize import filters
from tf_warp_ops._ops.resize.options import Resizing


def _nearest_pixels(old: Dim, new: Dim, options: Resizing) -> tf.Tensor:
    scaled, _ = filters.scaled(old, new, options, tf.float32)
    whole = tf.floor(scaled)
    up = tf.cast(scaled - whole >= 0.5, tf.int32) if options.align == "corners" else 0
    return tf.cast(whole, tf.int32) + up


def _sum_taps(terms: tf.Tensor) -> tf.Tensor:
    """The sum over axis 2 of a tensor of rank 4. Many taps are summed in blocks, which keeps float32's accuracy."""
    outer, new, taps, inner = dims(terms)
    if isinstance(taps, int) and taps <= 256:
        return tf.reduce_sum(terms, 2)
    side = math.isqrt(taps) + 1 if isinstance(taps, int) else tf.cast(tf.sqrt(tf.cast(taps, tf.float32)), tf.int32) + 1
    blocks = (taps + side - 1) // side
    padded = tf.pad(terms, tf.stack([[0, 0], [0, 0], [0, blocks * side - taps], [0, 0]]))
    sums = tf.reduce_sum(reshape(padded, [product([outer, new, blocks]), side, inner]), 1)
    return tf.reduce_sum(reshape(sums, [outer, new, blocks, inner]), 2)


def _resize_axis(x: tf.Tensor, axis: int, new: Dim, options: Resizing, wanted: tf.Tensor | None = None) -> tf.Tensor:
    """Resizes one axis, or leaves it as it is if `wanted` turns out false."""
    old = dims(x)[axis]
    new = new if wanted is None else tf.where(wanted, new, old)
    if options.interpolation == "nearest":
        index = fold(_nearest_pixels(old, new, options), old, "edge")
        return along(x, axis, new, lambda flat: gather(flat, index, 1))

    index, weight = filters.taps(old, new, options, x.dtype)
    if wanted is not None:
        weight = tf.where(wanted, weight, tf.cast(tf.equal(index, tf.expand_dims(tf.range(new), 1)), weight.dtype))
    heaviest = fold(index[:, 0] + tf.argmax(weight, 1, tf.int32), old, "edge")
    weight = tf.expand_dims(tf.expand_dims(weight, 0), -1)
    weight, zero = cast(weight / tf.expand_dims(_sum_taps(weight), 2), x.dtype), tf.constant(0, x.dtype)

    def mix(flat: tf.Tensor) -> tf.Tensor:
        # Weighing each pixel's difference from the heaviest keeps a flat image exactly flat.
        base = tf.gather(tf.stop_gradient(flat), heaviest, axis=1)
        base = select(is_finite(4 * base), base, zero)
        differences = gather(flat, fold(index, old, "edge"), 1) - tf.expand_dims(base, 2)
        return base + _sum_taps(select(tf.not_equal(weight, 0), differences, zero) * weight)

    return along(x, axis, new, mix)


def _resize_axes(images: tf.Tensor, size: Sequence[Dim], options: Resizing) -> tf.Tensor:
    """Axes shrink before any grows, so that nothing on the way is larger than both the images and the result."""
    result, shape = summable(images), dims(images)
    axes = list(enumerate(size, 2 if options.data_format == CHANNELS_FIRST else 1))
    if None not in known([n for axis, new in axes for n in (shape[axis], new)]):
        for axis, new in sorted(axes, key=lambda pair: bool(pair[1] > shape[pair[0]])):
            result = _resize_axis(result, axis, new, options)
        return cast(result, images.dtype)

    # Which axes shrink is known only at run time, so each but the last has a turn before it and one after.
    *others, last = axes
    for axis, new in others:
        result = _resize_axis(result, axis, new, options, tf.less(new, shape[axis]))
    result = _resize_axis(result, *last, options)
    for axis, new in others:
        result = _resize_axis(result, axis, new, options, tf.greater_equal(new, shape[axis]))
        shape[axis] = new
    shape[last[0]] = last[1]
    return cast(reshape(result, shape), images.dtype)


def resize(images: tf.Tensor, size: Sequence[Dim], out_type: tf.DType, **attributes: Any) -> tf.Tensor:
    """`images` at another spatial `size`. Integers are rounded to their own type, or give float32."""
    options = Resizing(**attributes)
    if options.interpolation == "nearest" or images.dtype.is_floating:
        return _resize_axes(images, size, options)
    sums = _resize_axes(tf.cast(images, working_type(out_type)), size, options)
    return sums if out_type.is_floating else to_integers(sums, out_type)


def adjoint(resized: tf.Tensor, size: Sequence[Dim], **attributes: Any) -> tf.Tensor:
    options, shape = Resizing(**attributes), dims(resized)
    blank = tf.zeros(
        image_shape(shape[0], size, shape[channel_axis(options.data_format)], options.data_format), resized.dtype
    )
    return pullback(lambda x: _resize_axes(x, spatial(shape, options.data_format), options), [blank], resized)[0]
