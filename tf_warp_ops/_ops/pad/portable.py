"""The portable path: one gather, whose index is as long as the result has rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.shapes import Dim, dims, known, product, reshape
from tf_warp_ops._core.stock import fold, gather, index_type, summable, with_spare_row
from tf_warp_ops._core.types import Boundary


def pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
    shape = dims(x)
    padded = [size + before + after for size, (before, after) in zip(shape, pairs, strict=True)]
    # The axes after the last one that changes make up a row.
    leading = max((axis + 1 for axis, pair in enumerate(pairs) if known(pair) != [0, 0]), default=0)
    if leading == 0:
        return tf.identity(x)
    if 0 in known(padded):
        return reshape(tf.reshape(x, [-1])[:0], padded)

    count, lengths = product(shape[:leading]), padded[:leading]
    static = [abs(n) for n in (count, product(lengths), *(pair[0] for pair in pairs)) if isinstance(n, int)]
    dtype = index_type(2 * max(static, default=0))
    if None in known(padded):  # An empty result needs no index, however long its other axes are.
        any_element = functools.reduce(tf.minimum, [n for n in padded if not isinstance(n, int)], tf.constant(1))
        lengths = [n * any_element for n in lengths]
    index, inside = tf.zeros([1], dtype), tf.ones([1], tf.bool)
    for size, length, (before, _) in zip(shape, lengths, pairs, strict=False):
        size, length, before = (n if isinstance(n, int) else cast(n, dtype) for n in (size, length, before))
        source = tf.range(length, dtype=dtype) - before
        index = tf.reshape(tf.expand_dims(index, 1) * size + fold(source, size, boundary), [-1])
        if boundary == "constant":
            inside = tf.reshape(tf.expand_dims(inside, 1) & (source >= 0) & (source < size), [-1])

    rows = reshape(summable(x), [count, product(shape[leading:])])
    if boundary == "constant":
        rows, index = with_spare_row(rows, cast(constant, rows.dtype)), tf.where(inside, index, tf.cast(count, dtype))
    return cast(reshape(gather(rows, index), padded), x.dtype)


def adjoint(padded: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
    blank = tf.zeros([n - sum(pair) for n, pair in zip(dims(padded), pairs, strict=True)], padded.dtype)
    return pullback(lambda x: pad(x, tf.zeros((), padded.dtype), pairs, boundary), [blank], padded)[0]
