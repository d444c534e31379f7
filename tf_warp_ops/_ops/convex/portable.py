"""The portable path, in a few ops that XLA fuses.

The mask is by far the largest tensor. It is never transposed, and the softmax divides the result and not it. The mix
is no matrix product, which a GPU would round to TF32 and run slowly on matrices this small.
"""

from __future__ import annotations

import math

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.shapes import Dim, dims, reshape


def factor_of(channels: Dim) -> Dim:
    """The f of a mask with 9 f^2 channels."""
    if isinstance(channels, int):
        return math.isqrt(channels // 9)
    return tf.cast(tf.sqrt(tf.cast(channels, tf.float32) / 9) + 0.5, tf.int32)


def upsample(padded: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    (batch, height, width, channels), factor = dims(padded), factor_of(dims(mask)[3])
    height, width = height - 2, width - 2
    pixels = batch * height * width

    shifted = [padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)]
    neighbours = reshape(tf.concat(shifted, -1), [pixels, 9, channels, 1])
    logits = reshape(cast(mask, padded.dtype), [pixels, 9, 1, factor * factor])
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 1, keepdims=True)))
    mixed = tf.reduce_sum(weights * neighbours, 1) / tf.reduce_sum(weights, 1)

    blocks = reshape(mixed, [batch * height, width, channels, factor, factor])
    return reshape(tf.transpose(blocks, [0, 3, 1, 4, 2]), [batch, height * factor, width * factor, channels])


def gradients(padded: tf.Tensor, mask: tf.Tensor, fine: tf.Tensor) -> list[tf.Tensor]:
    return pullback(upsample, [padded, mask], fine)
