"""Making and testing coordinates. These are a few stock ops each."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import apply_rows, cast, dims, known, positions, reorder, sum_type, to_channels_last
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, Indexing, SizeLike, TensorLike


def _widened(name: str, value: TensorLike) -> tf.Tensor:
    x = args.real(name, value)
    return cast(x, sum_type(x.dtype))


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
    flow = args.check_components(args.image("flow", _widened("flow", flow), data_format), data_format)
    flow = to_channels_last(flow, data_format)
    size = dims(flow)[1:-1]
    identity = tf.eye(len(size), len(size) + 1, batch_shape=[1], dtype=flow.dtype)
    return flow + apply_rows(identity, reorder(positions(size, flow.dtype), indexing))


@public
def inside_mask(coords: TensorLike, size: SizeLike, *, indexing: Indexing = "xy", name: str | None = None) -> tf.Tensor:
    """Whether every component of `coords` `[N, ..., R]` lies in `[0, size - 1]`, as booleans `[N, ...]`.

    >>> tf_warp_ops.inside_mask([[[3.0, 0.0], [0.0, 3.0]]], (2, 4)).numpy().tolist()
    [[True, False]]
    """
    coords = _widened("coords", coords)
    size = reorder(
        args.size_list(size, coords.shape[-1] if coords.shape.rank else None),
        choice("indexing", indexing, args.INDEXINGS),
    )
    if coords.shape.rank == 0:
        raise ValueError("coords must have shape [N, ..., R], got a scalar.")
    components = tf.unstack(coords, len(size), axis=-1)
    inside = [(x >= 0) & (x <= tf.cast(n - 1, x.dtype)) for x, n in zip(components, size, strict=True)]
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
    matrix = _widened("theta", theta)
    size = args.size_list(size, matrix.shape[1] if matrix.shape.rank == 3 else None)
    shape = [None, len(size), len(size) + 1]
    matrix = ensure_shape(args.check_shape("theta", matrix, shape), shape)
    axes = []
    for index, length in zip(positions(size, matrix.dtype), size, strict=True):
        n = tf.cast(length, matrix.dtype)
        axes.append((2 * index - (n - 1)) / (tf.maximum(n - 1, 1) if corners else n))
    grid = apply_rows(matrix, reorder(axes, "xy"))
    grid.set_shape([None, *known(size), None])
    return grid
