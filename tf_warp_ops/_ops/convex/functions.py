"""Upsampling by a predicted mix of each pixel's neighbours."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, maximum
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, TensorLike
from tf_warp_ops._ops.convex.portable import factor_of
from tf_warp_ops._ops.convex.primitives import UPSAMPLE
from tf_warp_ops._ops.pad.functions import pad
from tf_warp_ops._ops.sampling.calls import check_pixels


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
    mask = args.check_shape("mask", args.real("mask", mask, wide), [*dims(values)[:3], None])
    channels = dims(mask)[3]
    factor = maximum(factor_of(channels), 1)
    message = "mask must have 9 * factor^2 channels, such as 576 for a factor of 8; got {}."
    mask = require(mask, [channels - 9 * factor * factor], message, channels)
    args.check_elements([*dims(values), factor, factor])
    if not mask.dtype.is_floating or sum_type(mask.dtype) != wide:
        mask = cast(mask, wide)
    values = check_pixels(values, dims(values)[1:3], [], boundary)
    padded = pad(cast(values, wide), [[0, 0], [1, 1], [1, 1], [0, 0]], boundary)
    return cast(UPSAMPLE(padded, mask), values.dtype)
