"""The portable path: each pixel's dot products with the pixels of its window, gathered a few at a time."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.shapes import cast, dims, from_channels_last, reshape, to_channels_last
from tf_warp_ops._core.stock import along, gathered_dots, summable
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


def window_dot(a: tf.Tensor, b: tf.Tensor, options: Window) -> tf.Tensor:
    dtype = a.dtype
    a, b = (summable(to_channels_last(x, options.data_format)) for x in (a, b))
    batch, height, width, channels = dims(a)
    y_low, y_high, x_low, x_high = options.window
    rows, columns = y_high - y_low + 1, x_high - x_low + 1
    steps = tf.reshape(tf.range(rows * columns), [-1, 1, 1, 1])
    y = (steps // columns + y_low) * options.dilation + tf.expand_dims(tf.range(height), 1)
    x = (tf.math.floormod(steps, columns) + x_low) * options.dilation + tf.range(width)
    element = reshape(tf.range(batch), [batch, 1, 1])
    inside = (element >= 0) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    index = (element * height + y) * width + x

    pixels = batch * height * width
    dots = gathered_dots(
        reshape(a, [pixels, channels]),
        reshape(b, [pixels, channels]),
        reshape(index, [rows * columns, pixels]),
        reshape(inside, [rows * columns, pixels]),
        options.groups,
    )
    volume = reshape(tf.transpose(dots, [1, 2, 0]), [batch, height, width, options.groups * rows * columns])
    if (options.kernel_size, options.stride, options.margin) != (1, 1, 0):
        volume = _patch_sum(_patch_sum(volume, 1, options), 2, options) / options.kernel_size**2
    if options.normalize != "sum":
        count = tf.maximum(tf.cast(channels // options.groups, a.dtype), 1)
        volume /= count if options.normalize == "mean" else tf.sqrt(count)
    return from_channels_last(cast(volume, dtype), options.data_format)
