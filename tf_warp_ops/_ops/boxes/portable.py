"""The portable path. A bin's weight for a pixel is one for the row times one for the column.

With a fixed ratio, every bin gathers the same number of taps. With an adaptive one their number depends on the boxes,
which neither XLA nor a bound on memory allows. There each bin has a weight for every row and for every column, most of
them zero, and two matrix products apply them. Every box then costs the same, whatever its size.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.exact import Tracked
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import Piece, gathered_sums, in_turn
from tf_warp_ops._core.shapes import Dim, dims, maximum, reshape
from tf_warp_ops._core.stock import is_finite, nan_unless, opaque_range, opaque_zero, order_of, select
from tf_warp_ops._ops.boxes.sides import Side

# The first matrix product leaves a whole row of the image for each row of bins. So the boxes go in pieces that make
# this many numbers, but in no more pieces than keep an exported file small.
_PIECE_SIZE = 2**22
_MAX_PIECES = 16


class Lists(NamedTuple):
    """The boxes of all batch elements as one list.

    Each element's list is made up with zeros to a multiple of some number. One of unknown length is never left empty,
    since runtimes fail on that.
    """

    batch: Dim
    given: Dim
    length: Dim
    zero: Dim

    @staticmethod
    def of(images: tf.Tensor, boxes: tf.Tensor, multiple: int = 1) -> Lists:
        given = dims(boxes)[1]
        length = ((given if isinstance(given, int) else maximum(given, 1)) + multiple - 1) // multiple * multiple
        return Lists(dims(images)[0], given, length, opaque_zero(images))

    def _is_padded(self) -> bool:
        return not isinstance(self.given, int) or self.given != self.length

    def items(self) -> tf.Tensor:
        """`[M]`: the batch element of each box."""
        return opaque_range(self.batch * self.length, self.zero) // maximum(self.length, 1)

    def flat(self, x: tf.Tensor) -> tf.Tensor:
        """From `[N or 1, B, 4]` to `[M, 4]`."""
        lists = dims(x)[0]
        if self._is_padded():
            x = tf.concat([x, tf.zeros([lists, self.length - self.given, 4], x.dtype)], 1)
        if not (isinstance(lists, int) and isinstance(self.batch, int) and lists == self.batch):
            x = tf.gather(x, tf.minimum(tf.range(self.batch), lists - 1))
        return reshape(x, [self.batch * self.length, 4])

    def split(self, means: tf.Tensor, size: Sequence[Dim], channels: Dim) -> tf.Tensor:
        """The means of all boxes as `[N, B, *size, C]`."""
        means = reshape(means, [self.batch, self.length, *size, channels])
        return means[:, : self.given] if self._is_padded() else means


def _fixed(images: tf.Tensor, items: tf.Tensor, x: Side, y: Side, ratio: int) -> tf.Tensor:
    """`items` `[M]` holds each box's batch element."""
    batch, height, width, channels = dims(images)
    cells = opaque_range(y.bins * x.bins, x.zero)
    rows, points = cells // x.bins, dims(items)[0] * y.bins * x.bins
    y_index, y_counts, y_weight = (tf.expand_dims(each, 1) for each in y.taps(rows, ratio))
    x_index, x_counts, x_weight = (tf.expand_dims(each, 0) for each in x.taps(cells - rows * x.bins, ratio))
    starts = reshape(tf.tile(tf.expand_dims(items * height, 1), tf.stack([1, y.bins * x.bins])), [points])
    taps = (starts + y_index) * width + x_index, y_counts & x_counts, y_weight * x_weight
    shape: list[Dim] = [4 * ratio**2, points]
    table = reshape(images, [batch * height * width, channels])
    return gathered_sums(table, *(reshape(each, shape) for each in taps))


def _count_within(marks: tf.Tensor, items: tf.Tensor, xs: Sequence[tf.Tensor], ys: Sequence[tf.Tensor]) -> tf.Tensor:
    """`[M, rows, columns, C]`: how many of `marks` `[N, H, W, C]` lie in each bin's range of `xs` and of `ys`."""
    batch, height, width, channels = dims(marks)
    padded = tf.pad(tf.cast(marks, tf.int32), [[0, 0], [1, 0], [1, 0], [0, 0]])
    above_left = reshape(tf.cumsum(tf.cumsum(padded, 1), 2), [batch * (height + 1) * (width + 1), channels])

    def corner(y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        row = tf.expand_dims(items, 1) * (height + 1) + y
        return tf.gather(above_left, tf.expand_dims(row * (width + 1), 2) + tf.expand_dims(x, 1))

    return corner(ys[1], xs[1]) - corner(ys[1], xs[0]) - corner(ys[0], xs[1]) + corner(ys[0], xs[0])


def _count_pieces(images: tf.Tensor, count: Dim, rows: Dim) -> int:
    batch, _, width, channels = dims(images)
    numbers = batch * count * rows * width * channels
    pieces = min(numbers // _PIECE_SIZE + 1, _MAX_PIECES) if isinstance(numbers, int) else _MAX_PIECES
    return min(pieces, max(count, 1)) if isinstance(count, int) else pieces


def _adaptive(images: tf.Tensor, lists: Lists, x: Side, y: Side, pieces: int) -> tf.Tensor:
    (batch, height, width, channels), each = dims(images), lists.length // pieces
    (x_weights, *xs), (y_weights, *ys) = x.dense(), y.dense()
    # The pieces share these, because a converter takes time for every node.
    rows_shape = tf.stack([batch * each, y.bins, width, channels])
    across_shape = tf.stack([batch * each, 1, x.bins, width])
    means_shape = tf.stack([batch, each * y.bins * x.bins * channels])

    def piece(i: int) -> Piece:
        def pool(planes: tf.Tensor, down: tf.Tensor, across: tf.Tensor) -> tf.Tensor:
            rows = tf.reshape(tf.matmul(down[:, i], planes), rows_shape)
            return tf.reshape(tf.matmul(tf.reshape(across[:, i], across_shape), rows), means_shape)

        return pool

    # A pixel that is not finite would reach every bin through a weight of zero. It goes only to those that read it.
    # To `export` this test marks the images as geometry, so the products stay in float32 in an int8 file.
    finite = is_finite(images)
    tensors = [
        reshape(select(finite, images, tf.constant(0, images.dtype)), [batch, height, width * channels]),
        reshape(y_weights, [batch, pieces, each * y.bins, height]),
        reshape(x_weights, [batch, pieces, each * x.bins * width]),
    ]
    means = tf.concat(in_turn([piece(i) for i in range(pieces)], *tensors), 1)
    spoiled = nan_unless(_count_within(tf.logical_not(finite), lists.items(), xs, ys) <= 0, images.dtype)
    return means + reshape(spoiled, dims(means))


def align(
    images: tf.Tensor,
    boxes: tf.Tensor,
    size: Sequence[Dim],
    *,
    sampling_ratio: int,
    aligned: bool,
    spatial_scale: float = 1.0,
    order: Sequence[int] = (),
) -> tf.Tensor:
    pieces = 1 if sampling_ratio else _count_pieces(images, dims(boxes)[1], size[0])
    lists = Lists.of(images, boxes, pieces)
    corners = Tracked.of(boxes).moved(lists.flat)
    if spatial_scale != 1:
        # The scale's whole part may be zero, which TFLite must not see as a constant factor.
        steps = None if corners.steps is None else tf.cast(lists.zero, tf.int64) + round(spatial_scale * 2**24)
        corners *= Tracked(tf.constant(spatial_scale, boxes.dtype), steps)
    corners -= 0.5 * aligned
    shape = [corners.dims[0], 1, 1]
    finite = reshape(tf.reduce_min(lists.flat(tf.cast(is_finite(boxes), tf.int32)), 1), shape) > 0

    def side(axis: int) -> Side:
        low, high = (corners.moved(lambda x, i=i: reshape(x[:, i], shape)) for i in (axis, axis + 2))  # type: ignore[misc]
        orders = order_of(order, axis), order_of(order, axis + 2)
        extent, bins = dims(images)[2 - axis], size[1 - axis]
        return Side(low, high, finite, extent, bins, aligned, spatial_scale, orders, lists.zero)

    wide, x, y = cast(images, boxes.dtype), side(0), side(1)
    means = (
        _fixed(wide, lists.items(), x, y, sampling_ratio) if sampling_ratio else _adaptive(wide, lists, x, y, pieces)
    )
    return cast(lists.split(means, size, dims(images)[3]), images.dtype)


def adjoint(means: tf.Tensor, boxes: tf.Tensor, size: Sequence[Dim], **attributes: Any) -> tf.Tensor:
    batch, _, *bins, channels = dims(means)
    blank = tf.zeros([batch, *size, channels], means.dtype)
    return pullback(lambda images: align(images, boxes, bins, **attributes), [blank], means)[0]
