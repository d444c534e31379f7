"""The portable path. A bin's weight for a pixel is one for the row times one for the column.

With a fixed ratio, every bin gathers the same number of taps. With an adaptive one their number depends on the boxes,
which neither XLA nor a bound on memory allows. There each bin has a weight for every row and for every column, most of
them zero, and two matrix products apply them. Every box then costs the same, whatever its size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import Piece, gathered_sums, in_turn
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.stock import is_finite, order_of, select

# Where a box that is not finite is put: so far before the image that it stays outside when widened to a pixel.
_OUTSIDE = -4.0
# The first matrix product leaves a whole row of the image for each row of bins. So the boxes go in pieces that make
# this many numbers, but in no more pieces than keep an exported file small.
_PIECE_SIZE = 2**22
_MAX_PIECES = 16


class _Side:
    """The bins of boxes `[M, 4]` along one axis, which is 0 for x. Its tensors are `[M, 1, 1]`."""

    def __init__(
        self, boxes: tf.Tensor, axis: int, extent: Dim, bins: Dim, aligned: bool, order: Sequence[int]
    ) -> None:
        self.extent, self.bins, self.dtype = extent, bins, boxes.dtype
        self.low, high = (reshape(boxes[:, i], [dims(boxes)[0], 1, 1]) - 0.5 * aligned for i in (axis, axis + 2))
        self.length = high - self.low
        # 1 where the high end moves the samples, and 0 where the legacy alignment has widened the side instead.
        self._stretches = 1 if aligned else self.number(self.length >= 1)
        if not aligned:
            self.length = tf.maximum(self.length, 1)
        self._of_high = order_of(order, axis + 2)
        self._order = order_of(order, axis) + self._of_high

    def number(self, x: Dim | tf.Tensor) -> tf.Tensor:
        return tf.cast(x, self.dtype)

    def _weights(self, fraction: tf.Tensor, progress: tf.Tensor, moves: tf.Tensor) -> list[tf.Tensor]:
        """Those of the two pixels around samples, or their derivatives. `progress` runs from 0 to 1 along the box."""
        if self._order == 0:
            return [1 - fraction, fraction]
        share = progress * self._stretches
        slope = self.number(moves) * (share if self._of_high else 1 - share) * (self._order == 1)
        return [-slope, slope]

    def taps(self, bin_index: tf.Tensor, ratio: int) -> list[tf.Tensor]:
        """The pixels that the bins `[P]` of each box read, whether those count, and their weights: `[2 ratio, M P]`."""
        steps = self.number(bin_index * ratio + tf.expand_dims(tf.range(ratio), 1)) + 0.5
        total, last = self.number(self.bins * ratio), self.number(self.extent - 1)
        position = self.low + self.length * steps / total
        inside, moves = (position >= -1) & (position <= last + 1), (position >= 0) & (position < last)
        clamped = select(moves, position, self.number(position >= 0) * last)
        whole = tf.stop_gradient(tf.floor(clamped))
        index = tf.cast(whole, tf.int32)
        pairs = [index, index + 1], [inside & (last >= 0), inside & (whole < last)]
        weights = [x / ratio for x in self._weights(clamped - whole, steps / total, moves)]
        shape = [2 * ratio, dims(position)[0] * dims(position)[2]]
        return [reshape(tf.transpose(tf.concat(pair, 1), [1, 0, 2]), shape) for pair in (*pairs, weights)]

    def _adaptive_count(self) -> tf.Tensor:
        """`ceil(length / bins)`, mended where an optimiser has multiplied by a rounded `1 / bins` instead."""
        length, bins = tf.stop_gradient(self.length), self.number(self.bins)
        nearest = tf.floor(length / bins + 0.5)
        return tf.maximum(nearest + self.number(nearest * bins < length), 0)

    def dense(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each bin's weight for every pixel, `[M, bins, extent]`; and its first tap and the end of its taps.

        A cell lies between two adjacent pixels, or beside the image. The weights are linear within one, so its samples
        act as their count times one sample at their mean.
        """
        count = self._adaptive_count()
        total = tf.maximum(count, 1) * self.number(self.bins)
        edges, extent = self.number(tf.range(self.extent + 2) - 1), self.number(self.extent)
        length = select(count > 0, self.length, tf.constant(1, self.dtype))
        passed = tf.stop_gradient((edges - self.low) * total / length - 0.5)
        # The samples before each edge. One that is exactly on the last edge is still inside.
        before = tf.concat([tf.math.ceil(passed[:, :, :-1]), tf.floor(passed[:, :, -1:]) + 1], 2)
        first = tf.expand_dims(self.number(tf.range(self.bins)), 1) * count
        before = tf.minimum(tf.maximum(before, first), first + count)
        samples, progress = before[:, :, 1:] - before[:, :, :-1], (before[:, :, 1:] + before[:, :, :-1]) / 2 / total
        cell = edges[:-1]
        moves = (cell >= 0) & (cell < extent - 1)
        fraction = self.number(moves) * (self.low - cell + length * progress) + self.number(cell < 0)
        left, right = (x * (samples / tf.maximum(count, 1)) for x in self._weights(fraction, progress, moves))

        used, tap = tf.minimum(samples, 1), tf.maximum(cell, 0)
        end = tf.reduce_max(used * tf.minimum(tap + 2, extent), 2)
        start = tf.minimum(extent - tf.reduce_max(used * (extent - tap), 2), end)
        return left[:, :, 1:] + right[:, :, :-1], tf.cast(start, tf.int32), tf.cast(end, tf.int32)


def _fixed(images: tf.Tensor, items: tf.Tensor, x: _Side, y: _Side, ratio: int) -> tf.Tensor:
    """`items` `[M]` holds each box's batch element."""
    batch, height, width, channels = dims(images)
    cells = tf.range(y.bins * x.bins)
    rows, points = cells // x.bins, dims(items)[0] * y.bins * x.bins
    y_index, y_counts, y_weight = (tf.expand_dims(each, 1) for each in y.taps(rows, ratio))
    x_index, x_counts, x_weight = (tf.expand_dims(each, 0) for each in x.taps(cells - rows * x.bins, ratio))
    starts = reshape(tf.tile(tf.expand_dims(items * height, 1), tf.stack([1, y.bins * x.bins])), [points])
    taps = (starts + y_index) * width + x_index, y_counts & x_counts, y_weight * x_weight
    table = reshape(images, [batch * height * width, channels])
    return gathered_sums(table, *(reshape(each, [4 * ratio**2, points]) for each in taps))


def _count_within(marks: tf.Tensor, items: tf.Tensor, xs: Sequence[tf.Tensor], ys: Sequence[tf.Tensor]) -> tf.Tensor:
    """`[M, rows, columns, C]`: how many of `marks` `[N, H, W, C]` lie in each bin's range of `xs` and of `ys`."""
    batch, height, width, channels = dims(marks)
    padded = tf.pad(tf.cast(marks, tf.int32), [[0, 0], [1, 0], [1, 0], [0, 0]])
    above_left = reshape(tf.cumsum(tf.cumsum(padded, 1), 2), [batch * (height + 1) * (width + 1), channels])

    def corner(y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        row = tf.expand_dims(items, 1) * (height + 1) + y
        return tf.gather(above_left, tf.expand_dims(row * (width + 1), 2) + tf.expand_dims(x, 1))

    return corner(ys[1], xs[1]) - corner(ys[1], xs[0]) - corner(ys[0], xs[1]) + corner(ys[0], xs[0])


def _adaptive(images: tf.Tensor, items: tf.Tensor, x: _Side, y: _Side, count: Dim) -> tf.Tensor:
    batch, height, width, channels = dims(images)
    (x_weights, *xs), (y_weights, *ys) = x.dense(), y.dense()

    def piece(run: slice) -> Piece:
        def pool(planes: tf.Tensor, down: tf.Tensor, across: tf.Tensor) -> tf.Tensor:
            down, across = down[:, run], across[:, run]
            boxes = dims(down)[1]
            rows = tf.matmul(reshape(down, [batch, boxes * y.bins, height]), planes)
            rows = reshape(rows, [batch * boxes, y.bins, width, channels])
            means = tf.matmul(reshape(across, [batch * boxes, 1, x.bins, width]), rows)
            return reshape(means, [batch, boxes, y.bins * x.bins * channels])

        return pool

    # A pixel that is not finite would reach every bin through a weight of zero. It goes only to those that read it.
    finite, zero = is_finite(images), tf.constant(0, images.dtype)
    tensors = [
        reshape(select(finite, images, zero), [batch, height, width * channels]),
        reshape(y_weights, [batch, count, y.bins * height]),
        reshape(x_weights, [batch, count, x.bins * width]),
    ]
    numbers = batch * count * y.bins * width * channels
    pieces = min(numbers // _PIECE_SIZE + 1, _MAX_PIECES) if isinstance(numbers, int) else _MAX_PIECES
    pieces = min(pieces, max(count, 1)) if isinstance(count, int) else pieces
    runs = [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
    means = tf.concat(in_turn([piece(run) for run in runs], *tensors), 1)
    spoiled = select(_count_within(tf.logical_not(finite), items, xs, ys) > 0, zero + math.nan, zero)
    return means + reshape(spoiled, dims(means))


def align(
    images: tf.Tensor,
    boxes: tf.Tensor,
    size: Sequence[Dim],
    *,
    sampling_ratio: int,
    aligned: bool,
    order: Sequence[int] = (),
) -> tf.Tensor:
    (batch, height, width, channels), (lists, given, _) = dims(images), dims(boxes)
    count = given
    if not isinstance(given, int):  # Runtimes fail on empty tensors, so spare boxes see to it that no piece is one.
        count = tf.maximum(given, 1 if sampling_ratio else _MAX_PIECES)
        boxes = tf.concat([boxes, tf.zeros([lists, count - given, 4], boxes.dtype)], 1)
    index = tf.range(batch * count)
    items = index // tf.maximum(count, 1)
    listed = reshape(boxes, [lists * count, 4])
    if not (isinstance(lists, int) and isinstance(batch, int) and lists == batch):
        listed = reshape(tf.gather(boxes, tf.minimum(tf.range(batch), lists - 1)), [batch * count, 4])
    finite = tf.reduce_all(is_finite(listed[:, 2:] - listed[:, :2]), 1, keepdims=True)
    listed = select(finite, listed, tf.constant(_OUTSIDE, boxes.dtype))
    x, y = _Side(listed, 0, width, size[1], aligned, order), _Side(listed, 1, height, size[0], aligned, order)
    wide = cast(images, boxes.dtype)
    means = _fixed(wide, items, x, y, sampling_ratio) if sampling_ratio else _adaptive(wide, items, x, y, count)
    means = cast(reshape(means, [batch, count, *size, channels]), images.dtype)
    return means if isinstance(given, int) else means[:, :given]


def adjoint(
    means: tf.Tensor,
    boxes: tf.Tensor,
    size: Sequence[Dim],
    *,
    sampling_ratio: int,
    aligned: bool,
    order: Sequence[int] = (),
) -> tf.Tensor:
    batch, _, rows, columns, channels = dims(means)

    def forward(images: tf.Tensor) -> tf.Tensor:
        return align(images, boxes, [rows, columns], sampling_ratio=sampling_ratio, aligned=aligned, order=order)

    return pullback(forward, [tf.zeros([batch, *size, channels], means.dtype)], means)[0]
