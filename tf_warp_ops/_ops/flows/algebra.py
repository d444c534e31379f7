"""Determinants and inverses of small matrices, written out.

`tf.linalg.inv` raises for the whole batch if one matrix is singular, waits for the GPU, and does not export.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.shapes import dims, reshape
from tf_warp_ops._core.stock import nan_unless


def determinant(rows: Sequence[Sequence[tf.Tensor]]) -> tf.Tensor:
    """Of a matrix whose entries are tensors, by expansion along the first row."""
    if len(rows) == 1:
        return rows[0][0]
    terms = [x * determinant([[*row[:k], *row[k + 1 :]] for row in rows[1:]]) for k, x in enumerate(rows[0])]
    return sum(terms[2::2], terms[0]) - terms[1]


@functools.cache
def _cofactor_terms(n: int) -> tuple[list[list[int]], list[float]]:
    """The products that make up an adjugate, entry by entry: the flat places of their factors, and their signs."""
    places, signs = [], []
    for i, j, order in itertools.product(range(n), range(n), itertools.permutations(range(n))):
        if order[j] == i:
            places.append([n * row + column for row, column in enumerate(order) if row != j])
            signs.append((-1.0) ** sum(a > b for a, b in itertools.combinations(order, 2)))
    return np.transpose(places).tolist(), signs


def projective_inverse(matrix: tf.Tensor) -> tf.Tensor:
    """The inverses of `[N, n, n]`, or NaN for a matrix whose determinant is zero to within its rounding."""
    batch, n = dims(matrix)[0], int(dims(matrix)[2])
    places, signs = _cofactor_terms(n)
    first, *others = (tf.gather(reshape(matrix, [batch, n * n]), each, axis=1) for each in places)
    terms = reshape(
        math.prod(others, start=first * tf.constant(signs, matrix.dtype)), [batch, n, n, len(signs) // n**2]
    )
    expansion = terms[:, :, 0] * tf.expand_dims(matrix[:, 0], 2)
    total, scale = (tf.reduce_sum(x, [1, 2], keepdims=True) for x in (expansion, tf.abs(expansion)))
    regular = tf.abs(total) > 2.0 ** (-51 if matrix.dtype == tf.float64 else -22) * scale
    return tf.reduce_sum(terms, 3) / (total + nan_unless(regular, matrix.dtype))
