"""Applying affine and projective matrices to points."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.exact import Tracked
from tf_warp_ops._core.shapes import reshape


def place(matrix: Tracked, components: Sequence[tf.Tensor | Tracked]) -> Tracked:
    """`[N, rows, R + 1]` matrices times `(*components, 1)`, as `[N, *size, rows]`.

    This is written out because a GPU's matrix product rounds float32 to 10 bits.
    """
    shape = [*matrix.dims[:1], *[1] * len(components), matrix.dims[1]]

    def column(index: int) -> Tracked:
        return matrix.moved(lambda x: reshape(x[:, :, index], shape))

    total = column(len(components))
    for index, component in enumerate(components):
        spread = functools.partial(tf.expand_dims, axis=-1)
        total += column(index) * (component.moved(spread) if isinstance(component, Tracked) else spread(component))
    return total


def apply_rows(matrix: tf.Tensor, components: Sequence[tf.Tensor]) -> tf.Tensor:
    """`place`, in floats alone."""
    return place(Tracked(matrix), components).value


def with_denominator(matrix: tf.Tensor, rank: int) -> tf.Tensor:
    """Affine or projective matrices as projective ones."""
    last = tf.zeros_like(matrix[:, :1]) + tf.constant([0] * rank + [1], matrix.dtype)
    return tf.concat([matrix, last], 1)[:, : rank + 1]
