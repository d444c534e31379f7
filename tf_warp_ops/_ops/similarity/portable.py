"""The portable path: each axis in turn, as a weighted sum of shifted copies.

There is no convolution, which a GPU would round to TF32, and which could not centre its products. As in the kernels,
moments are taken of the differences from the window's centre, and a mean is kept as a rounded part and a remainder.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import Piece, in_turn
from tf_warp_ops._core.shapes import Dim, dims, image_shape, known, product, reshape, spatial
from tf_warp_ops._core.stock import opaque_range, opaque_zero, period, summable
from tf_warp_ops._core.types import CHANNELS_FIRST, DataFormat
from tf_warp_ops._core.unquantised import unquantised
from tf_warp_ops._ops.pad.portable import pad
from tf_warp_ops._ops.similarity.windows import CROPPED, from_bits

# The shifted copies of one piece hold this many numbers, if the number of pieces allows.
_PIECE_SIZE = 2**22
_MAX_PIECES = 64
_TAPS_IF_UNKNOWN = 16
# More copies than this are one gather, which keeps the graph small.
_MAX_SLICES = 16
GREY = (0.2989, 0.587, 0.114)


def _runs(taps: int, size: Dim) -> list[range]:
    """The pieces of a window whose taps each take `size` numbers."""
    step = _PIECE_SIZE // max(size, 1) if isinstance(size, int) else _TAPS_IF_UNKNOWN
    step = max(step, math.ceil(taps / _MAX_PIECES))
    return [range(start, min(start + step, taps)) for start in range(0, taps, step)]


def _padded(x: tf.Tensor, pairs: Sequence[Sequence[int]], boundary: Any) -> tf.Tensor:
    return x if boundary == CROPPED else pad(x, tf.zeros((), x.dtype), pairs, boundary)


def _cut(x: tf.Tensor, axis: int, start: int, length: Dim) -> tf.Tensor:
    shape = dims(x)
    shape[axis] = length
    return reshape(tf.slice(x, [start * (i == axis) for i in range(len(shape))], shape), shape)


def _copies(x: tf.Tensor, run: range, length: Dim) -> tf.Tensor:
    """What the taps `run` see along axis 1 of `[B, n, A]`, as `[B, taps, length, A]`."""
    if len(run) <= _MAX_SLICES:
        return tf.stack([_cut(x, 1, k, length) for k in run], 1)
    index = tf.expand_dims(tf.range(run.start, run.stop), 1) + opaque_range(length, opaque_zero(x))
    return tf.gather(reshape(x, dims(x)), index, axis=1)  # The reshape makes the gradient dense.


def _count(weights: tf.Tensor) -> int:
    return int(dims(weights)[0])


def _folded(weights: tf.Tensor, length: int, boundary: Any) -> tuple[tf.Tensor, int]:
    """Weights that reach further than an axis is long, with the taps that read the same pixel added together.

    Also gives how many of them lie before the centre.
    """
    radius = _count(weights) // 2
    if boundary in ("constant", "edge"):
        tail = radius - length + 1
        ends = [tf.reduce_sum(end, keepdims=True) for end in (weights[:tail], weights[-tail:])]
        return tf.concat([ends[0], weights[tail:-tail], ends[1]], 0), length
    step: Any = period(length, boundary)
    whole = tf.pad(weights, [[0, -_count(weights) % step]])
    return tf.reduce_sum(tf.reshape(whole, [-1, step]), 0), radius % step


class Pass(NamedTuple):
    """The window along one axis, for tensors in the shape `[before, axis, after]`."""

    shape: list[Dim]
    weights: tf.Tensor
    before: int
    boundary: str
    length: Dim  # Of the result.

    def padded(self, x: tf.Tensor) -> tf.Tensor:
        pair = [self.before, _count(self.weights) - 1 - self.before]
        return _padded(reshape(x, self.shape), [[0, 0], pair, [0, 0]], self.boundary)

    def mean(self, terms: Callable[..., list[tf.Tensor]], padded: Sequence[tf.Tensor], *more: tf.Tensor) -> tf.Tensor:
        """The stacked means of `terms(copies of each of padded, *more)`."""

        def piece(run: range) -> Piece:
            def partial_sums(weights: tf.Tensor, *tensors: tf.Tensor) -> tf.Tensor:
                copies = [_copies(x, run, self.length) for x in tensors[: len(padded)]]
                factors = reshape(weights[run.start : run.stop], [1, len(run), 1, 1])
                return tf.stack([tf.reduce_sum(x * factors, 1) for x in terms(copies, *tensors[len(padded) :])])

            return partial_sums

        pieces = [piece(run) for run in _runs(_count(self.weights), product([len(padded), *self.shape]))]
        return in_turn(pieces, self.weights, *padded, *more, summed=True)[0]


def _weights_of_axis(weights: tf.Tensor, first: int, taps: int) -> tf.Tensor:
    """A box has no weights, and forward mode may not know whether there are any."""
    if weights.shape[0]:
        return weights[first : first + taps]
    box = tf.fill([taps], tf.constant(1 / taps, weights.dtype))
    return box if weights.shape[0] == 0 else reshape(tf.concat([weights[first : first + taps], box], 0)[:taps], [taps])


def _passes(
    shape: list[Dim], weights: tf.Tensor, size: Sequence[int], boundary: str, data_format: DataFormat
) -> Iterator[Pass]:
    """It changes `shape` to that of the result."""
    for i, taps in enumerate(size):
        axis, first = i + 1 + (data_format == CHANNELS_FIRST), sum(size[:i])
        if taps == 1 or 0 in known(shape[axis : axis + 1]):
            continue
        own = _weights_of_axis(weights, first, taps)
        before, length = (taps - 1) // 2, shape[axis]
        if boundary != CROPPED and isinstance(length, int) and before > length:
            own, before = _folded(own, length, boundary)
        shape[axis] = length - (taps - 1) if boundary == CROPPED else length
        yield Pass([product(shape[:axis]), length, product(shape[axis + 1 :])], own, before, boundary, shape[axis])


def blur(images: tf.Tensor, weights: tf.Tensor, adjoint: bool = False, **window: Any) -> tf.Tensor:
    x, shape = summable(images), dims(images)
    if adjoint:
        data_format, cropped = window["data_format"], window["boundary"] == CROPPED
        size = [n + cropped * (k - 1) for n, k in zip(spatial(shape, data_format), window["size"], strict=True)]
        channels = shape[1 if data_format == CHANNELS_FIRST else -1]
        blank = tf.zeros(image_shape(shape[0], size, channels, data_format), x.dtype)
        return cast(pullback(lambda x: blur(x, weights, **window), [blank], x)[0], images.dtype)
    for each in _passes(shape, weights, **window):
        x = each.mean(lambda copies: copies, [each.padded(x)])
    return cast(reshape(x, shape), images.dtype)


def _centred_terms(copies: list[tf.Tensor], pivot_a: tf.Tensor, pivot_b: tf.Tensor) -> list[tf.Tensor]:
    a, b = copies[0] - tf.expand_dims(pivot_a, 1), copies[1] - tf.expand_dims(pivot_b, 1)
    if len(copies) == 2:
        return [a, b, a * b, a * a, b * b]
    a, b = a + copies[2], b + copies[3]
    return [a, b, copies[4] + a * b, copies[5] + a * a, copies[6] + b * b]


def _moments(a: tf.Tensor, b: tf.Tensor, weights: tf.Tensor, **window: Any) -> list[tf.Tensor]:
    """The rounded means of a and b, their remainders, the covariance, and the variances."""
    fields, shape = [a, b], dims(a)
    for each in _passes(shape, weights, **window):
        padded = [each.padded(x) for x in fields]
        # No result depends on the pivots or on the rounding, so all slopes pass through the remainders.
        pivots = [tf.stop_gradient(_cut(x, 1, each.before, each.length)) for x in padded[:2]]
        a, b, ab, aa, bb = tf.unstack(each.mean(_centred_terms, padded, *pivots), 5)
        means = [tf.stop_gradient(pivots[0] + a), tf.stop_gradient(pivots[1] + b)]
        fields = [*means, a - (means[0] - pivots[0]), b - (means[1] - pivots[1]), ab - a * b, aa - a * a, bb - b * b]
    if len(fields) == 2:
        fields += [(a - a) + (b - b)] * 5
    return [reshape(x, shape) for x in fields]


def _measured(moments: Sequence[tf.Tensor], measure: str, constants: Sequence[int]) -> tf.Tensor:
    a, b, rest_a, rest_b, covariance, variance_a, variance_b = moments
    c = [tf.constant(each, a.dtype) for each in from_bits(constants)]
    if measure == "ncc":
        ncc = covariance / (tf.sqrt(tf.maximum(variance_a, c[0])) * tf.sqrt(tf.maximum(variance_b, c[0])))
        return ncc - tf.stop_gradient(ncc - tf.maximum(tf.minimum(ncc, 1), -1))  # It clamps only rounding.
    gap, a, b = (a - b) + (rest_a - rest_b), a + rest_a, b + rest_b
    return (1 - gap * gap / (a * a + b * b + c[0])) * (2 * covariance + c[1]) / (variance_a + variance_b + c[1])


def measure_and_slopes(
    a: tf.Tensor,
    b: tf.Tensor,
    weights: tf.Tensor,
    measure: str,
    constants: Sequence[int],
    with_slopes: bool = False,
    **window: Any,
) -> list[tf.Tensor]:
    """The map, and then its slopes, as cc/ops/similarity/measures.h defines them."""
    moments = _moments(a, b, weights, **window)
    result = _measured(moments, measure, constants)
    if not with_slopes:
        return [unquantised(result), *[tf.zeros([dims(a)[0], 0], a.dtype)] * 3]
    partials = pullback(lambda *xs: _measured(xs, measure, constants), moments, tf.ones_like(result))
    margins = [[k // 2 * (window["boundary"] == CROPPED)] * 2 for k in window["size"]]
    pairs = image_shape([0, 0], margins, [0, 0], window["data_format"])
    a, b = (
        tf.slice(x, [pair[0] for pair in pairs], dims(result)) - moments[i] - moments[2 + i]
        for i, x in enumerate([a, b])
    )
    in_a, in_b = partials[4], 2 * partials[6]
    return [result, *(tf.pad(x, pairs) for x in (partials[3] + in_a * a + in_b * b, in_a, in_b))]


def measure_grad(a: tf.Tensor, b: tf.Tensor, weights: tf.Tensor, *others: tf.Tensor, **attributes: Any) -> tf.Tensor:
    """`others` are the slopes, which follow from the images and so are not read, and the upstream gradient."""
    return pullback(lambda b: measure_and_slopes(a, b, weights, **attributes)[0], [b], others[-1])[0]


def _grey(x: tf.Tensor, scale: float, data_format: DataFormat) -> tf.Tensor:
    """`[N, H, W]`. The number of channels may be unknown."""
    axis = 1 if data_format == CHANNELS_FIRST else 3
    channels = dims(x)[axis]
    shares = tf.gather(tf.constant([scale * each for each in (1, *GREY)], x.dtype), tf.range(channels) + channels // 3)
    return tf.reduce_sum(x * reshape(shares, [channels if i == axis else 1 for i in range(4)]), axis)


def census(
    a: tf.Tensor, b: tf.Tensor, constants: Sequence[int], size: Sequence[int], boundary: str, data_format: DataFormat
) -> tf.Tensor:
    (tall, wide), pairs = size, [[0, 0], *([k // 2] * 2 for k in size)]
    greys = [_grey(x, from_bits(constants)[0], data_format) for x in (a, b)]
    if 0 in known(dims(greys[0])[1:]):
        return tf.expand_dims(greys[0] - greys[1], 1 if data_format == CHANNELS_FIRST else 3)
    padded = [_padded(x, pairs, boundary) for x in greys]
    batch, height, width = (n - (k - 1) for n, k in zip(dims(padded[0]), [1, *size], strict=True))

    def signs(x: tf.Tensor, rows: range) -> tf.Tensor:
        """Of the pairs that some rows of the patch make, as `[N * len(rows) * H, wide, W, 1]`."""
        centre = reshape(_cut(_cut(x, 1, tall // 2, height), 2, wide // 2, width), [batch, 1, height, width])
        centres = reshape(tf.tile(centre, [1, len(rows), 1, 1]), [batch * len(rows) * height, 1, width, 1])
        lines = reshape(_copies(x, rows, height), [batch * len(rows) * height, width + wide - 1, 1])
        difference = _copies(lines, range(wide), width) - centres
        return difference * tf.math.rsqrt(0.81 + difference * difference)

    def piece(rows: range, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        squares = tf.square(signs(a, rows) - signs(b, rows))
        sums = tf.reduce_sum(squares / (0.1 + squares), 1)
        return tf.reduce_sum(reshape(sums, [batch, len(rows), height, width]), 1)

    pieces = [functools.partial(piece, rows) for rows in _runs(tall, product([2, batch, height, width, wide]))]
    total = unquantised(in_turn(pieces, *padded, summed=True)[0])
    return reshape(total, image_shape(batch, [height, width], 1, data_format))


def census_grad(a: tf.Tensor, b: tf.Tensor, upstream: tf.Tensor, **attributes: Any) -> tf.Tensor:
    return pullback(lambda b: census(a, b, **attributes), [b], upstream)[0]
