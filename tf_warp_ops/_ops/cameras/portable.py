"""The portable path. What is not finite is replaced before any product, whose gradient it would otherwise reach."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.exact import FAR, Split, Tracked, is_rounded
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.shapes import dims, reshape, with_batch_of
from tf_warp_ops._core.stock import is_finite, opaque_range, opaque_zero, select

_ROOT_OF_FAR = 2.0**15  # float16 does not hold FAR.


def reproject(depth: tf.Tensor, matrix: tf.Tensor, return_depth: bool = False) -> list[tf.Tensor]:
    (_, height, width, _), opaque, zero = dims(depth), opaque_zero(depth), tf.constant(0, depth.dtype)
    y, x = (
        reshape(opaque_range(height, opaque), [1, height, 1, 1]),
        reshape(opaque_range(width, opaque), [1, 1, width, 1]),
    )
    known = (depth > 0) & is_finite(depth)
    depths, entries = Tracked.of(depth).with_value(select(known, depth, zero)), Tracked.of(matrix)

    def entry(row: int, column: int) -> Tracked:
        return entries.moved(lambda m: reshape(m[:, row, column], [dims(matrix)[0], 1, 1, 1]))

    qx, qy, qz = (depths * (entry(i, 2) + entry(i, 0) * x + entry(i, 1) * y) + entry(i, 3) for i in range(3))
    largest = tf.maximum(tf.abs(qx.value), tf.abs(qy.value))
    seen = (
        known
        & is_finite(qz.value)
        & is_finite(qx.value + qy.value)
        & (largest / _ROOT_OF_FAR < qz.value * _ROOT_OF_FAR)
    )
    divisor = qz.with_value(select(seen, qz.value, zero + 1))
    coords = [q.with_value(select(seen, q.value, zero)) / divisor for q in (qx, qy)]
    new_depth = select(seen, qz.value, zero) if return_depth else qz.value[..., :0]
    if qz.steps is None:
        return [tf.stack([select(seen, each.value, zero - FAR) for each in coords], -1), new_depth]

    # A converter may quantise the graph, so the positions are put together last.
    is_used = is_rounded(opaque)
    seen = (is_used & (depths.steps > 0) & (qz.steps > 0)) | (tf.logical_not(is_used) & seen)
    parts = [each.split(opaque) for each in coords]
    cells = tf.stack([tf.where(seen, each.cell, -FAR) for each in parts], -1)
    fractions = tf.stack([select(seen, each.fraction, zero) for each in parts], -1)
    return [Split(cells, fractions, fractions).joined(), new_depth]


def gradients(
    depth: tf.Tensor, matrix: tf.Tensor, coords: tf.Tensor, new_depth: tf.Tensor, return_depth: bool = False
) -> list[tf.Tensor]:
    """The matrix's is that of each batch element, even if they share one."""
    inputs = [depth, with_batch_of(matrix, depth)]
    return pullback(lambda depth, matrix: reproject(depth, matrix, return_depth), inputs, [coords, new_depth])
