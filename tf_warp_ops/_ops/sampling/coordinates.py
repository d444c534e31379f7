"""Making and testing coordinates. These are a few stock ops each."""

from __future__ import annotations

import math
import numbers

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.batch_axis import batch_of_flows
from tf_warp_ops._core.capabilities import may_be_quantised
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.exact import Tracked, plus, split, with_infinities_of
from tf_warp_ops._core.matrices import place
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, known, maximum, positions, product, reorder, reshape, to_channels_last
from tf_warp_ops._core.stock import opaque_zero
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, Indexing, SizeLike, TensorLike
from tf_warp_ops._ops.sampling.footprints import pixel_indices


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
    return with_infinities_of(plus(flow, pixel_indices(dims(flow)[1:-1], indexing, opaque_zero(flow))), flow)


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
    coords = (
        args.check_shape("coords", coords, [*[None] * (len(coords.shape) - 1), len(size)], always=True)
        if coords.shape.rank
        else coords
    )
    coords, last = _widened(args.refuse_half("coords", coords, size)), tf.stack(size) - 1
    slack = float(tolerance)
    if not may_be_quantised():
        return tf.reduce_all((coords >= -slack) & (coords - tf.cast(last, coords.dtype) <= slack), -1)
    # A quantised comparison would be off by pixels, so whole ones are compared as integers.
    shape = dims(coords)[:-1]
    x, whole = split(coords, lambda x: reshape(x, [product(shape), len(size)])), math.floor(slack)
    before, after = -1 - whole - x.cell, x.cell - last - whole
    low = (before < 0) | (tf.equal(before, 0) & (x.fraction >= 1 - (slack - whole)))
    high = (after < 0) | (tf.equal(after, 0) & (x.fraction <= slack - whole))
    return reshape(tf.reduce_all(low & high, -1), shape)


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
    axes, zero = [], opaque_zero(matrix)
    for index, length in zip(positions(size, tf.int32, zero), size, strict=True):
        span = (maximum(length - 1, 1) if corners else length) + zero
        axes.append(Tracked.of(tf.cast(2 * index - (length - 1), matrix.dtype)) / span)
    grid = place(Tracked.of(matrix), reorder(axes, "xy")).released()
    grid.set_shape([None, *known(size), None])
    return grid
