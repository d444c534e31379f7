"""The portable path: a cost volume as one product a displacement."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.shapes import cast, dims, from_channels_last, positions, reshape, sum_type, to_channels_last
from tf_warp_ops._core.stock import pad_axis
from tf_warp_ops._ops.correlation.options import Window


def _patch_sum(volume: tf.Tensor, axis: int, options: Window) -> tf.Tensor:
    length = (dims(volume)[axis] - 2 * options.margin + options.stride - 1) // options.stride
    border = options.kernel_size // 2 - options.margin
    padded = pad_axis(volume, axis, border, border)
    return tf.add_n(
        [tf.gather(padded, tf.range(length) * options.stride + k, axis=axis) for k in range(options.kernel_size)]
    )


def _channels(a: tf.Tensor, groups: int = 1) -> tf.Tensor:
    return tf.maximum(tf.cast(dims(a)[-1] // groups, a.dtype), 1)


def window_dot(a: tf.Tensor, b: tf.Tensor, options: Window) -> tf.Tensor:
    dtype = a.dtype
    a, b = (cast(to_channels_last(x, options.data_format), sum_type(dtype)) for x in (a, b))
    batch, height, width, channels = dims(a)
    y, x = positions([height, width], tf.int32)
    y_low, y_high, x_low, x_high = (n * options.dilation for n in options.window)
    top, left = max(-y_low, 0), max(-x_low, 0)
    padded = tf.pad(b, [[0, 0], [top, max(y_high, 0)], [left, max(x_high, 0)], [0, 0]])
    dots = []
    for dy in range(y_low, y_high + 1, options.dilation):
        for dx in range(x_low, x_high + 1, options.dilation):
            products = a * tf.slice(padded, [0, top + dy, left + dx, 0], [batch, height, width, channels])
            sums = tf.reduce_sum(
                reshape(products, [batch, height * width, options.groups, channels // options.groups]), -1
            )
            inside = (y >= -dy) & (y < height - dy) & (x >= -dx) & (x < width - dx)
            dots.append(tf.where(reshape(inside, [1, height * width, 1]), sums, tf.zeros((), a.dtype)))
    volume = reshape(tf.stack(dots, -1), [batch, height, width, options.groups * len(dots)])
    if (options.kernel_size, options.stride, options.margin) != (1, 1, 0):
        volume = _patch_sum(_patch_sum(volume, 1, options), 2, options) / options.kernel_size**2
    if options.normalize != "sum":
        volume /= _channels(a, options.groups) if options.normalize == "mean" else tf.sqrt(_channels(a, options.groups))
    return from_channels_last(cast(volume, dtype), options.data_format)
