"""The workloads on stock TensorFlow ops, as people write them by hand."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from unittest import mock

import tensorflow as tf

import tf_warp_ops


@contextlib.contextmanager
def portable_path() -> Iterator[None]:
    """Our functions on stock ops, with their long sums in float32, as they would be in a user's own gathers."""
    with tf_warp_ops.portable(), mock.patch("tf_warp_ops._core.stock.SHORT_SUM", math.inf):
        yield


def sample(images: tf.Tensor, coords: tf.Tensor) -> tf.Tensor:
    """Linear sampling with zeros outside: one gather for each corner."""
    size = images.shape[1:-1]
    flat = tf.reshape(images, [-1, images.shape[-1]])
    items = tf.reshape(tf.range(tf.shape(images)[0]), [-1] + [1] * (coords.shape.rank - 2))
    sides = []
    for x, length in zip(tf.unstack(coords, axis=-1)[::-1], size, strict=True):
        low = tf.floor(x)
        taps = [(tf.cast(low, tf.int32), 1 - (x - low)), (tf.cast(low, tf.int32) + 1, x - low)]
        sides.append([(tf.clip_by_value(i, 0, length - 1), tf.where((i >= 0) & (i < length), w, 0.0)) for i, w in taps])
    terms = []
    for corner in itertools.product(*sides):
        index = items
        for (i, _), length in zip(corner, size, strict=True):
            index = index * length + i
        terms.append(tf.gather(flat, index) * tf.expand_dims(math.prod(w for _, w in corner), -1))
    return tf.add_n(terms)


def warp(images: tf.Tensor, flow: tf.Tensor) -> tf.Tensor:
    axes = tf.meshgrid(*(tf.range(n, dtype=flow.dtype) for n in images.shape[1:-1]), indexing="ij")
    return sample(images, flow + tf.stack(axes[::-1], -1))


def correlation(a: tf.Tensor, b: tf.Tensor, shifts: Sequence[int]) -> tf.Tensor:
    reach, (height, width) = shifts[-1], a.shape[1:3]
    b = tf.pad(b, [[0, 0], [reach, reach], [reach, reach], [0, 0]])
    corners = itertools.product([reach + shift for shift in shifts], repeat=2)
    return tf.stack([tf.reduce_mean(a * b[:, y : y + height, x : x + width], -1) for y, x in corners], -1)


def all_pairs(first: tf.Tensor, second: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """RAFT's way: one pyramid of all pairs, with four levels, and a function that reads windows of radius 4 in it.

    It pools the features rather than the volume, and gathers each window's 10 x 10 pixels once for all 81 points.
    """
    batch, height, width, channels = first.shape
    pixels, levels = batch * height * width, [second]
    for _ in range(3):
        levels.append(tf.nn.avg_pool2d(levels[-1], 2, 2, "VALID"))
    scaled = tf.reshape(first, [batch, -1, channels]) / math.sqrt(channels)
    pyramid = [tf.matmul(scaled, tf.reshape(level, [batch, -1, channels]), transpose_b=True) for level in levels]

    def window(volume: tf.Tensor, level: tf.Tensor, xy: tf.Tensor) -> tf.Tensor:
        whole, (rows, columns) = tf.floor(xy), level.shape[1:3]
        t, steps = tf.cast(xy - whole, volume.dtype)[:, :, None, None], tf.range(-4, 6)
        x, y = (tf.cast(whole[:, i, None, None], tf.int32) + step for i, step in enumerate([steps[:, None], steps]))
        index = tf.clip_by_value(y, 0, rows - 1) * columns + tf.clip_by_value(x, 0, columns - 1)
        dots = tf.gather(tf.reshape(volume, [-1]), index + tf.range(pixels)[:, None, None] * (rows * columns))
        dots = tf.where((x >= 0) & (x < columns) & (y >= 0) & (y < rows), dots, tf.zeros((), dots.dtype))
        dots = dots[:, :-1] + t[:, 0] * (dots[:, 1:] - dots[:, :-1])
        return tf.reshape(dots[..., :-1] + t[:, 1] * (dots[..., 1:] - dots[..., :-1]), [batch, height, width, 81])

    def look_up(coords: tf.Tensor) -> tf.Tensor:
        xy = tf.reshape(coords, [pixels, 2])
        return tf.concat([window(pyramid[i], level, xy / 2**i) for i, level in enumerate(levels)], -1)

    return look_up
