"""Moving points and flows with the images that `transform` moves."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.batch_axis import Axes, batched
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.matrices import apply_rows, with_denominator
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import (
    Dim,
    dims,
    from_channels_last,
    maximum,
    minimum,
    product,
    reshape,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.stock import filled, multipliable, opaque_zero, summable
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, DataFormat, Indexing, SizeLike, TensorLike
from tf_warp_ops._core.unquantised import unquantised
from tf_warp_ops._ops.flows.algebra import projective_inverse
from tf_warp_ops._ops.sampling.calls import read, shown_axes
from tf_warp_ops._ops.sampling.coordinates import flow_to_coords
from tf_warp_ops._ops.sampling.options import Interpolation, check_options


def _checked(name: str, value: TensorLike, points: tf.Tensor, size: list[Dim | None]) -> tf.Tensor:
    """A batch of matrices for `points` `[N, ..., R]`, which lie in images of `size`."""
    matrix, (batch, *_, rank) = args.coordinates(name, value, points.dtype, size), dims(points)
    matrix = args.check_shape(name, tf.expand_dims(matrix, 0) if matrix.shape.rank == 2 else matrix, [None] * 3)
    rows = minimum(maximum(dims(matrix)[1], rank), rank + 1)
    return args.check_shape(name, matrix, [batch, rows, rank + 1], shared_batch=True, always=True)


def _square(matrix: tf.Tensor, rank: Any) -> tf.Tensor:
    return reshape(with_denominator(matrix, rank), [dims(matrix)[0], rank + 1, rank + 1])


def _in_3d(points: tf.Tensor, matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Points whose number of components is not known until run time, and their matrices, with the missing axes."""
    sizes: list[Any] = [*dims(matrix), *dims(points)]
    count, rows, _, *leading, rank = sizes
    # Each row and column comes from the matrix, or else from a spare one of zeros and then from the identity.
    source = tf.concat([tf.range(rank), tf.fill([3 - rank], 4), [rank]], 0)
    spare = tf.pad(matrix, [[0, 0], [0, 5 - rows], [0, 4 - rank]])
    whole = tf.gather(reshape(tf.gather(reshape(spare, [count, 5, 5]), source, axis=1), [count, 4, 5]), source, axis=2)
    whole += tf.eye(4, dtype=matrix.dtype) * tf.cast(source >= rows, matrix.dtype)
    padded = tf.pad(points, [*[[0, 0]] * len(leading), [0, 3 - rank]])
    return reshape(padded, [*leading, 3]), reshape(whole, [count, 4, 4])


def _projected(points: tf.Tensor, axis: int) -> tf.Tensor:
    numerators, denominator = tf.split(points, [-1, 1], axis)
    return numerators / denominator


def _moved_back(points: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """The inverse of `matrix`, applied to `points` `[N, ..., R]`."""
    batch, *inner, rank = dims(points)
    # The points run along the last axis, the only one over which TensorFlow sums the matrix's gradient accurately.
    components = tf.split(tf.transpose(reshape(points, [batch, product(inner), rank]), [0, 2, 1]), rank, 1)
    *columns, total = tf.split(projective_inverse(matrix), rank + 1, 2)
    for column, component in zip(columns, components, strict=True):
        total += column * component
    return reshape(tf.transpose(_projected(total, 1), [0, 2, 1]), dims(points))


@public
def transform_points(
    points: TensorLike, matrix: TensorLike, *, indexing: Indexing = "xy", name: str | None = None
) -> tf.Tensor:
    """Where points of an image appear in `transform(image, matrix)`. That is the inverse of the matrix, applied.

    `points` is `[N, ..., R]`, in pixels, and `matrix` is that of `transform`. With one matrix, `points` needs no batch
    axis. Both are in the order of `indexing`. The result is float32 at least. A singular matrix gives NaN for its own
    batch element.

    >>> zoom_in = [[0.5, 0, 10], [0, 0.5, 0]]
    >>> tf_warp_ops.transform_points([[12.0, 3.0]], zoom_in).numpy().tolist()
    [[4.0, 6.0]]
    """
    args.choice("indexing", indexing, args.INDEXINGS)
    points = args.real("points", points)
    message = "points must have shape [N, ..., R], with 1 to 3 components; got {}."
    if not points.shape.rank:
        raise ValueError(message.format(points.shape))
    points = cast(args.refuse_half("points", points, [None]), sum_type(points.dtype))
    rank = dims(points)[-1]
    batch = require(points, [rank - minimum(maximum(rank, 1), 3)], message, dims(points), always=True)
    batch = batch if points.shape.rank > 1 else tf.expand_dims(batch, 0)
    matrix = _checked("matrix", matrix, batch, [None])
    if isinstance(rank, int):
        wide = multipliable(batch, product(dims(batch)[1:-1]))
        moved = cast(_moved_back(wide, cast(_square(matrix, rank), wide.dtype)), batch.dtype)
    else:
        moved = reshape(_moved_back(*_in_3d(batch, matrix))[..., :rank], dims(batch))
    return unquantised(moved if points.shape.rank > 1 else tf.squeeze(moved, 0))


@public
def transform_flow(
    flow: TensorLike,
    matrix: TensorLike,
    size: SizeLike | None = None,
    *,
    second: TensorLike | None = None,
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The flow between two images, once the first is transformed by `matrix` and the other by `second`.

    Transforming a flow like an image would move its vectors without turning or scaling them. With `q = matrix(p)`,
    the result is `inverse(second)(q + sample(flow, q)) - p`. By default `second` is `matrix`.

    `flow` is `[N, *spatial, R]`, or one flow, and the result has its type. The other arguments are those of
    `transform`. A singular `second` gives NaN for its own batch element.

    >>> mirror = [[-1.0, 0, 2], [0, 1, 0]]
    >>> tf_warp_ops.transform_flow([[[1.0, 5], [2, 5], [3, 5]]], mirror).numpy().tolist()
    [[[-3.0, 5.0], [-2.0, 5.0], [-1.0, 5.0]]]
    """
    options = check_options("matrix", interpolation, boundary, indexing, data_format)
    flow = args.floats("flow", flow)
    matrix = args.real("matrix", matrix, sum_type(flow.dtype))
    shown = shown_axes(("flow", "matrix"), flow, matrix, options)
    if size is not None and (listed := args.length(size)) and shown.number in (None, listed):
        shown = Axes("size", listed, listed=True)
    flow, single = batched("flow", flow, options.data_format, shown, optional=True)
    flow = args.check_components(flow, options.data_format)
    own_size = spatial(dims(flow), options.data_format)
    moved = to_channels_last(read(summable(flow), matrix, options, 0, size, ("flow", "matrix")), options.data_format)
    _, *new_size, rank = dims(moved)

    first = _square(_checked("matrix", matrix, moved, [*own_size, *new_size]), rank)
    other = first if second is None else _square(_checked("second", second, moved, [*own_size, *new_size]), rank)
    zeros = filled([1, *new_size, rank], 0, moved.dtype, opaque_zero(moved))
    pixels = flow_to_coords(zeros, indexing=options.indexing)
    sources = _projected(apply_rows(first, tf.unstack(pixels, rank, -1)), -1)
    result = _moved_back(sources + moved, other) - pixels
    result = cast(from_channels_last(result, options.data_format), flow.dtype)
    return unquantised(tf.squeeze(result, 0) if single else result)
