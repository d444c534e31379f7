"""What the families' portable paths share: stock ops that TFLite and ONNX also have.

The converters get some ops wrong without a word, so a portable path keeps to these rules:

- tf2onnx rounds integer `//` and `%` toward zero. Use `modulo` where a number may be negative.
- tf2onnx turns `tf.where` into products and a sum. Use `select` where either value may be NaN or infinite.
- Both store whatever they can work out from constants. Add `opaque_zero` to a range that grows with the image, and
  make a constant tensor with `filled`.
- TFLite folds a product with a constant that is all zeros into an empty tensor if a size is unknown. Weights
  that may be constant are therefore stacked, so that no factor is all zeros, and applied with `blend`.
- TFLite takes a clamp to [0, 6] for `Relu6`, which it lacks for integers. Use `clamp`.
- TFLite cannot slice with `tf.newaxis` when sizes are unknown. Use `tf.expand_dims`.
- TFLite replaces an infinite constant by the largest float, has no float64, and broadcasts few ops beyond rank 4.
- When TFLite quantises, one huge or NaN constant spoils every tensor that it meets, and float16 holds none beyond
  65504. Use `is_finite` and `nan_unless`, and work out positions as `exact.py` does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_left_to_converters, may_be_converted, may_be_quantised
from tf_warp_ops._core.dtypes import SHORT_SUM, cast, sum_type
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.gradients import custom_gradient, dense
from tf_warp_ops._core.shapes import Dim, dims, known, maximum, product, reshape
from tf_warp_ops._core.types import Boundary


def nan_unless(condition: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Zero where `condition` holds, and NaN elsewhere."""
    marks = tf.cast(condition, dtype)
    return tf.math.floormod(marks, marks)


def select(condition: tf.Tensor, chosen: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """`tf.where` for floats. For a converter it takes the form of a test for NaN, which tf2onnx keeps as it is."""
    if not is_left_to_converters():
        return tf.where(condition, chosen, other)
    marks = nan_unless(condition)
    return tf.where(tf.not_equal(marks, marks), other, chosen)


def equal(x: tf.Tensor, y: Any) -> tf.Tensor:
    """`tf.equal` for floats. TFLite quantises that, and takes a negated `not_equal` for it."""
    return tf.cast(tf.not_equal(x, y), tf.int32) < 1


def is_finite(x: tf.Tensor) -> tf.Tensor:
    if not may_be_quantised():
        return tf.abs(x) <= x.dtype.max
    fraction = tf.add_n([-x, tf.floor(x)])
    return equal(fraction, fraction)


def opaque_zero(x: tf.Tensor) -> Dim:
    """A zero that no converter can fold, because it is worked out from the first element of `x`."""
    if not may_be_converted():
        return 0
    first = tf.cast(tf.stop_gradient(x[(slice(1),) * x.shape.rank]), tf.int32)
    return tf.reduce_sum(tf.minimum(tf.maximum(tf.reshape(first, [-1]), 0), 0))


def opaque_range(count: Dim, zero: Dim, dtype: tf.DType = tf.int32) -> tf.Tensor:
    """`tf.range(count)`, which a converter does not store. `zero` is from `opaque_zero`."""
    if isinstance(zero, int) or not isinstance(count, int):
        return tf.range(count, dtype=dtype)
    numbers = tf.range(tf.cast(zero, dtype) + count, dtype=dtype)
    return reshape(numbers, [count])


def filled(shape: Sequence[Dim], value: float, dtype: tf.DType, zero: Dim) -> tf.Tensor:
    """`tf.fill`, whose result a converter does not store."""
    scalar = tf.constant(value, dtype)
    return tf.fill(list(shape), scalar if isinstance(zero, int) else scalar + tf.cast(zero, dtype))


def unstack(x: tf.Tensor, count: int | None = None, axis: int = 0) -> list[tf.Tensor]:
    """`tf.unstack`, which TFLite refuses to run on an empty tensor."""
    if not may_be_converted() or x.shape.is_fully_defined():
        return tf.unstack(x, count, axis)
    return [x[(slice(None),) * (axis % x.shape.rank) + (i,)] for i in range(count or x.shape[axis] or 0)]


def modulo(x: tf.Tensor, length: Dim) -> tf.Tensor:
    """`x % length` for integers of either sign."""
    remainder = tf.math.floormod(x, length)
    return remainder + tf.cast(remainder < 0, x.dtype) * length


def blend(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The sum of `weights * values` over their first axis."""
    return tf.reduce_sum(values * weights, 0)


def order_of(orders: Sequence[int], component: int) -> int:
    """The entry of a raw op's attribute `order` for one component of the coordinates."""
    return orders[component] if component < len(orders) else 0


def linear_weights(t: tf.Tensor, order: int = 0) -> list[tf.Tensor]:
    """The weights of the two pixels around a point that is `t` past the first, differentiated `order` times."""
    return [1 - t, t] if order == 0 else [(t - t) + sign * (order == 1) for sign in (-1.0, 1.0)]


def norm(count: Dim, normalize: str, dtype: tf.DType) -> tf.Tensor:
    """The factor of a sum of `count` products, under `"mean"` or `"sqrt"`."""
    return tf.pow(tf.cast(maximum(count, 1), dtype), -1.0 if normalize == "mean" else -0.5)


def clamp(index: tf.Tensor, size: Dim) -> tf.Tensor:
    """The nearest integer in `[0, size)`."""
    return tf.maximum(tf.minimum(index + 1, size), 1) - 1


def period(size: Dim, boundary: Boundary) -> Dim:
    if boundary == "reflect":
        return max(2 * size - 2, 1) if isinstance(size, int) else tf.maximum(2 * size - 2, 1)
    return size if boundary == "wrap" else 2 * size


def fold(index: tf.Tensor, size: Dim, boundary: Boundary) -> tf.Tensor:
    """The index that each position of the padded axis shows; the nearest one under `constant`."""
    if boundary in ("constant", "edge"):
        return clamp(index, size)
    length = period(size, boundary)
    index = modulo(index, length)
    return index if boundary == "wrap" else tf.minimum(index, length - index - int(boundary == "symmetric"))


def index_type(rows: Dim) -> tf.DType:
    return tf.int64 if isinstance(rows, int) and rows >= 2**31 - 1 else tf.int32


def along(x: tf.Tensor, axis: int, length: Dim, change: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Gives an axis a new length by changing `x` as `[before, axis, after]`, a rank that every runtime handles."""
    shape = dims(x)
    if 0 in known([*shape[:axis], *shape[axis + 1 :]]):  # TensorFlow's gradient of such a gather fails.
        return reshape(x, [*shape[:axis], length, *shape[axis + 1 :]])
    flat = reshape(x, [product(shape[:axis]), shape[axis], product(shape[axis + 1 :])])
    return reshape(change(flat), [*shape[:axis], length, *shape[axis + 1 :]])


def summable(x: tf.Tensor, terms: Dim = 0) -> tf.Tensor:
    """`x` in a type for sums of so many `terms`, its gradient's too. A converter is never given float64."""
    if not x.dtype.is_floating:
        return x
    is_long = isinstance(terms, int) and terms > SHORT_SUM and not may_be_converted()
    return cast(x, tf.float64 if is_long else sum_type(x.dtype))


def multipliable(x: tf.Tensor, terms: Dim) -> tf.Tensor:
    """`x` in a type for a matrix product, or a sum along the last axis, which add their `terms` in 32 parts or more."""
    return summable(x, terms // 32) if isinstance(terms, int) and terms // 32 > SHORT_SUM else x


def with_spare_row(rows: tf.Tensor, value: tf.Tensor | None = None) -> tf.Tensor:
    """`[R, C]` and one more row of `value`, or of zeros, for the indices that are outside an image to read."""
    count, channels = dims(rows)
    spare = tf.zeros([1, channels], rows.dtype) if value is None else tf.broadcast_to(value, [1, channels])
    # The reshape makes a gather's sparse gradient dense before it is split, which XLA needs.
    return reshape(tf.concat([rows, spare], 0), [count + 1, channels])


def _spread(index: tf.Tensor, rows: Dim) -> tuple[tf.Tensor, int]:
    """Deals many indices into few rows among copies of the rows, so that no row's sum is long. Gives their number."""
    count = index.shape.num_elements()
    if not (count and isinstance(rows, int) and rows) or count <= SHORT_SUM * min(rows, 16) or count <= 16 * rows:
        return index, 1
    share = max(4 * rows, math.isqrt(count))
    copy = tf.reshape(opaque_range(count, opaque_zero(index), index.dtype) // share, index.shape)
    return index + copy * rows, (count - 1) // share + 1


def gather(table: tf.Tensor, index: tf.Tensor, axis: int = 0) -> tf.Tensor:
    """`tf.gather` along one of the first two axes, with a gradient that is accurate however often a row is read."""
    count = index.shape.num_elements()
    if table.dtype != tf.float32 or (count is not None and count <= SHORT_SUM) or has_tangents(table):
        return tf.gather(table, index, axis=axis)

    @custom_gradient
    def read(rows: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, None]:
            shape, count = dims(rows), product(dims(ids))
            terms = reshape(dense(upstream), [*shape[:axis], count, product(shape[axis + 1 :])])
            terms = tf.transpose(terms, [1, 0, 2]) if axis else terms
            sums = tf.math.unsorted_segment_sum(tf.cast(terms, tf.float64), reshape(ids, [count]), shape[axis])
            sums = tf.cast(sums, rows.dtype)
            return reshape(tf.transpose(sums, [1, 0, 2]) if axis else sums, shape), None

        return tf.gather(rows, ids, axis=axis), gradient

    return read(table, index)


def spread_outside(index: tf.Tensor, inside: tf.Tensor, rows: Dim) -> tf.Tensor:
    """`index` as flat segment ids, with those not `inside` dealt evenly among `rows + 1` segments.

    In ONNX a segment op takes as much memory for every segment as for the fullest.
    """
    count = product(dims(index))
    dealt = tf.math.floormod(opaque_range(count, opaque_zero(index), index.dtype), rows + 1)
    return tf.where(reshape(inside, [count]), reshape(index, [count]), dealt)


def scatter_add(values: tf.Tensor, index: tf.Tensor, inside: tf.Tensor, rows: Dim) -> tf.Tensor:
    """Sums `values` `[*index.shape, C]` into `[rows, C]`, but for those that are not `inside`."""
    count, channels = product(dims(index)), dims(values)[-1]
    values = select(reshape(inside, [count, 1]), reshape(values, [count, channels]), tf.constant(0, values.dtype))
    index, copies = spread_outside(index, inside, rows), 1
    if may_be_converted() and not isinstance(count, int):  # In ONNX a segment op needs a term.
        index, values = tf.pad(index, [[0, 1]]), tf.pad(values, [[0, 1], [0, 0]])
    elif may_be_converted():
        index, copies = _spread(index, rows + 1)
    wide = summable(values, count if isinstance(count, int) else SHORT_SUM + 1)
    sums = cast(tf.math.unsorted_segment_sum(wide, index, copies * (rows + 1)), values.dtype)
    if copies > 1:
        sums = tf.reduce_sum(reshape(sums, [copies, rows + 1, channels]), 0)
    return reshape(tf.slice(sums, [0, 0], [rows, channels]), [rows, channels])
