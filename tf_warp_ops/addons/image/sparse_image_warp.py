"""Warping by a few control points."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.addons.image.dense_image_warp import dense_image_warp
from tf_warp_ops.addons.image.interpolate_spline import interpolate_spline
from tf_warp_ops.addons.image.utils import from_4D_image, get_ndims, to_4D_image


# Programs import these two helpers from Addons, so they keep its names and arguments.
def _get_grid_locations(image_height: Dim, image_width: Dim) -> tf.Tensor:
    """Each pixel's `(y, x)`, as `[H, W, 2]`."""
    return tf.cast(tf.stack(tf.meshgrid(tf.range(image_height), tf.range(image_width), indexing="ij"), -1), tf.float32)


def _get_boundary_locations(image_height: Dim, image_width: Dim, num_points_per_edge: int) -> tf.Tensor:
    """The `(y, x)` of the corners, and of so many evenly spaced points between each two."""
    last = num_points_per_edge + 1
    steps = [(i, j) for i in range(last + 1) for j in (range(last + 1) if i in (0, last) else (0, last))]
    return tf.cast([image_height - 1, image_width - 1], tf.float32) * np.array(steps, np.float32) / last


def _control_points(name: str, value: TensorLike, images: tf.Tensor, count: Dim | None = None) -> tf.Tensor:
    batch, *size, _ = dims(images)
    points = args.coordinates(name, value, images.dtype, size)
    points = tf.expand_dims(points, 0) if points.shape.rank == 2 else points
    return args.check_shape(name, points, [batch, count, 2], shared_batch=True, always=True)


@public
def sparse_image_warp(
    image: TensorLike,
    source_control_point_locations: TensorLike,
    dest_control_point_locations: TensorLike,
    interpolation_order: int = 2,
    regularization_weight: TensorLike = 0.0,
    num_boundary_points: int = 0,
    name: str | None = "sparse_image_warp",
) -> tuple[tf.Tensor, tf.Tensor]:
    """Moves control points of an image, and the rest with them along a spline.

    Args:
      image: `[N, H, W, C]`, `[H, W, C]` or `[H, W]`.
      source_control_point_locations: `[N, n, 2]`, holding `(y, x)`.
      dest_control_point_locations: Where those points go.
      interpolation_order: The `order` of `interpolate_spline`.
      regularization_weight: That of `interpolate_spline`.
      num_boundary_points: How many points of each edge stay where they are: 1 pins the corners, 2 the
        edges' middles too, and so on.
      name: A name for the operation.

    Returns:
      The warped image, and the flow `[N, H, W, 2]` that `dense_image_warp` applied to it.

    Raises:
      tf.errors.InvalidArgumentError: If the destinations lie in one line, or two coincide without regularisation.

    >>> points = np.float32([[[0, 0], [0, 2], [1, 0]]])
    >>> warped, flow = tfa.image.sparse_image_warp([[1.0, 2.0, 4.0]] * 2, points, points + [0, 1])
    >>> warped.numpy().round(3)[0].tolist()
    [1.0, 1.0, 2.0]
    """
    pinned = args.integer("num_boundary_points", num_boundary_points, 0, 4096)
    given = args.floats("image", image)
    images = to_4D_image(given)
    batch, height, width, _ = dims(images)
    source = _control_points("source_control_point_locations", source_control_point_locations, images)
    points = _control_points("dest_control_point_locations", dest_control_point_locations, images, dims(source)[1])
    moves = points - source
    own_batch, count, _ = dims(moves)
    points = tf.broadcast_to(points, [own_batch, count, 2])
    if pinned:
        border = tf.cast(_get_boundary_locations(height, width, pinned - 1), points.dtype)
        points = tf.concat([points, tf.broadcast_to(border, [own_batch, 4 * pinned, 2])], 1)
        moves = tf.pad(moves, [[0, 0], [0, 4 * pinned], [0, 0]])
    grid = reshape(_get_grid_locations(height, width), [1, height * width, 2])
    flow = interpolate_spline(points, moves, grid, interpolation_order, regularization_weight)
    flow = tf.broadcast_to(reshape(flow, [own_batch, height, width, 2]), [batch, height, width, 2])
    return from_4D_image(dense_image_warp(images, flow), get_ndims(given)), flow
