"""What the families' portable paths share: stock ops that TFLite and ONNX also have.

The converters get some ops wrong without a word, so a portable path keeps to these rules:

- tf2onnx rounds integer `//` and `%` toward zero. Use `modulo` where a number may be negative.
- tf2onnx turns `tf.where` into products and a sum. Use `select` where either value may be NaN or infinite.
- TFLite folds a product with a constant that is all zeros into an empty tensor if a size is unknown. Weights
  that may be constant are therefore stacked, so that no factor is all zeros, and applied with `blend`.
- TFLite cannot slice with `tf.newaxis` when sizes are unknown. Use `tf.expand_dims`.
- TFLite replaces an infinite constant by the largest float, has no float64, and broadcasts few ops beyond rank 4.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow.python.eager.forwardprop_util import pack_tangents

from tf_warp_ops._core.shapes import Dim, cast, dims, known, product, reshape, sum_type
from tf_warp_ops._core.types import Boundary

# A float32 sum of this many terms, taken one by one, is still accurate to about five digits.
_SHORT_SUM = 1024


def select(condition: tf.Tensor, chosen: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """`tf.where` for floats, in the form of a test for NaN, which tf2onnx keeps as a true selection."""
    marks = tf.where(condition, math.nan, 0.0)
    return tf.where(tf.not_equal(marks, marks), chosen, other)


def is_finite(x: tf.Tensor) -> tf.Tensor:
    return tf.abs(x) <= x.dtype.max


def modulo(x: tf.Tensor, length: Dim) -> tf.Tensor:
    """`x % length` for integers of either sign."""
    remainder = tf.math.floormod(x, length)
    return remainder + tf.cast(remainder < 0, x.dtype) * length


def blend(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The sum of `weights * values` over their first axis."""
    return tf.reduce_sum(values * weights, 0)


def period(size: Dim, boundary: Boundary) -> Dim:
    if boundary == "reflect":
        return max(2 * size - 2, 1) if isinstance(size, int) else tf.maximum(2 * size - 2, 1)
    return size if boundary == "wrap" else 2 * size


def fold(index: tf.Tensor, size: Dim, boundary: Boundary) -> tf.Tensor:
    """The index that each position of the padded axis shows; the nearest one under `constant`."""
    if boundary in ("constant", "edge"):
        return tf.maximum(tf.minimum(index, size - 1), 0)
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
    values = select(reshape(inside, [count, 1]), reshape(values, [count, channels]), tf.zeros((), values.dtype))
    index, copies = _spread(spread_outside(index, inside, rows), rows + 1)
    sums = tf.math.unsorted_segment_sum(values, index, copies * (rows + 1))
    if copies > 1:
        sums = tf.reduce_sum(reshape(sums, [copies, rows + 1, channels]), 0)
    return reshape(tf.slice(sums, [0, 0], [rows, channels]), [rows, channels])


def has_tangents(*tensors: tf.Tensor) -> bool:
    """Whether forward mode watches any of `tensors`. A custom gradient cannot then open a tape of its own."""
    return bool(pack_tangents(list(tensors))[1])


def in_turn(pieces: Sequence[Callable[..., tf.Tensor]], *tensors: tf.Tensor) -> list[tf.Tensor]:
    """`[piece(*tensors) for piece in pieces]`, holding the intermediate tensors of one piece at a time.

    For the gradient each piece runs again. `tensors` are all that the pieces are differentiated in.
    """
    if len(pieces) == 1 or has_tangents(*tensors):
        return [piece(*tensors) for piece in pieces]

    @tf.custom_gradient
    def run(*inputs: tf.Tensor) -> tuple[list[tf.Tensor], Callable[..., list[tf.Tensor]]]:
        results: list[tf.Tensor] = []
        for piece in pieces:
            with tf.control_dependencies(results[-1:]):
                results.append(piece(*map(tf.stop_gradient, inputs)))

        def gradient(*upstreams: tf.Tensor) -> list[tf.Tensor]:
            totals = [tf.zeros_like(x) for x in inputs]
            for piece, upstream in zip(pieces, map(tf.convert_to_tensor, upstreams), strict=True):
                with tf.control_dependencies([upstream, *totals]):
                    copies = [tf.identity(x) for x in inputs]
                with tf.GradientTape(watch_accessed_variables=False) as tape:
                    tape.watch(copies)
                    result = piece(*copies)
                parts = tape.gradient(result, copies, [upstream], tf.UnconnectedGradients.ZERO)
                totals = [total + tf.convert_to_tensor(part) for total, part in zip(totals, parts, strict=True)]
            return totals

        return results, gradient

    return run(*tensors)


# A piece of `gathered_dots` gathers this many numbers, which is little memory and still hides the cost of an op.
_PIECE_SIZE = 2**22
# More pieces than this would make a graph slow to trace.
_MAX_PIECES = 128


def gathered_dots(a: tf.Tensor, b: tf.Tensor, index: tf.Tensor, inside: tf.Tensor, groups: int = 1) -> tf.Tensor:
    """`[K, P, groups]`: each group's dot product of row p of `a` `[P, C]` with row `index[k, p]` of `b` `[Q, C]`.

    It is 0 where `inside` `[K, P]` is false. Memory does not grow with the product of K and C.
    """
    count, channels, size = index.shape[0], dims(a)[1], a.shape.num_elements()
    assert count is not None
    step = max(1 if size is None else _PIECE_SIZE // max(size, 1), math.ceil(count / _MAX_PIECES))
    lengths = [min(step, count - start) for start in range(0, count, step)]

    def piece(rows: tf.Tensor) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        def dots(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
            products = a * tf.gather(reshape(b, dims(b)), rows)
            return tf.reduce_sum(reshape(products, [*dims(rows), groups, channels // groups]), -1)

        return dots

    rows = tf.split(tf.where(inside, index, tf.cast(dims(b)[0], index.dtype)), lengths)
    result = tf.concat(in_turn([piece(part) for part in rows], a, with_spare_row(b)), 0)
    return select(tf.expand_dims(inside, -1), result, tf.zeros((), a.dtype))
