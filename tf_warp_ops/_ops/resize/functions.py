"""Resizing images and flows."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, cast, dims, image_shape, reorder, spatial, sum_type
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, Indexing, SizeLike, TensorLike
from tf_warp_ops._ops.resize.backend import backend
from tf_warp_ops._ops.resize.options import Alignment, Interpolation, check_options


def _check(name: str, images: tf.Tensor, size: SizeLike, data_format: DataFormat) -> tuple[tf.Tensor, list[Dim]]:
    if images.shape.rank is None:
        size = args.size_list(size, least=1)
        return args.image(name, images, data_format, len(size)), size
    images = args.image(name, images, data_format)
    if 0 in spatial(images.shape.as_list(), data_format):
        raise ValueError(f"{name} must have a pixel to resize, got shape {images.shape}.")
    return images, args.size_list(size, images.shape.rank - 2, least=1)


@public
def resize(
    images: TensorLike,
    size: SizeLike,
    *,
    interpolation: Interpolation = "linear",
    align: Alignment = "half_pixel",
    antialias: bool = False,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Resizes signals, images or volumes.

    Args:
      images: `[N, *spatial, C]`, with 1, 2 or 3 spatial axes.
      size: The new spatial sizes, a list or a tensor.
      interpolation: `"linear"`, or `"nearest"` for the pixel that TensorFlow's op picks.
      align: Output i reads source `(i + 0.5) in/out - 0.5` for `"half_pixel"`,
        `i (in - 1)/(out - 1)` for `"corners"`, or `i in/out` for `"asymmetric"`.
      antialias: Whether to widen the filter when shrinking, as `tf.image.resize` does.
      data_format: `"channels_first"` for `[N, C, *spatial]`, in and out.
      name: A name for the operation.

    Returns:
      `[N, *size, C]` of the images' type. Integer images become float32, except under `"nearest"`.

    >>> tf_warp_ops.resize([[[0.0], [4.0]]], [4]).numpy().ravel().tolist()
    [0.0, 1.0, 3.0, 4.0]
    """
    options = check_options(interpolation, align, antialias, data_format)
    images, size = _check("images", args.real("images", images), size, options.data_format)
    if options.interpolation == "linear" and images.dtype != tf.uint8:
        images = args.floats("images", images)
    return backend().resize(images, size, options)


@public
def resize_bilinear(
    images: TensorLike,
    size: SizeLike,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    """TensorFlow 1's `resize_bilinear`: `[N, H, W, C]` to float32 `[N, *size, C]`.

    >>> row = tf.reshape([0, 4], [1, 1, 2, 1])
    >>> tf_warp_ops.resize_bilinear(row, (1, 4)).numpy().ravel().tolist()
    [0.0, 2.0, 4.0, 4.0]
    """
    corners, half_pixel = args.flag("align_corners", align_corners), args.flag("half_pixel_centers", half_pixel_centers)
    if corners and half_pixel:
        raise ValueError("align_corners and half_pixel_centers cannot both be True.")
    images = args.image("images", args.real("images", images), CHANNELS_LAST, only=2)
    align: Alignment = "corners" if corners else "half_pixel" if half_pixel else "asymmetric"
    return resize(images if images.dtype == tf.uint8 else cast(images, tf.float32), size, align=align)


@public
def resize_flow(
    flow: TensorLike,
    size: SizeLike,
    *,
    align: Alignment = "half_pixel",
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Resizes a flow `[N, *spatial, R]` to `[N, *size, R]`, scaling each component as its axis is.

    The scale is `out/in`, or `(out - 1)/(in - 1)` for `"corners"` when `in` is above 1.

    >>> tf_warp_ops.resize_flow(tf.ones([1, 2, 2, 2]), (4, 6))[0, 0, 0].numpy().tolist()
    [3.0, 2.0]
    """
    options = check_options("linear", align, False, data_format)
    flow, size = _check("flow", args.floats("flow", flow), size, options.data_format)
    flow = args.check_components(flow, options.data_format)
    dtype = sum_type(flow.dtype)
    old, new = (
        tf.cast(reorder(sizes, choice("indexing", indexing, args.INDEXINGS)), dtype)
        for sizes in (spatial(dims(flow), options.data_format), size)
    )
    inset = tf.cast(old > 1, dtype) if options.align == "corners" else 0
    scale = tf.reshape((new - inset) / (old - inset), image_shape(1, [1] * len(size), len(size), options.data_format))
    return cast(backend().resize(cast(flow, dtype) * scale, size, options), flow.dtype)
