"""The portable twins: gathers along one axis at a time, or for a converter TensorFlow's own op where it has one."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.capabilities import may_be_converted, purpose
from tf_warp_ops._core.dtypes import cast, to_integers, working_type
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.gradients import custom_gradient, dense, pullback
from tf_warp_ops._core.private import eagerly
from tf_warp_ops._core.shapes import Dim, channel_axis, dims, image_shape, known, product, reshape, spatial
from tf_warp_ops._core.stock import along, fold, gather, is_finite, opaque_zero, select, summable
from tf_warp_ops._core.types import CHANNELS_FIRST
from tf_warp_ops._ops.resize import filters
from tf_warp_ops._ops.resize.builtins import has_stock_op, stock_resize
from tf_warp_ops._ops.resize.options import Resizing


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


def _table(old: Dim, new: Dim, options: Resizing, x: tf.Tensor, wanted: tf.Tensor | None) -> list[tf.Tensor]:
    """Each output's first tap and its heaviest, and the weights `[1, new, taps, 1]`.

    For known sizes they are worked out at once, since a converter would quantise the arithmetic.
    """
    is_known = None not in known([old, new]) and may_be_converted()
    zero = 0 if is_known else opaque_zero(x)
    with eagerly() if is_known else contextlib.nullcontext():
        index, weight = filters.taps(old, new, options, x.dtype, zero)
        if wanted is not None:
            own = tf.equal(index, tf.expand_dims(tf.range(new), 1))
            weight = tf.where(wanted, weight, tf.cast(own, weight.dtype))
        heaviest = fold(index[:, 0] + tf.argmax(weight, 1, tf.int32), old, "edge")
        weight = tf.expand_dims(tf.expand_dims(weight, 0), -1)
        table = [index[:, 0], heaviest, cast(weight / tf.expand_dims(_sum_taps(weight), 2), x.dtype)]
    return [tf.constant(np.asarray(each)) for each in table] if is_known else table


def _resize_axis(x: tf.Tensor, axis: int, new: Dim, options: Resizing, wanted: tf.Tensor | None = None) -> tf.Tensor:
    """Resizes one axis, or leaves it as it is if `wanted` turns out false."""
    old = dims(x)[axis]
    new = new if wanted is None else tf.where(wanted, new, old)
    if options.interpolation == "nearest":
        index = fold(filters.nearest_pixels(old, new, options, opaque_zero(x)), old, "edge")
        return along(x, axis, new, lambda flat: gather(flat, index, 1))

    first, heaviest, weight = _table(old, new, options, x, wanted)
    index, zero = tf.expand_dims(first + opaque_zero(x), 1) + tf.range(dims(weight)[2]), tf.constant(0, x.dtype)

    def mix(flat: tf.Tensor) -> tf.Tensor:
        if purpose() in ("onnx", "tflite"):
            return _sum_taps(select(tf.not_equal(weight, 0), gather(flat, fold(index, old, "edge"), 1), zero) * weight)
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


def _resize_any(images: tf.Tensor, size: Sequence[Dim], options: Resizing) -> tf.Tensor:
    """TensorFlow's own op has a gradient that is wrong under XLA and has none itself, so ours stands in for that."""
    can_replace = may_be_converted() and purpose() != "stored_graph" and not has_tangents(images)
    if not (can_replace and has_stock_op(images, size, options)):
        return _resize_axes(images, size, options)

    @custom_gradient
    def replaced(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
        old = spatial(dims(x), options.data_format)
        return stock_resize(x, size, options), lambda upstream: adjoint(dense(upstream), old, **options._asdict())

    return replaced(images)


def resize(images: tf.Tensor, size: Sequence[Dim], out_type: tf.DType, **attributes: Any) -> tf.Tensor:
    """`images` at another spatial `size`. Integers are rounded to their own type, or give float32."""
    options = Resizing(**attributes)
    if options.interpolation == "nearest" or images.dtype.is_floating:
        return _resize_any(images, size, options)
    sums = _resize_any(tf.cast(images, working_type(out_type)), size, options)
    return sums if out_type.is_floating else to_integers(sums, out_type)


def adjoint(resized: tf.Tensor, size: Sequence[Dim], **attributes: Any) -> tf.Tensor:
    options, shape = Resizing(**attributes), dims(resized)
    blank = tf.zeros(
        image_shape(shape[0], size, shape[channel_axis(options.data_format)], options.data_format), resized.dtype
    )
    return pullback(lambda x: _resize_axes(x, spatial(shape, options.data_format), options), [blank], resized)[0]
