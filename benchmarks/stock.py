"""The workloads on stock TensorFlow ops, as people write them by hand."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import tensorflow as tf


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


def all_pairs_lookups(first: tf.Tensor, second: tf.Tensor, centres: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """RAFT's way: one pyramid of all pairs, with four levels, and a window of radius 4 about each of `centres`."""
    batch, height, width, channels = first.shape
    first, second = (tf.reshape(x, [batch, height * width, channels]) for x in (first, second))
    pyramid = [tf.reshape(tf.matmul(first, second, transpose_b=True) / math.sqrt(channels), [-1, height, width, 1])]
    for _ in range(3):
        pyramid.append(tf.nn.avg_pool2d(pyramid[-1], 2, 2, "VALID"))
    window = tf.constant(list(itertools.product(range(-4, 5), repeat=2)), tf.float32)
    return [
        tf.concat([sample(level, tf.reshape(xy, [-1, 1, 2]) / 2**i + window) for i, level in enumerate(pyramid)], 1)
        for xy in centres
    ]
