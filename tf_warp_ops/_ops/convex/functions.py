"""Upsampling by a predicted mix of each pixel's neighbours."""

from __future__ import annotations

import math

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, cast, dims, reshape, sum_type
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, TensorLike
from tf_warp_ops._ops.pad.functions import pad


def _factor(channels: Dim) -> Dim:
    if not isinstance(channels, int):  # The reshape of the mask refuses a count that is not 9 f^2.
        return tf.cast(tf.sqrt(tf.cast(channels, tf.float32) / 9) + 0.5, tf.int32)
    factor = math.isqrt(channels // 9)
    if factor == 0 or 9 * factor**2 != channels:
        raise ValueError(f"mask must have 9 * factor^2 channels, such as 576 for a factor of 8; got {channels}.")
    return factor


@public
def convex_upsample(
    values: TensorLike, mask: TensorLike, *, boundary: Boundary = "constant", name: str | None = None
) -> tf.Tensor:
    """RAFT's upsampling: each new pixel is a mix, by a softmax, of the 3 x 3 coarse pixels around it.

    Args:
      values: `[N, H, W, C]`. They are not scaled, so RAFT passes `8 * flow`.
      mask: `[N, H, W, 9 f^2]`, logits of any float type. Channel `(3 i + j) f^2 + a f + b` weighs
        `values[Y + i - 1, X + j - 1]` in the result's pixel `(f Y + a, f X + b)`.
      boundary: What lies beyond the edge of `values`. RAFT's is zeros.
      name: A name for the operation.

    Returns:
      `[N, f H, f W, C]`, of the type of `values`.

    >>> tf_warp_ops.convex_upsample([[[[3.0]]]], tf.zeros([1, 1, 1, 36]), boundary="edge").numpy().ravel().tolist()
    [3.0, 3.0, 3.0, 3.0]
    """
    boundary = args.choice("boundary", boundary, args.BOUNDARIES)
    values = args.features("values", values, CHANNELS_LAST)
    wide = sum_type(values.dtype)
    mask = args.check_shape("mask", args.real("mask", mask, wide), [*values.shape[:3], None])
    (batch, height, width, channels), factor = dims(values), _factor(dims(mask)[3])
    args.check_elements([batch, height, width, channels, factor, factor])
    pixels = batch * height * width

    padded = pad(cast(values, wide), [[0, 0], [1, 1], [1, 1], [0, 0]], boundary)
    shifted = [padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)]
    neighbours = reshape(tf.concat(shifted, -1), [pixels, 9, channels, 1])

    # The mask is by far the largest tensor. It is never transposed, and the softmax divides the result and not it.
    # The mix is no matrix product, which a GPU would round to TF32 and run slowly on matrices this small.
    logits = reshape(cast(mask, wide), [pixels, 9, 1, factor * factor])
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 1, keepdims=True)))
    mixed = tf.reduce_sum(weights * neighbours, 1) / tf.reduce_sum(weights, 1)

    blocks = reshape(cast(mixed, values.dtype), [batch * height, width, channels, factor, factor])
    return reshape(tf.transpose(blocks, [0, 3, 1, 4, 2]), [batch, height * factor, width * factor, channels])
