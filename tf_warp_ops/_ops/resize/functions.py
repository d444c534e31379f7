"""Resizing images and flows."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.batch_axis import flow_axes
from tf_warp_ops._core.dtypes import cast, result_type, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, image_shape, reorder, spatial
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, DTypeLike, Indexing, SizeLike, TensorLike
from tf_warp_ops._ops.resize.options import Alignment, Interpolation, check_options
from tf_warp_ops._ops.resize.primitives import RESIZE
from tf_warp_ops._ops.resize.sizes import target


@public
def resize(
    images: TensorLike,
    size: SizeLike | None = None,
    *,
    scale_factor: TensorLike | None = None,
    interpolation: Interpolation = "linear",
    align: Alignment = "half_pixel",
    antialias: bool = False,
    dtype: DTypeLike | None = None,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Resizes signals, images or volumes.

    Args:
      images: `[N, *spatial, C]`, with 1, 2 or 3 spatial axes. It is one image, `[*spatial, C]`, if `size` or
        `scale_factor` has an entry for each of its axes but the channels.
      size: The new spatial sizes, a list or a tensor.
      scale_factor: In place of `size`, a number or one for each axis: `size = floor(in * scale_factor)`, where a
        product within a relative 1e-6 of a whole number is that number. A tensor of rank 3 needs one for each axis.
      interpolation: `"linear"`, `"nearest"`, `"cubic"`, `"catmull_rom"`, `"lanczos3"`, `"lanczos5"`,
        `"gaussian"`, `"mitchell"`, `"area"` or `"bspline"`. docs/resizing.md defines them.
      align: Output i reads source `(i + 0.5) in/out - 0.5` for `"half_pixel"`,
        `i (in - 1)/(out - 1)` for `"corners"`, or `i in/out` for `"asymmetric"`.
      antialias: Whether to widen the filter when shrinking, as `tf.image.resize` does.
      dtype: The type of the result. Integer images may ask for their own, rounded and saturated.
      data_format: `"channels_first"` for `[N, C, *spatial]`, in and out.
      name: A name for the operation.

    Returns:
      `[N, *size, C]` of the images' type. By default integer images become float32, except under `"nearest"`.

    >>> tf_warp_ops.resize([[[0.0], [4.0]]], [4]).numpy().ravel().tolist()
    [0.0, 1.0, 3.0, 4.0]
    >>> tf_warp_ops.resize(np.uint8([[0], [255]]), [4], interpolation="cubic", dtype=tf.uint8).numpy().tolist()
    [[0], [58], [197], [255]]
    """
    options = check_options(interpolation, align, antialias, data_format)
    images, size, single = target("images", args.real("images", images), size, scale_factor, options.data_format)
    nearest = options.interpolation == "nearest"
    dtype = result_type(own := images.dtype, dtype, nearest)
    result = cast(RESIZE(images, size, out_type=own if nearest else dtype, **options._asdict()), dtype)
    return tf.squeeze(result, 0) if single else result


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
    return resize(
        cast(images, tf.float32) if images.dtype.is_floating else images, args.size_list(size, 2, least=1), align=align
    )


@public
def resize_flow(
    flow: TensorLike,
    size: SizeLike | None = None,
    *,
    scale_factor: TensorLike | None = None,
    interpolation: Interpolation = "linear",
    align: Alignment = "half_pixel",
    antialias: bool = False,
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Resizes a flow `[N, *spatial, R]` to `[N, *size, R]`, scaling each component as its axis is.

    The scale is `out/in`, or `(out - 1)/(in - 1)` for `"corners"` when `in` is above 1. The other
    arguments are those of `resize`, and one flow `[*spatial, R]` needs no batch axis.

    >>> tf_warp_ops.resize_flow(tf.ones([1, 2, 2, 2]), (4, 6))[0, 0, 0].numpy().tolist()
    [3.0, 2.0]
    """
    options = check_options(interpolation, align, antialias, data_format)
    flow = args.floats("flow", flow)
    axes = flow_axes("flow", flow, options.data_format)
    flow, size, single = target("flow", flow, size, scale_factor, options.data_format, axes)
    flow = args.check_components(flow, options.data_format)
    dtype = sum_type(flow.dtype)
    old, new = (
        tf.cast(reorder(sizes, choice("indexing", indexing, args.INDEXINGS)), dtype)
        for sizes in (spatial(dims(flow), options.data_format), size)
    )
    inset = tf.cast(old > 1, dtype) if options.align == "corners" else 0
    scale = tf.reshape((new - inset) / (old - inset), image_shape(1, [1] * len(size), len(size), options.data_format))
    result = cast(RESIZE(cast(flow, dtype) * scale, size, out_type=dtype, **options._asdict()), flow.dtype)
    return tf.squeeze(result, 0) if single else result
