"""Upsampling by a predicted mix of each pixel's neighbours."""

from __future__ import annotations

import functools
import math

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.backend import is_portable, is_traced_for_xla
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


def _mix_at_once(logits: tf.Tensor, neighbours: tf.Tensor) -> tf.Tensor:
    """`[P, 9, 1, f^2]` and `[P, 9, C, 1]` give `[P, C, f^2]`, in a few ops that XLA fuses.

    The mask is by far the largest tensor. It is never transposed, and the softmax divides the result and not it.
    The mix is no matrix product, which a GPU would round to TF32 and run slowly on matrices this small.
    """
    weights = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 1, keepdims=True)))
    return tf.reduce_sum(weights * neighbours, 1) / tf.reduce_sum(weights, 1)


def _mix_by_neighbour(logits: tf.Tensor, neighbours: tf.Tensor) -> tf.Tensor:
    """The same from tensors a ninth of the size, which spares a CPU most of its page faults and cache misses."""
    parts = tf.unstack(logits, 9, 1)
    largest = functools.reduce(tf.maximum, map(tf.stop_gradient, parts))
    weights = [tf.exp(part - largest) for part in parts]
    return tf.add_n([w * x for w, x in zip(weights, tf.unstack(neighbours, 9, 1), strict=True)]) / tf.add_n(weights)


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

    logits = reshape(cast(mask, wide), [pixels, 9, 1, factor * factor])
    at_once = tf.config.get_visible_devices("GPU") or is_traced_for_xla() or is_portable()
    mixed = (_mix_at_once if at_once else _mix_by_neighbour)(logits, neighbours)

    blocks = reshape(cast(mixed, values.dtype), [batch * height, width, channels, factor, factor])
    return reshape(tf.transpose(blocks, [0, 3, 1, 4, 2]), [batch, height * factor, width * factor, channels])
