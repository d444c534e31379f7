"""Addons' dense warping."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, reshape
from tf_warp_ops._core.types import CHANNELS_LAST, Indexing, TensorLike
from tf_warp_ops._ops.sampling.calls import read
from tf_warp_ops._ops.sampling.options import Sampling
from tf_warp_ops.addons._imports import explain_missing

__getattr__ = explain_missing(__name__)


def _broadcast(flow: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
    """`flow` at the size of `image`. The kernel shares a batch of 1 by itself."""
    if flow.shape.rank is None:
        flow = ensure_shape(
            tf.reshape(flow, tf.pad(tf.shape(flow), [[4 - tf.rank(flow), 0]], constant_values=1)), [None] * 4
        )
    if flow.shape.rank < 4:
        flow = reshape(flow, [*[1] * (4 - flow.shape.rank), *dims(flow)])
    given, wanted = flow.shape.as_list()[1:], [*image.shape.as_list()[1:3], 2]
    fits = len(given) == 3 and all(n in (1, None, m) or m is None for n, m in zip(given, wanted, strict=True))
    if not fits or (given == wanted and None not in given):
        return flow
    return tf.broadcast_to(flow, [dims(flow)[0], *dims(image)[1:3], 2])


@public
def dense_image_warp(image: TensorLike, flow: TensorLike, name: str | None = None) -> tf.Tensor:
    """`out[p] = image[p - flow[p]]`, for `image` `[N, H, W, C]` and `flow` `[N, H, W, 2]` holding `(y, x)`.

    `flow` may have any shape that broadcasts to that.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tfa.image.dense_image_warp(row, tf.broadcast_to([0.0, 1.0], [1, 1, 4, 2])).numpy().ravel().tolist()
    [1.0, 1.0, 2.0, 4.0]
    """
    image = args.image("image", args.real("image", image), CHANNELS_LAST, only=2)
    flow = _broadcast(args.offsets("flow", flow, image.dtype), image)
    return read(
        image, flow, Sampling(boundary="edge", source="flow", units="negated", indexing="ij"), names=("image", "flow")
    )


@public
def interpolate_bilinear(
    grid: TensorLike, query_points: TensorLike, indexing: Indexing = "ij", name: str | None = None
) -> tf.Tensor:
    """Reads `grid` `[N, H, W, C]` at `query_points` `[N, Q, 2]`, clamped to its edges, giving `[N, Q, C]`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tfa.image.interpolate_bilinear(row, [[[0.0, 1.5]]]).numpy().tolist()
    [[[3.0]]]
    """
    grid = args.image("grid", args.real("grid", grid), CHANNELS_LAST, only=2)
    points = args.check_shape("query_points", args.offsets("query_points", query_points, grid.dtype), [None, None, 2])
    return read(
        grid,
        points,
        Sampling(boundary="edge", indexing=args.choice("indexing", indexing, args.INDEXINGS)),
        names=("grid", "query_points"),
    )
