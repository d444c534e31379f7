"""The portable path: samples of the second feature map, multiplied by the first."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.shapes import cast, dims, reshape
from tf_warp_ops._ops.lookup.options import Lookup
from tf_warp_ops._ops.sampling.options import Sampling
from tf_warp_ops._ops.sampling.portable import sample


def lookup_dot(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, options: Lookup) -> tf.Tensor:
    dtype = a.dtype
    a, b = cast(a, coords.dtype), cast(b, coords.dtype)
    batch, height, width, channels = dims(a)
    centres = reshape(coords, [dims(coords)[0], height * width, 1, 2]) / 2**options.level
    own = reshape(a, [batch, height * width, 1, channels])
    steps = range(-options.radius, options.radius + 1)
    lines = []
    for slow in steps:  # One line of the window at a time bounds the memory.
        offsets = tf.constant(
            [(slow, fast) if options.window_order == "xy" else (fast, slow) for fast in steps], coords.dtype
        )
        lines.append(tf.reduce_sum(own * sample(b, centres + offsets, tf.zeros((), b.dtype), (), Sampling()), -1))
    return cast(
        reshape(tf.concat(lines, -1), [batch, height, width, len(steps) ** 2])
        / tf.sqrt(tf.maximum(tf.cast(channels, a.dtype), 1)),
        dtype,
    )
