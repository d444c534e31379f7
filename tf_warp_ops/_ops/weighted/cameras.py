"""Where the pixels of one camera, at given depths, appear in another."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.matrices import apply_rows
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, positions
from tf_warp_ops._core.stock import select
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops._ops.sampling.calls import check_matrix

# Further from the origin than any image reaches, since an axis has 10^9 pixels at most.
FAR = 2.0**30


@public
def reproject(depth: TensorLike, matrix: TensorLike, name: str | None = None) -> tf.Tensor:
    """Each pixel's place in a second view, for each of K depths.

    Args:
      depth: `[N, H, W, K]`.
      matrix: `[N, 3, 4]` or `[N, 4, 4]`, or one such matrix. It is `[R | t]` with both cameras' intrinsics
        multiplied in: `P_second @ inverse(P_first)` for 4 x 4 projection matrices.
      name: A name for the operation.

    Returns:
      `[N, H, W, K, 2]`, in float32 at least: `(qx / qz, qy / qz)` for `q = depth * R (x, y, 1) + t`. A depth of 0
      or less is a hole. Such a point, or one that is not in front of the second camera, or not finite, is put at
      -2^30, outside every image, with zero gradients.

    >>> shift = [[1.0, 0, 0, -4], [0, 1, 0, 0], [0, 0, 1, 0]]
    >>> tf_warp_ops.reproject([[[[1.0, 2.0]]]], shift)[0, 0, 0].numpy().tolist()
    [[-4.0, 0.0], [-2.0, 0.0]]
    """
    depth = args.check_shape("depth, [N, H, W, K],", args.floats("depth", depth), [None] * 4)
    dtype = sum_type(depth.dtype)
    matrix = args.coordinates("matrix", matrix, dtype, depth.shape.as_list()[1:3])
    matrix = check_matrix(matrix, dims(depth)[0], 3, always=True)[:, :3]
    rotation, translation = tf.split(matrix, [3, 1], 2)
    y, x = positions(dims(depth)[1:3], dtype)
    rays = apply_rows(rotation, [x, y])

    # What is not finite is replaced before any product, whose gradient it would otherwise reach.
    depth, zero = cast(depth, dtype), tf.constant(0, dtype)
    finite = (depth > 0) & (depth <= dtype.max)
    depth = select(finite, depth, zero)
    qx, qy, qz = (depth * rays[..., i : i + 1] + tf.expand_dims(translation[:, i : i + 1], 2) for i in range(3))
    seen = finite & (qz > 0) & (tf.abs(qx) < FAR * qz) & (tf.abs(qy) < FAR * qz)
    qz = select(seen, qz, zero + 1)
    return tf.stack([select(seen, select(seen, q, zero) / qz, zero - FAR) for q in (qx, qy)], -1)
