"""Where the pixels of one camera, at given depths, appear in another."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, reshape
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops._ops.cameras.primitives import REPROJECT
from tf_warp_ops._ops.sampling.calls import check_matrix


@public
def reproject(depth: TensorLike, matrix: TensorLike, name: str | None = None, *, return_depth: bool = False) -> Any:
    """Each pixel's place in a second view, at its own depth or at each of K depths.

    Args:
      depth: `[N, H, W]`, or `[N, H, W, K]`.
      matrix: `[N, 3, 4]` or `[N, 4, 4]`, or one such matrix. It is `[R | t]` with both cameras' intrinsics
        multiplied in: `P_second @ inverse(P_first)` for 4 x 4 projection matrices.
      name: A name for the operation.
      return_depth: Whether to return `(coords, qz)`, where `qz` is the depth in the second view, shaped like `depth`.

    Returns:
      `[*depth.shape, 2]`, in float32 at least: `(qx / qz, qy / qz)` for `q = depth * R (x, y, 1) + t`. A depth of 0
      or less is a hole. Such a point, or one that is not in front of the second camera, or not finite, is put at
      -2^30, outside every image. Its `qz` is 0, and so are its gradients.

    >>> shift = [[1.0, 0, 0, -4], [0, 1, 0, 0], [0, 0, 1, 0]]
    >>> tf_warp_ops.reproject([[[1.0, 2.0]]], shift)[0, 0].numpy().tolist()
    [[-4.0, 0.0], [-1.0, 0.0]]
    """
    return_depth = args.flag("return_depth", return_depth)
    depth = args.floats("depth", depth)
    single = depth.shape.rank == 3
    depth = args.check_shape(
        "depth, [N, H, W] or [N, H, W, K],", tf.expand_dims(depth, 3) if single else depth, [None] * 4
    )
    dtype = sum_type(depth.dtype)
    matrix = args.coordinates("matrix", matrix, dtype, depth.shape.as_list()[1:3])
    matrix = check_matrix(matrix, dims(depth)[0], 3, always=not matrix.shape[-2:].is_fully_defined())
    if matrix.shape.as_list()[1:] != [3, 4]:
        matrix = reshape(matrix[:, :3], [dims(matrix)[0], 3, 4])
    coords, new_depth = REPROJECT(cast(depth, dtype), matrix, return_depth=return_depth)
    if single:
        coords, new_depth = tf.squeeze(coords, 3), tf.squeeze(new_depth, 3) if return_depth else new_depth
    return (coords, new_depth) if return_depth else coords
