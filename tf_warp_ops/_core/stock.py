"""What the families' portable paths share: stock ops that TFLite and ONNX also have.

The converters get some ops wrong without a word, so a portable path keeps to these rules:

- tf2onnx rounds integer `//` and `%` toward zero. Use `modulo` where a number may be negative.
- tf2onnx turns `tf.where` into products and a sum. Use `select` where either value may be NaN or infinite.
- TFLite folds a product with a constant that is all zeros into an empty tensor if a size is unknown. Weights
  that may be constant are therefore stacked, so that no factor is all zeros, and applied with `blend`.
- TFLite takes a clamp to [0, 6] for `Relu6`, which it lacks for integers. Use `clamp`.
- TFLite cannot slice with `tf.newaxis` when sizes are unknown. Use `tf.expand_dims`.
- TFLite replaces an infinite constant by the largest float, has no float64, and broadcasts few ops beyond rank 4.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_portable
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.shapes import Dim, dims, known, product, reshape
from tf_warp_ops._core.types import Boundary

# A float32 sum of this many terms, taken one by one, is still accurate to about five digits.
_SHORT_SUM = 1024


def select(condition: tf.Tensor, chosen: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """`tf.where` for floats, in the form of a test for NaN, which tf2onnx keeps as a true selection."""
    marks = tf.where(condition, math.nan, 0.0)
    return tf.where(tf.not_equal(marks, marks), chosen, other)


def where(condition: tf.Tensor, chosen: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """For code that both paths run: `select` where the result may be exported, and otherwise plain `tf.where`."""
    return (select if is_portable() else tf.where)(condition, chosen, other)


def is_finite(x: tf.Tensor) -> tf.Tensor:
    return tf.abs(x) <= x.dtype.max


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


def summable(x: tf.Tensor) -> tf.Tensor:
    """Half types are widened, so that their gradients are summed in float32."""
    return cast(x, sum_type(x.dtype)) if x.dtype.is_floating else x


def with_spare_row(rows: tf.Tensor, value: tf.Tensor | None = None) -> tf.Tensor:
    """`[R, C]` and one more row of `value`, or of zeros, for the indices that are outside an image to read."""
    count, channels = dims(rows)
    spare = tf.zeros([1, channels], rows.dtype) if value is None else tf.broadcast_to(value, [1, channels])
    # The reshape makes a gather's sparse gradient dense before it is split, which XLA needs.
    return reshape(tf.concat([rows, spare], 0), [count + 1, channels])


def _spread(index: tf.Tensor, rows: Dim) -> tuple[tf.Tensor, int]:
    """Deals many indices into few rows among copies of the rows, so that no row's sum is long. Gives their number."""
    count = index.shape.num_elements()
    if not (count and isinstance(rows, int) and rows) or count <= _SHORT_SUM * min(rows, 16) or count <= 16 * rows:
        return index, 1
    share = max(4 * rows, math.isqrt(count))
    copy = tf.reshape(tf.range(count, dtype=index.dtype) // share, index.shape)
    return index + copy * rows, (count - 1) // share + 1


def gather(table: tf.Tensor, index: tf.Tensor, axis: int = 0) -> tf.Tensor:
    """`tf.gather`, with a gradient that stays accurate when few rows are read many times."""
    index, copies = _spread(index, dims(table)[axis]) if table.dtype.is_floating else (index, 1)
    if copies > 1:
        table = tf.tile(table, [copies if i == axis else 1 for i in range(table.shape.rank)])
        table = reshape(table, dims(table))  # For a dense gradient.
    return tf.gather(table, index, axis=axis)


def spread_outside(index: tf.Tensor, inside: tf.Tensor, rows: Dim) -> tf.Tensor:
    """`index` as flat segment ids, with those not `inside` dealt evenly among `rows + 1` segments.

    In ONNX a segment op takes as much memory for every segment as for the fullest.
    """
    count = product(dims(index))
    dealt = tf.math.floormod(tf.range(count, dtype=index.dtype), rows + 1)
    return tf.where(reshape(inside, [count]), reshape(index, [count]), dealt)


def scatter_add(values: tf.Tensor, index: tf.Tensor, inside: tf.Tensor, rows: Dim) -> tf.Tensor:
    """Sums `values` `[*index.shape, C]` into `[rows, C]`, but for those that are not `inside`."""
    count, channels = product(dims(index)), dims(values)[-1]
    values = select(reshape(inside, [count, 1]), reshape(values, [count, channels]), tf.constant(0, values.dtype))
    index, copies = _spread(spread_outside(index, inside, rows), rows + 1)
    sums = tf.math.unsorted_segment_sum(values, index, copies * (rows + 1))
    if copies > 1:
        sums = tf.reduce_sum(reshape(sums, [copies, rows + 1, channels]), 0)
    return reshape(tf.slice(sums, [0, 0], [rows, channels]), [rows, channels])
