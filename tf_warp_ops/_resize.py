"""Resizing images and flows."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops import _arguments as args
from tf_warp_ops._arguments import TensorLike, choice, public, words
from tf_warp_ops._backend import backend
from tf_warp_ops._coordinates import check_components
from tf_warp_ops._options import CHANNELS_LAST, Resizing
from tf_warp_ops._shapes import Dim, cast, dims, image_shape, reorder, spatial, sum_type

INTERPOLATIONS = words("linear", "nearest", bilinear="linear", trilinear="linear")
ALIGNMENTS = words("half_pixel", "corners", "asymmetric")


def options(interpolation: str, align: str, antialias: bool, data_format: str) -> Resizing:
    how = Resizing(
        choice("interpolation", interpolation, INTERPOLATIONS),
        choice("align", align, ALIGNMENTS),
        args.flag("antialias", antialias),
        choice("data_format", data_format, args.DATA_FORMATS),
    )
    if how.antialias and how[:2] != ("linear", "half_pixel"):
        raise ValueError(
            f'antialias needs interpolation="linear" and align="half_pixel", got {interpolation!r} and {align!r}.'
        )
    return how


def _check(name: str, images: tf.Tensor, size: TensorLike, data_format: str) -> tuple[tf.Tensor, list[Dim]]:
    if images.shape.rank is None:
        size = args.size_list(size, least=1)
        return args.image(name, images, data_format, len(size)), size
    images = args.image(name, images, data_format)
    if 0 in spatial(images.shape.as_list(), data_format):
        raise ValueError(f"{name} must have a pixel to resize, got shape {images.shape}.")
    return images, args.size_list(size, images.shape.rank - 2, least=1)


@public("Resize")
def resize(
    images: TensorLike,
    size: TensorLike,
    *,
    interpolation: str = "linear",
    align: str = "half_pixel",
    antialias: bool = False,
    data_format: str = CHANNELS_LAST,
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
    how = options(interpolation, align, antialias, data_format)
    images, size = _check("images", args.real("images", images), size, how.data_format)
    if how.interpolation == "linear" and images.dtype != tf.uint8:
        images = args.floats("images", images)
    return backend().resize(images, size, how)


@public("Resize")
def resize_bilinear(
    images: TensorLike,
    size: TensorLike,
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
    align = "corners" if corners else "half_pixel" if half_pixel else "asymmetric"
    return resize(images if images.dtype == tf.uint8 else cast(images, tf.float32), size, align=align)


@public()
def resize_flow(
    flow: TensorLike,
    size: TensorLike,
    *,
    align: str = "half_pixel",
    indexing: str = "xy",
    data_format: str = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Resizes a flow `[N, *spatial, R]` to `[N, *size, R]`, scaling each component as its axis is.

    The scale is `out/in`, or `(out - 1)/(in - 1)` for `"corners"` when `in` is above 1.

    >>> tf_warp_ops.resize_flow(tf.ones([1, 2, 2, 2]), (4, 6))[0, 0, 0].numpy().tolist()
    [3.0, 2.0]
    """
    how = options("linear", align, False, data_format)
    flow, size = _check("flow", args.floats("flow", flow), size, how.data_format)
    flow = check_components(flow, how.data_format)
    dtype = sum_type(flow.dtype)
    old, new = (
        tf.cast(reorder(sizes, choice("indexing", indexing, args.INDEXINGS)), dtype)
        for sizes in (spatial(dims(flow), how.data_format), size)
    )
    inset = tf.cast(old > 1, dtype) if how.align == "corners" else 0
    scale = tf.reshape((new - inset) / (old - inset), image_shape(1, [1] * len(size), len(size), how.data_format))
    return cast(backend().resize(cast(flow, dtype) * scale, size, how), flow.dtype)
