"""Applying affine and projective matrices to points."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.shapes import dims, reshape


def apply_rows(matrix: tf.Tensor, components: Sequence[tf.Tensor]) -> tf.Tensor:
    """`[N, rows, R + 1]` matrices times `(*components, 1)`, as `[N, *size, rows]`.

    This is written out because a GPU's matrix product rounds float32 to 10 bits.
    """
    shape = [*dims(matrix)[:1], *[1] * len(components), dims(matrix)[1]]
    columns = [reshape(column, shape) for column in tf.unstack(matrix, len(components) + 1, axis=2)]
    total = columns[-1]
    for column, component in zip(columns, components, strict=False):
        total += column * tf.expand_dims(component, -1)
    return total


def with_denominator(matrix: tf.Tensor, rank: int) -> tf.Tensor:
    """Affine or projective matrices as projective ones."""
    last = tf.zeros_like(matrix[:, :1]) + tf.constant([0] * rank + [1], matrix.dtype)
    return tf.concat([matrix, last], 1)[:, : rank + 1]
