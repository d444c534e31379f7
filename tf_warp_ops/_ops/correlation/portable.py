"""The portable path: each pixel's dot products with the pixels of its window, gathered a few at a time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import gathered_dots
from tf_warp_ops._core.shapes import dims, from_channels_last, product, reshape, to_channels_last
from tf_warp_ops._core.stock import along, norm, opaque_range, opaque_zero, summable
from tf_warp_ops._ops.correlation.options import Window


def _patch_sum(volume: tf.Tensor, axis: int, options: Window) -> tf.Tensor:
    size = dims(volume)[axis]
    length = (size - 2 * options.margin + options.stride - 1) // options.stride
    first = tf.range(length) * options.stride + (options.margin - options.kernel_size // 2)

    def add_up(flat: tf.Tensor) -> tf.Tensor:
        with_zero = tf.pad(flat, [[0, 0], [0, 1], [0, 0]])
        taps = (first + k for k in range(options.kernel_size))
        return tf.add_n([tf.gather(with_zero, tf.where((i >= 0) & (i < size), i, size), axis=1) for i in taps])

    return along(volume, axis, length, add_up)


def dot(a: tf.Tensor, b: tf.Tensor, **attributes: Any) -> tf.Tensor:
    options, dtype = Window(**attributes), a.dtype
    a, b = (summable(to_channels_last(x, options.data_format)) for x in (a, b))
    batch, *size, channels = dims(a)
    pixels, count = product([batch, *size]), math.prod(options.counts)
    # Everything is `[displacements, pixels]`, a rank that every runtime broadcasts.
    steps = np.indices(options.counts).reshape(len(size), count, 1) + np.reshape(options.window[::2], (-1, 1, 1))
    own = opaque_range(pixels, opaque_zero(a))
    index, inside, stride = own, own >= 0, tf.constant(1)
    for length, step in zip(size[::-1], (steps[::-1] * options.dilation).astype(np.int32), strict=True):
        position = tf.math.floormod(own // tf.maximum(stride, 1), tf.maximum(length, 1)) + step
        inside &= (position >= 0) & (position < length)
        index += stride * step
        stride *= length
    a, b = (reshape(x, [pixels, channels]) for x in (a, b))
    dots = gathered_dots(a, b, reshape(index, [count, pixels]), reshape(inside, [count, pixels]), options.groups)
    volume = reshape(tf.transpose(dots, [1, 2, 0]), [batch, *size, options.groups * count])
    if (options.kernel_size, options.stride, options.margin) != (1, 1, 0):
        volume = _patch_sum(_patch_sum(volume, 1, options), 2, options) / options.kernel_size**2
    if options.normalize != "sum":
        volume *= norm(channels // options.groups, options.normalize, a.dtype)
    return from_channels_last(cast(volume, dtype), options.data_format)


def gather(volume: tf.Tensor, b: tf.Tensor, **attributes: Any) -> tf.Tensor:
    return pullback(lambda a: dot(a, b, **attributes), [b], volume)[0]


def scatter(volume: tf.Tensor, a: tf.Tensor, **attributes: Any) -> tf.Tensor:
    return pullback(lambda b: dot(a, b, **attributes), [a], volume)[0]
