"""RoIAlign: the samples of each bin of each box, averaged by one weighted sample."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.capabilities import is_traced_for_xla
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.stock import where
from tf_warp_ops._core.types import CHANNELS_LAST, SizeLike, TensorLike
from tf_warp_ops._ops.weighted.functions import sum_samples
from tf_warp_ops._ops.weighted.options import Weighting

MAX_RATIO = 1024
OUTSIDE = -2.0


def _lattice(height: Dim, width: Dim, dtype: tf.DType) -> tf.Tensor:
    """The `(x, y)` of each cell of a grid, row by row."""
    index = tf.range(height * width)
    y = index // width
    return reshape(tf.cast(tf.stack([index - y * width, y], -1), dtype), [height * width, 2])


def _adaptive_samples(starts: tf.Tensor, bins: tf.Tensor, extent: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`ceil(side)` samples along each side of bins at `[boxes, bins, 1, 2]`, and their weights.

    Every bin lists as many samples as the one with most, and the spare ones lie outside. Those before the image
    are skipped, and those after it cut off, so an enormous box costs no more than one as large as the image.
    """
    if is_traced_for_xla():
        raise ValueError(
            "Under XLA, roi_align needs a positive sampling_ratio: otherwise the samples' count depends on the boxes."
        )
    counts = tf.stop_gradient(tf.maximum(tf.math.ceil(bins), 0))
    divisors = tf.maximum(counts, 1)
    spacing = bins / divisors
    # Wherever a bin has several samples, they are over half a pixel apart.
    skipped = tf.stop_gradient(tf.maximum(tf.floor((-1 - starts) / tf.maximum(spacing, 0.5)) - 1, 0))
    most = tf.reduce_max(tf.concat([tf.reshape(counts, [-1, 2]), tf.ones([1, 2], counts.dtype)], 0), 0)
    most = tf.cast(tf.minimum(most, 2 * extent + 8), tf.int32)
    index = skipped + _lattice(most[1], most[0], bins.dtype)
    coords = where(index < counts, starts + (index + 0.5) * spacing, tf.constant(OUTSIDE, bins.dtype))
    return coords, tf.ones_like(index[..., 0]) / (divisors[..., 0] * divisors[..., 1])


@public
def roi_align(
    images: TensorLike,
    boxes: TensorLike,
    size: SizeLike | int,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 2,
    aligned: bool = True,
    name: str | None = None,
) -> tf.Tensor:
    """Mask R-CNN's RoIAlign, with torchvision's values.

    Each bin is the mean of a regular grid of bilinear samples. A sample more than a pixel beyond the image counts
    as zero, and any other is clamped into it. A box that is not finite gives zeros.

    Args:
      images: `[N, H, W, C]`.
      boxes: `[N, B, 4]`, as `(x1, y1, x2, y2)`. N may be 1 for all.
      size: The `(height, width)` of each box's result, or one number for both.
      spatial_scale: From the boxes' units to pixels of `images`, such as 1 / 16 for features of stride 16.
      sampling_ratio: The samples along each side of a bin. 0 or less takes `ceil(side)` for each box; that costs
        every box as many as the largest needs, and does not compile under XLA.
      aligned: Whether a pixel's centre is at a half, rather than the legacy alignment with sides of at least 1.
      name: A name for the operation.

    Returns:
      `[N, B, *size, C]`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.roi_align(row, [[[0.0, 0.0, 4.0, 1.0]]], (1, 2)).numpy().ravel().tolist()
    [1.5, 6.0]
    """
    ratio, aligned = args.integer("sampling_ratio", sampling_ratio, -(2**31), MAX_RATIO), args.flag("aligned", aligned)
    if not isinstance(spatial_scale, numbers.Real) or not 0 < float(spatial_scale) < math.inf:
        raise ValueError(f"spatial_scale must be a positive number, got {spatial_scale!r}.")
    images = args.features("images", images, CHANNELS_LAST)
    boxes = args.coordinates("boxes", boxes, images.dtype, [n and n / float(spatial_scale) for n in images.shape[1:3]])
    boxes = args.check_shape("boxes, [N, B, 4],", boxes, [dims(images)[0], None, 4], shared_batch=True, always=True)
    rows, columns = args.size_list([size, size] if isinstance(size, numbers.Integral) else size, 2, least=1)
    batch, height, width, channels = dims(images)
    lists, count, _ = dims(boxes)
    dtype = boxes.dtype

    def both(x: Dim, y: Dim) -> tf.Tensor:
        return tf.cast(tf.stack([x, y]), dtype)

    corners = reshape(boxes, [lists * count, 1, 1, 4]) * float(spatial_scale) - 0.5 * aligned
    if ratio <= 0:
        finite = tf.reduce_all(tf.abs(corners) <= dtype.max / 4, -1, keepdims=True)
        corners = where(finite, corners, tf.constant(2 * OUTSIDE, dtype))
    low, sides, extent = corners[..., :2], corners[..., 2:] - corners[..., :2], both(width, height)
    bins = (sides if aligned else tf.maximum(sides, 1)) / both(columns, rows)
    cells = tf.expand_dims(_lattice(rows, columns, dtype), 1)
    if ratio > 0:
        coords = low + (cells + (_lattice(ratio, ratio, dtype) + 0.5) / ratio) * bins
        weights = tf.fill(dims(coords)[:-1], tf.constant(ratio**-2, dtype))
    else:
        coords, weights = _adaptive_samples(low + cells * bins, bins, extent)
    clamped = tf.minimum(tf.maximum(coords, 0), extent - 1)
    coords = where((coords >= -1) & (coords <= extent), clamped, tf.constant(OUTSIDE, dtype))
    shape: Sequence[Dim] = [lists, count * rows * columns, 1, dims(coords)[2]]
    means = sum_samples(images, reshape(coords, [*shape, 2]), reshape(weights, shape), Weighting())
    return reshape(means, [batch, count, rows, columns, channels])
