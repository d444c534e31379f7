"""Gathers on the portable path whose whole result would be too large, taken a piece at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_warp_ops._core.capabilities import may_be_converted
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.gradients import custom_gradient, keeps_custom_gradients, pullback
from tf_warp_ops._core.shapes import Dim, dims, product, reshape
from tf_warp_ops._core.stock import blend, gather, multipliable, select, summable, with_spare_row

# A piece gathers this many numbers, which is little memory and still hides the cost of an op.
_PIECE_SIZE = 2**22
# More pieces than this would make a graph slow to trace.
_MAX_PIECES = 128
# More than this would make a converted file large.
_MAX_STORED_PIECES = 16
_PIECES_IF_UNKNOWN = 16

Piece = Callable[..., tf.Tensor]


def _results(pieces: Sequence[Piece], tensors: Sequence[tf.Tensor], summed: bool) -> list[tf.Tensor]:
    results: list[tf.Tensor] = []
    for piece in pieces:
        with tf.control_dependencies(results[-1:]):
            result = piece(*tensors)
        results.append(results.pop() + result if summed and results else result)
    return results


def in_turn(pieces: Sequence[Piece], *tensors: tf.Tensor, summed: bool = False) -> list[tf.Tensor]:
    """`[piece(*tensors) for piece in pieces]`, or a list of their sum, holding one piece's intermediates at a time.

    For the gradient each piece runs again. `tensors` are all that the pieces are differentiated in.
    """
    if len(pieces) == 1 or has_tangents(*tensors) or not keeps_custom_gradients():
        return _results(pieces, tensors, summed)

    @custom_gradient
    def run(*inputs: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., list[tf.Tensor]]]:
        def gradient(*upstreams: tf.Tensor) -> list[tf.Tensor]:
            totals = [tf.zeros_like(x) for x in inputs]
            dense = [tf.convert_to_tensor(x) for x in upstreams]
            for piece, upstream in zip(pieces, dense * len(pieces) if summed else dense, strict=True):
                with tf.control_dependencies([upstream, *totals]):
                    own, *copies = (tf.identity(x) for x in (upstream, *inputs))
                totals = [total + part for total, part in zip(totals, pullback(piece, copies, own), strict=True)]
            return totals

        return _results(pieces, [tf.stop_gradient(x) for x in inputs], summed), gradient

    return run(*tensors)


def _runs(index: tf.Tensor, channels: Dim) -> list[slice]:
    """The pieces of the first axis of `index` `[K, P]`, for gathering rows of `channels`."""
    count, size = dims(index)[0], product([dims(index)[1], channels])
    if not isinstance(count, int):
        return [
            slice(count * i // _PIECES_IF_UNKNOWN, count * (i + 1) // _PIECES_IF_UNKNOWN)
            for i in range(_PIECES_IF_UNKNOWN)
        ]
    most = _MAX_STORED_PIECES if may_be_converted() else _MAX_PIECES
    step = max(_PIECE_SIZE // max(size, 1) if isinstance(size, int) else 1, math.ceil(count / most))
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def _or_spare(index: tf.Tensor, inside: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    return tf.where(inside, index, tf.cast(dims(table)[0], index.dtype))


def _dots(a: tf.Tensor, rows: tf.Tensor, is_large: bool) -> tf.Tensor:
    """`[P, G, C]` times `[K, P, G, C]`. The stock gradient would hold the products and a broadcast upstream too."""

    def multiply(a: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Sequence[tf.Tensor]]]:
        def gradient(upstream: tf.Tensor) -> Sequence[tf.Tensor]:
            factors = tf.expand_dims(upstream, 3)
            to_a = tf.reduce_sum(factors * rows, 0)
            with tf.control_dependencies([to_a]):
                return to_a, factors * a

        return tf.reduce_sum(a * rows, 3), gradient

    return custom_gradient(multiply)(a, rows) if is_large and not has_tangents(a, rows) else multiply(a, rows)[0]


def gathered_dots(a: tf.Tensor, b: tf.Tensor, index: tf.Tensor, inside: tf.Tensor, groups: int = 1) -> tf.Tensor:
    """`[K, P, groups]`: each group's dot product of row p of `a` `[P, C]` with row `index[k, p]` of `b` `[Q, C]`.

    It is 0 where `inside` `[K, P]` is false. Memory does not grow with the product of K and C.
    """
    channels, index = dims(a)[1], _or_spare(index, inside, b)
    each, runs = channels // groups, _runs(index, channels)
    grouped = [reshape(multipliable(x, each), [dims(x)[0], groups, each]) for x in (a, with_spare_row(b))]

    def piece(rows: tf.Tensor) -> Piece:
        return lambda a, b: _dots(a, gather(b, rows), len(runs) > 1)

    result = tf.concat(in_turn([piece(index[run]) for run in runs], *grouped), 0)
    return select(tf.expand_dims(inside, -1), cast(result, a.dtype), tf.constant(0, a.dtype))


def gathered_sums(table: tf.Tensor, index: tf.Tensor, inside: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """`[P, C]`: the sum over k of `weights[k, p]` times row `index[k, p]` of `table` `[Q, C]`.

    It leaves out the terms where `inside` `[K, P]` is false. Memory does not grow with the product of K and C.
    """
    index = _or_spare(index, inside, table)
    weights = tf.expand_dims(select(inside, weights, tf.constant(0, weights.dtype)), -1)

    def piece(run: slice) -> Piece:
        rows = index[run]
        return lambda table, weights: blend(gather(table, rows), weights[run])

    pieces = [piece(run) for run in _runs(index, dims(table)[1])]
    wide = [multipliable(summable(x, dims(index)[0]), dims(table)[1]) for x in (with_spare_row(table), weights)]
    return cast(in_turn(pieces, *wide, summed=True)[0], table.dtype)
