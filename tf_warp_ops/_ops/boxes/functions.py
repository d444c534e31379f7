"""RoIAlign, as its public function."""

from __future__ import annotations

import numbers

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims
from tf_warp_ops._core.types import CHANNELS_LAST, SizeLike, TensorLike
from tf_warp_ops._ops.boxes.primitives import ALIGN

MAX_RATIO = 1024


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
      sampling_ratio: The samples along each side of a bin. 0 or less takes `ceil(side)` for each box.
      aligned: Whether a pixel's centre is at a half, rather than the legacy alignment with sides of at least 1.
      name: A name for the operation.

    Returns:
      `[N, B, *size, C]`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.roi_align(row, [[[0.0, 0.0, 4.0, 1.0]]], (1, 2)).numpy().ravel().tolist()
    [1.5, 6.0]
    """
    ratio, aligned = args.integer("sampling_ratio", sampling_ratio, -(2**31), MAX_RATIO), args.flag("aligned", aligned)
    if not isinstance(spatial_scale, numbers.Real) or not 1e-9 <= float(spatial_scale) <= 1e9:
        raise ValueError(f"spatial_scale must be a positive number from 1e-9 to 1e9, got {spatial_scale!r}.")
    images = args.features("images", images, CHANNELS_LAST)
    boxes = args.coordinates("boxes", boxes, images.dtype, [n and n / float(spatial_scale) for n in images.shape[1:3]])
    boxes = args.check_shape("boxes, [N, B, 4],", boxes, [dims(images)[0], None, 4], shared_batch=True)
    bins = args.size_list([size, size] if isinstance(size, numbers.Integral) else size, 2, least=1)
    scale = float(spatial_scale)
    if boxes.dtype == tf.float64:  # An attribute holds only float32.
        boxes, scale = boxes * scale, 1.0
    return ALIGN(images, boxes, bins, sampling_ratio=max(ratio, 0), aligned=aligned, spatial_scale=scale)
