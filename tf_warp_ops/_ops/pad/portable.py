"""The portable twins: TensorFlow's own pads where they apply, and otherwise a gather along each axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import may_be_converted
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.onnx import operator
from tf_warp_ops._core.shapes import Dim, dims, known, minimum, product, reshape
from tf_warp_ops._core.stock import along, fold, gather, index_type, opaque_range, opaque_zero, summable
from tf_warp_ops._core.types import Boundary

# TensorFlow and both converters have their own pads for these types, up to rank 4.
_COMMON_TYPES = (tf.float32, tf.int32, tf.int64, tf.uint8)


def _stock_pad(
    x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary
) -> tf.Tensor | None:
    """`tf.pad`, which has no gradient in its constant, and reflects only once."""
    widths: Any = [known(pair) for pair in pairs]
    if x.dtype not in _COMMON_TYPES or len(pairs) > 4 or any(n is None or n < 0 for pair in widths for n in pair):
        return None
    if boundary == "constant":
        is_fixed = not tf.executing_eagerly() and constant.op.type == "Const"
        return tf.pad(x, widths, constant_values=constant) if is_fixed else None
    room = [(n or 0) - (boundary == "reflect") for n in x.shape.as_list()]
    if boundary in ("reflect", "symmetric") and all(
        max(pair) <= max(n, 0) for pair, n in zip(widths, room, strict=True)
    ):
        return tf.pad(x, widths, boundary)
    return None


def _pad_axis(x: tf.Tensor, axis: int, before: Dim, length: Dim, constant: tf.Tensor, boundary: Boundary) -> tf.Tensor:
    shape = dims(x)
    dtype = index_type(2 * max((abs(n) for n in (shape[axis], before, length) if isinstance(n, int)), default=0))
    size, before, count = (n if isinstance(n, int) else cast(n, dtype) for n in (shape[axis], before, length))
    if 0 in known([*shape[:axis], length, *shape[axis + 1 :]]):
        return reshape(tf.reshape(x, [-1])[:0], [*shape[:axis], length, *shape[axis + 1 :]])
    if None in known(shape):  # An empty result needs no index, however long this axis is.
        count *= tf.cast(product([minimum(n, 1) for n in [*shape[:axis], *shape[axis + 1 :]]]), dtype)

    def change(flat: tf.Tensor) -> tf.Tensor:
        zero = opaque_zero(flat)
        source = opaque_range(count, zero, dtype) - before
        if boundary != "constant":
            return gather(flat, fold(source, size, boundary), 1)
        outer, _, inner = dims(flat)
        spare = tf.broadcast_to(constant, [outer + zero, 1, inner])
        # The reshape makes the gather's sparse gradient dense before it is split.
        table = reshape(tf.concat([flat, spare], 1), [outer, shape[axis] + 1, inner])
        return gather(table, tf.where((source >= 0) & (source < size), source, size), 1)

    return along(x, axis, length, change)


def pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
    if may_be_converted() and (padded := _stock_pad(x, constant, pairs, boundary)) is not None:
        return padded
    result, constant = summable(x), summable(constant)
    shape = [size + sum(pair) if known(pair) != [0, 0] else size for size, pair in zip(dims(x), pairs, strict=True)]
    # Axes shrink before any grows, so that nothing on the way is larger than both `x` and the result.
    for shrinking in (True, False):
        for axis, (before, after) in enumerate(pairs):
            change = before + after
            if isinstance(change, int):
                if (before or after) and shrinking == (change < 0):
                    result = _pad_axis(result, axis, before, shape[axis], constant, boundary)
            else:
                now = tf.cast(change < 0 if shrinking else change >= 0, change.dtype)
                result = _pad_axis(result, axis, before * now, dims(result)[axis] + change * now, constant, boundary)
    return cast(reshape(result, shape), x.dtype)


def onnx_pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor | None:
    """ONNX's `Pad`, for the two modes that `tf.pad` lacks. ONNX Runtime wraps only once."""
    widths: Any = [known(pair) for pair in pairs]
    if boundary not in ("edge", "wrap") or x.dtype not in _COMMON_TYPES or 0 in x.shape.as_list():
        return None
    if any(n is None or n < 0 for pair in widths for n in pair):
        return None
    if boundary == "wrap" and any(max(pair) > (n or 0) for pair, n in zip(widths, x.shape, strict=True)):
        return None
    pads = tf.constant([pair[side] for side in (0, 1) for pair in widths], tf.int64)
    return operator("Pad", [x, pads], [n + sum(pair) for n, pair in zip(dims(x), widths, strict=True)], mode=boundary)


def adjoint(padded: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
    blank = tf.zeros([n - sum(pair) for n, pair in zip(dims(padded), pairs, strict=True)], padded.dtype)
    return pullback(lambda x: pad(x, tf.zeros((), padded.dtype), pairs, boundary), [blank], padded)[0]
