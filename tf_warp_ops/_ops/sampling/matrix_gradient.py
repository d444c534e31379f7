"""The gradient of the matrix of a transform."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.matrices import apply_rows, with_denominator
from tf_warp_ops._core.shapes import dims, positions, reorder
from tf_warp_ops._core.types import Indexing
from tf_warp_ops._ops.resize import primitives as resizing


def matrix_gradient(per_point: tf.Tensor, matrix: tf.Tensor, indexing: Indexing) -> tf.Tensor:
    """From each point's gradient `[N, *size, R]` to that of the matrix that placed it."""
    size = dims(per_point)[1:-1]
    rank = len(size)
    if matrix.shape[1] != rank:
        placed = apply_rows(with_denominator(matrix, rank), reorder(positions(size, matrix.dtype), indexing))
        # Where the denominator is zero, so is the point's gradient.
        denominator = tf.where(tf.equal(placed[..., rank:], 0), tf.constant(1, matrix.dtype), placed[..., rank:])
        along = -tf.reduce_sum(per_point * placed[..., :rank], -1, keepdims=True) / denominator
        per_point = tf.concat([per_point, along], -1) / denominator
    # TensorFlow sums a middle axis slowly. The adjoint of a corner-aligned resize reads the gradients at
    # the speed of memory, and keeps their sum and their first moments.
    if not all(isinstance(n, int) and n > 0 for n in size):  # Resizing needs a pixel.
        size = [n + 1 for n in size]
        per_point = tf.pad(per_point, [[0, 0], *[[0, 1]] * rank, [0, 0]])
    coarse = [n // 16 + 2 for n in size]
    per_point = resizing.ADJOINT.native(per_point, coarse, align="corners")
    spacings = [tf.cast(n - 1, matrix.dtype) / tf.cast(m - 1, matrix.dtype) for n, m in zip(size, coarse, strict=True)]
    places = [index * spacing for index, spacing in zip(positions(coarse, matrix.dtype), spacings, strict=True)]
    homogeneous = apply_rows(tf.eye(rank + 1, batch_shape=[1], dtype=matrix.dtype), reorder(places, indexing))
    moments = tf.reduce_sum(per_point[..., tf.newaxis] * homogeneous[..., tf.newaxis, :], list(range(1, rank + 1)))
    return moments[:, : dims(matrix)[1]]
