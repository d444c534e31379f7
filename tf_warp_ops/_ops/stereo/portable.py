"""The portable path. The 2 radius + 1 points of a window share one fraction, and so read only 2 radius + 2 columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.exact import Split, split
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.shapes import Dim, dims, product, reshape, with_batch_of
from tf_warp_ops._core.stock import blend, index_type, linear_weights, opaque_range, opaque_zero, select, with_spare_row


def _read_rows(level: tf.Tensor, pixels: Dim, columns: tf.Tensor) -> tf.Tensor:
    """Each pixel's row of `level` at its whole `columns` `[K, pixels]`, with zeros outside."""
    length = dims(level)[3]
    total = product([pixels, length])
    dtype = index_type(total)
    index = opaque_range(pixels, opaque_zero(level), dtype) * tf.cast(length, dtype) + cast(columns, dtype)
    index = tf.where((columns >= 0) & (columns < length), index, tf.cast(total, dtype))
    return reshape(tf.gather(with_spare_row(reshape(level, [total, 1])), index), dims(columns))


def _window(level: tf.Tensor, pixels: Dim, x: Split, radius: int, order: int) -> tf.Tensor:
    """`[2 radius + 1, pixels]`, around `x` `[pixels]`."""
    t, columns = x.fraction, x.cell + tf.expand_dims(tf.range(-radius, radius + 2), 1)
    values = cast(_read_rows(level, pixels, columns), t.dtype)
    window = blend(tf.stack([values[:-1], values[1:]]), tf.expand_dims(tf.stack(linear_weights(t, order)), 1))
    within = tf.not_equal(columns[:-1], -1) | tf.not_equal(t, 0)  # A point at exactly -1 is outside.
    return select(within, window, tf.constant(0, t.dtype))


def lookup(
    pyramid: list[tf.Tensor], x: tf.Tensor, radius: int, order: Sequence[int] = (), lookups: int = 1
) -> tf.Tensor:
    if lookups > 1:
        return tf.concat([lookup(pyramid, each, radius, order) for each in tf.split(x, lookups, 1)], 1)
    shape = dims(pyramid[0])[:3]
    pixels = product(shape)
    columns = split(x, lambda x: reshape(with_batch_of(x, pyramid[0]), [pixels]))
    levels = [_window(level, pixels, columns.halved(i), radius, sum(order)) for i, level in enumerate(pyramid)]
    windows = tf.concat([level * 0.5**i if any(order) else level for i, level in enumerate(levels)], 0)
    return cast(reshape(tf.transpose(windows), [*shape, len(pyramid) * (2 * radius + 1)]), pyramid[0].dtype)


def scatter(windows: tf.Tensor, x: tf.Tensor, lengths: Sequence[Dim], N: int, **attributes: Any) -> list[tf.Tensor]:
    batch, height, width, _ = dims(windows)
    blanks = [
        tf.zeros([batch, height // attributes.get("lookups", 1), width, length], windows.dtype)
        for length in lengths[:N]
    ]
    return pullback(lambda *pyramid: lookup(list(pyramid), x, **attributes), blanks, windows)
