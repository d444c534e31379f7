"""The tools of registration."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.batch_axis import batch_of_flows
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, known, reorder, to_channels_last, with_batch_of
from tf_warp_ops._core.stock import along, summable
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, DataFormat, Indexing, TensorLike
from tf_warp_ops._ops.flows.algebra import determinant
from tf_warp_ops._ops.pad.functions import pad
from tf_warp_ops._ops.sampling.calls import read
from tf_warp_ops._ops.sampling.options import Sampling, check_options

MAX_STEPS = 64


def _flow(name: str, value: TensorLike, data_format: DataFormat, axes: int | None = None) -> tf.Tensor:
    return batch_of_flows(name, args.floats(name, value), data_format, axes)


def _composed(first: tf.Tensor, second: tf.Tensor, options: Sampling) -> tf.Tensor:
    return first + read(second, first, options, names=("second", "first"))


@public
def compose_flows(
    first: TensorLike,
    second: TensorLike,
    *,
    boundary: Boundary = "edge",
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The flow of a point that follows `first` and then `second`: `first + warp(second, first)`.

    Both are `[N, *spatial, R]`, and either N may be 1 for all. `boundary` says how `second` continues. Warping
    along the result is warping along `second` and then along `first`, with one interpolation of the image.

    >>> tf_warp_ops.compose_flows([[[1.0], [1.0], [1.0]]], [[[0.0], [2.0], [4.0]]]).numpy().ravel().tolist()
    [3.0, 5.0, 5.0]
    """
    options = check_options("flow", "linear", boundary, indexing, data_format)
    first, second = args.floats("first", first), args.floats("second", second)
    rank = first.shape.rank or second.shape.rank
    first = _flow("first", first, options.data_format, rank and rank - 2)
    second = _flow("second", second, options.data_format, rank and rank - 2)
    second = args.check_shape("second", second, [None, *dims(first)[1:]])
    dtype = first.dtype
    if second.dtype != dtype:
        dtype = tf.float64 if tf.float64 in (dtype, second.dtype) else tf.float32
    first, second = cast(first, sum_type(dtype)), cast(second, sum_type(dtype))
    if second.shape[0] in (1, None) and first.shape[0] != 1:
        second = with_batch_of(second, first)
    return cast(_composed(first, second, options), dtype)


@public
def integrate_flow(
    velocity: TensorLike,
    steps: int = 7,
    *,
    boundary: Boundary = "edge",
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The flow of points that a stationary `velocity` `[N, *spatial, R]` carries for unit time.

    This is scaling and squaring: `velocity / 2^steps`, composed with itself `steps` times. The result of a smooth
    velocity does not fold, and that of `-velocity` is its inverse.

    >>> tf_warp_ops.integrate_flow([[[0.0], [-1.0], [-2.0]]], steps=1).numpy().ravel().tolist()
    [0.0, -0.75, -1.5]
    """
    options = check_options("flow", "linear", boundary, indexing, data_format)
    steps = args.integer("steps", steps, 0, MAX_STEPS)
    velocity = _flow("velocity", velocity, options.data_format)
    flow = summable(velocity) * 2.0**-steps
    for _ in range(steps):
        flow = _composed(flow, flow, options)
    return cast(flow, velocity.dtype)


def _differences(flow: tf.Tensor, axis: int) -> tf.Tensor:
    length = dims(flow)[axis]
    index = tf.range(length)
    scale = tf.expand_dims(1 - 0.5 * tf.cast((index > 0) & (index < length - 1), flow.dtype), 1)

    def change(flat: tf.Tensor) -> tf.Tensor:
        padded = pad(flat, [[0, 0], [1, 1], [0, 0]], "edge")
        return (padded[:, 2:] - padded[:, :-2]) * scale

    return flow if known([length]) == [0] else along(flow, axis, length, change)


@public
def jacobian_determinant(
    flow: TensorLike, *, indexing: Indexing = "xy", data_format: DataFormat = CHANNELS_LAST, name: str | None = None
) -> tf.Tensor:
    """How much a flow `[N, *spatial, R]` expands each pixel: `det(I + grad flow)`, as `[N, *spatial]`.

    The flow folds where this is 0 or less. Differences are central, and one-sided at the ends of an axis, as in
    `np.gradient`. Along an axis of size 1 they are zero.

    >>> tf_warp_ops.jacobian_determinant([[[0.0], [1.0], [-2.0]]]).numpy().tolist()
    [[2.0, 0.0, -2.0]]
    """
    indexing = choice("indexing", indexing, args.INDEXINGS)
    data_format = choice("data_format", data_format, args.DATA_FORMATS)
    flow = to_channels_last(_flow("flow", flow, data_format), data_format)
    rank, wide = flow.shape.rank - 2, summable(flow)
    rows = [reorder(tf.unstack(_differences(wide, axis + 1), rank, axis=-1), indexing) for axis in range(rank)]
    for axis in range(rank):
        rows[axis][axis] += 1
    return cast(determinant(rows), flow.dtype)
