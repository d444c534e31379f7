"""Polyharmonic splines: `f(x) = sum_i w_i phi(|x - c_i|) + v . (x, 1)`, with the weights orthogonal to every plane.

The work is in float64. The system is badly conditioned for points hundreds of pixels apart, and the terms cancel.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.pieces import in_turn
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, reshape
from tf_warp_ops._core.stock import is_finite
from tf_warp_ops._core.types import TensorLike

# Squared distances are at least this, which keeps the logarithm and the root's derivative finite.
_LEAST_SQUARE = 1e-10
# Queries go in pieces of about this many pairs with the control points, and in so many pieces at most.
_PAIRS_PER_PIECE, _MAX_PIECES = 2**21, 64
# With this many pieces for sizes that are unknown, 100 points on a 1080p image take 50 MB a tensor.
_PIECES_IF_UNKNOWN = 32

_SINGULAR = (
    "The control points are singular: a spline in d dimensions needs d + 1 of them that do not lie in one line or "
    "plane, and no two may coincide unless regularization_weight is above 0. Boundary points count too."
)


def _phi(squares: tf.Tensor, order: int) -> tf.Tensor:
    """`r^order` for an odd order, and `r^order log r` for an even one, given `r^2`."""
    squares = tf.maximum(squares, tf.constant(_LEAST_SQUARE, squares.dtype))
    result = tf.sqrt(squares) if order % 2 else 0.5 * tf.math.log(squares)
    for _ in range(order // 2):
        result *= squares
    return result


def _with_ones(points: tf.Tensor) -> tf.Tensor:
    return tf.pad(points, [[0, 0], [0, 0], [0, 1]], constant_values=1)


def _is_singular(
    points: tf.Tensor, centred: tf.Tensor, squares: tf.Tensor, smoothing: tf.Tensor, eps: float
) -> tf.Tensor:
    """For each batch element, whether points coincide, or lie in one plane to within their rounding `eps`."""
    norms = tf.norm(points, axis=1, keepdims=True)
    scaled = tf.stop_gradient(tf.math.divide_no_nan(centred, norms))
    thinnest = tf.linalg.eigvalsh(tf.matmul(scaled, scaled, transpose_a=True))[:, 0]
    coinciding = tf.reduce_sum(tf.cast(tf.equal(squares, 0), tf.int32), [1, 2]) > dims(points)[1]
    return (thinnest <= max(eps**2, 1e-15)) | (coinciding & (smoothing <= 0))


def _solve(
    points: tf.Tensor, values: tf.Tensor, order: int, smoothing: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The points' mean, the points less it, and the weights `[N, n + d + 1, k]`: first w, then v."""
    eps = 1e-16 if points.dtype == tf.float64 else 2.5e-7
    points, zero = cast(points, tf.float64), tf.constant(0, tf.float64)
    _, count, axes = dims(points)
    finite = tf.reduce_all(is_finite(points), [1, 2])
    points = tf.where(finite[:, tf.newaxis, tf.newaxis], points, zero)
    mean = tf.reduce_sum(points, 1, keepdims=True) / tf.maximum(tf.cast(count, tf.float64), 1)
    centred = points - mean
    squares = tf.reduce_sum(tf.square(tf.expand_dims(centred, 2) - tf.expand_dims(centred, 1)), -1)
    singular = _is_singular(points, centred, squares, smoothing, eps)

    planes = _with_ones(centred)
    top = tf.concat([_phi(squares, order) + smoothing * tf.eye(count, dtype=tf.float64), planes], 2)
    system = tf.concat([top, tf.pad(tf.linalg.matrix_transpose(planes), tf.stack([[0, 0], [0, 0], [0, axes + 1]]))], 1)
    # A batch element with a non-finite point gets NaN, as does a singular one under XLA, which drops assertions.
    spoiled = singular[:, tf.newaxis, tf.newaxis]
    check = tf.raw_ops.Assert(condition=~tf.reduce_any(singular & finite), data=[_SINGULAR])
    with tf.control_dependencies([] if check is None else [check]):
        system = tf.where(spoiled, tf.eye(count + axes + 1, dtype=tf.float64), system)
    weights = tf.linalg.solve(system, tf.pad(cast(values, tf.float64), tf.stack([[0, 0], [0, axes + 1], [0, 0]])))
    return mean, centred, tf.where(spoiled, zero + math.nan, weights)


def _evaluate(queries: tf.Tensor, centres: tf.Tensor, weights: tf.Tensor, order: int) -> tf.Tensor:
    # One product gives every |q|^2 - 2 q.c + |c|^2.
    left = tf.concat([_with_ones(queries), tf.reduce_sum(queries * queries, -1, keepdims=True)], -1)
    right = _with_ones(tf.concat([-2 * centres, tf.reduce_sum(centres * centres, -1, keepdims=True)], -1))
    count = dims(centres)[1]
    radial = tf.matmul(_phi(tf.matmul(left, right, transpose_b=True), order), weights[:, :count])
    return radial + tf.matmul(_with_ones(queries), weights[:, count:])


def _points(name: str, value: TensorLike) -> tf.Tensor:
    """No image tells how far these reach, so a half type is refused."""
    return args.refuse_half(name, args.floats(name, value), [None])


@public
def interpolate_spline(
    train_points: TensorLike,
    train_values: TensorLike,
    query_points: TensorLike,
    order: int,
    regularization_weight: TensorLike = 0.0,
    name: str | None = "interpolate_spline",
) -> tf.Tensor:
    """Fits a polyharmonic spline to scattered values, and reads it elsewhere.

    Args:
      train_points: `[N, n, d]`.
      train_values: `[N, n, k]`.
      query_points: `[N, m, d]`. N may be 1 for all.
      order: The basis is `r^order`, times `log r` if that is even. 2 is the thin-plate spline.
      regularization_weight: Above 0, the spline is smoother, and no longer passes through the values.
      name: A name for the operation.

    Returns:
      `[N, m, k]` of the values' type.

    Raises:
      tf.errors.InvalidArgumentError: If the points lie in one line or plane, or two coincide without regularisation.

    >>> spline = tfa.image.interpolate_spline([[[0.0], [1.0], [3.0]]], [[[0.0], [2.0], [0.0]]], [[[2.0]]], 1)
    >>> round(float(spline[0, 0, 0]), 3)
    1.0
    """
    order = args.integer("order", order, 1, 64)
    points = args.check_shape("train_points", _points("train_points", train_points), [None] * 3)
    batch, count, axes = dims(points)
    values = args.check_shape(
        "train_values", args.floats("train_values", train_values), [batch, count, None], always=True
    )
    queries = args.check_shape(
        "query_points", _points("query_points", query_points), [batch, None, axes], True, always=True
    )
    smoothing = args.check_shape(
        "regularization_weight", args.real("regularization_weight", regularization_weight, tf.float64), []
    )
    mean, centres, weights = _solve(points, values, order, tf.maximum(cast(smoothing, tf.float64), 0))

    length = dims(queries)[1]
    pieces = _PIECES_IF_UNKNOWN
    if isinstance(length, int) and isinstance(count, int):
        pieces = min(max(math.ceil((points.shape[0] or 8) * length * count / _PAIRS_PER_PIECE), 1), _MAX_PIECES)
    step = (length + pieces - 1) // pieces

    def piece(i: int) -> Callable[..., tf.Tensor]:
        return lambda queries, mean, centres, weights: cast(
            _evaluate(cast(queries[:, i * step : (i + 1) * step], tf.float64) - mean, centres, weights, order),
            values.dtype,
        )

    result = tf.concat(in_turn([piece(i) for i in range(pieces)], queries, mean, centres, weights), 1)
    return reshape(result, [dims(values)[0], length, dims(values)[2]])
