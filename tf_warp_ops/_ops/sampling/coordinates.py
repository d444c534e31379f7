"""Making and testing coordinates. These are a few stock ops each."""

from __future__ import annotations

import math
import numbers

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.batch_axis import batch_of_flows
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.matrices import apply_rows
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, known, positions, reorder, to_channels_last
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, Indexing, SizeLike, TensorLike


def _widened(x: tf.Tensor) -> tf.Tensor:
    return args.pinned(cast(x, sum_type(x.dtype)))


@public
def flow_to_coords(
    flow: TensorLike, *, indexing: Indexing = "xy", data_format: DataFormat = CHANNELS_LAST, name: str | None = None
) -> tf.Tensor:
    """The coordinates `p + flow[p]` of a flow `[N, *spatial, R]`: components last, float32 at least.

    >>> tf_warp_ops.flow_to_coords(tf.fill([1, 1, 2, 2], 0.5)).numpy().tolist()
    [[[[0.5, 0.5], [1.5, 0.5]]]]
    """
    indexing = choice("indexing", indexing, args.INDEXINGS)
    data_format = choice("data_format", data_format, args.DATA_FORMATS)
    flow = batch_of_flows("flow", _widened(args.real("flow", flow)), data_format)
    flow = to_channels_last(flow, data_format)
    size = dims(flow)[1:-1]
    identity = tf.eye(len(size), len(size) + 1, batch_shape=[1], dtype=flow.dtype)
    return flow + apply_rows(identity, reorder(positions(size, flow.dtype), indexing))


@public
def inside_mask(
    coords: TensorLike, size: SizeLike, *, indexing: Indexing = "xy", tolerance: float = 1e-3, name: str | None = None
) -> tf.Tensor:
    """Whether every component of `coords` `[N, ..., R]` lies in `[0, size - 1]`, as booleans `[N, ...]`.

    A point may miss the border by `tolerance` pixels, as one does that was only rounded on its way.

    >>> tf_warp_ops.inside_mask([[[3.0, 0.0], [0.0, 3.0]]], (2, 4)).numpy().tolist()
    [[True, False]]
    """
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be a number of pixels that is not negative, got {tolerance!r}.")
    coords = args.real("coords", coords)
    size = reorder(
        args.size_list(size, coords.shape[-1] if coords.shape.rank else None),
        choice("indexing", indexing, args.INDEXINGS),
    )
    if coords.shape.rank == 0:
        raise ValueError("coords must have shape [N, ..., R], got a scalar.")
    components = tf.unstack(_widened(args.refuse_half("coords", coords, size)), len(size), axis=-1)
    slack = float(tolerance)
    inside = [(x >= -slack) & (x - tf.cast(n - 1, x.dtype) <= slack) for x, n in zip(components, size, strict=True)]
    return tf.reduce_all(inside, axis=0)


@public
def affine_grid(
    theta: TensorLike, size: SizeLike, align_corners: bool | None = False, name: str | None = None
) -> tf.Tensor:
    """PyTorch's `affine_grid`: the grid `[N, *size, R]` for `grid_sample`, from `theta` `[N, R, R + 1]`.

    `size` is spatial: `(H, W)` or `(D, H, W)`. The result is float32 at least.

    >>> tf_warp_ops.affine_grid([[[1.0, 0, 0], [0, 1, 0]]], (1, 2)).numpy().tolist()
    [[[[-0.5, 0.0], [0.5, 0.0]]]]
    """
    corners = align_corners is not None and args.flag("align_corners", align_corners)
    matrix = args.real("theta", theta)
    size = args.size_list(size, matrix.shape[1] if matrix.shape.rank == 3 else None)
    matrix = _widened(args.refuse_half("theta", matrix, size))
    matrix = args.check_shape("theta", matrix, [None, len(size), len(size) + 1], always=True)
    axes = []
    for index, length in zip(positions(size, matrix.dtype), size, strict=True):
        n = tf.cast(length, matrix.dtype)
        axes.append((2 * index - (n - 1)) / (tf.maximum(n - 1, 1) if corners else n))
    grid = apply_rows(matrix, reorder(axes, "xy"))
    grid.set_shape([None, *known(size), None])
    return grid
