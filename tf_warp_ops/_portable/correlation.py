"""Cost volumes as one product a displacement."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._options import Lookup, Sampling, Window
from tf_warp_ops._portable.axes import pad_axis
from tf_warp_ops._portable.sampling import sample
from tf_warp_ops._shapes import cast, dims, from_channels_last, positions, reshape, sum_type, to_channels_last


def _patch_sum(volume: tf.Tensor, axis: int, how: Window) -> tf.Tensor:
    length = (dims(volume)[axis] - 2 * how.margin + how.stride - 1) // how.stride
    border = how.kernel_size // 2 - how.margin
    padded = pad_axis(volume, axis, border, border)
    return tf.add_n([tf.gather(padded, tf.range(length) * how.stride + k, axis=axis) for k in range(how.kernel_size)])


def _channels(a: tf.Tensor, groups: int = 1) -> tf.Tensor:
    return tf.maximum(tf.cast(dims(a)[-1] // groups, a.dtype), 1)


def window_dot(a: tf.Tensor, b: tf.Tensor, how: Window) -> tf.Tensor:
    dtype = a.dtype
    a, b = (cast(to_channels_last(x, how.data_format), sum_type(dtype)) for x in (a, b))
    batch, height, width, channels = dims(a)
    y, x = positions([height, width], tf.int32)
    y_low, y_high, x_low, x_high = (n * how.dilation for n in how.window)
    top, left = max(-y_low, 0), max(-x_low, 0)
    padded = tf.pad(b, [[0, 0], [top, max(y_high, 0)], [left, max(x_high, 0)], [0, 0]])
    dots = []
    for dy in range(y_low, y_high + 1, how.dilation):
        for dx in range(x_low, x_high + 1, how.dilation):
            products = a * tf.slice(padded, [0, top + dy, left + dx, 0], [batch, height, width, channels])
            sums = tf.reduce_sum(reshape(products, [batch, height * width, how.groups, channels // how.groups]), -1)
            inside = (y >= -dy) & (y < height - dy) & (x >= -dx) & (x < width - dx)
            dots.append(tf.where(reshape(inside, [1, height * width, 1]), sums, tf.zeros((), a.dtype)))
    volume = reshape(tf.stack(dots, -1), [batch, height, width, how.groups * len(dots)])
    if (how.kernel_size, how.stride, how.margin) != (1, 1, 0):
        volume = _patch_sum(_patch_sum(volume, 1, how), 2, how) / how.kernel_size**2
    if how.normalize != "sum":
        volume /= _channels(a, how.groups) if how.normalize == "mean" else tf.sqrt(_channels(a, how.groups))
    return from_channels_last(cast(volume, dtype), how.data_format)


def lookup_dot(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, how: Lookup) -> tf.Tensor:
    dtype = a.dtype
    a, b = cast(a, coords.dtype), cast(b, coords.dtype)
    batch, height, width, channels = dims(a)
    centres = reshape(coords, [dims(coords)[0], height * width, 1, 2]) / 2**how.level
    own = reshape(a, [batch, height * width, 1, channels])
    steps = range(-how.radius, how.radius + 1)
    lines = []
    for slow in steps:  # One line of the window at a time bounds the memory.
        offsets = tf.constant(
            [(slow, fast) if how.window_order == "xy" else (fast, slow) for fast in steps], coords.dtype
        )
        lines.append(tf.reduce_sum(own * sample(b, centres + offsets, tf.zeros((), b.dtype), (), Sampling()), -1))
    return cast(reshape(tf.concat(lines, -1), [batch, height, width, len(steps) ** 2]) / tf.sqrt(_channels(a)), dtype)
