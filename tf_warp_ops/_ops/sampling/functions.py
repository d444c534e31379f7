"""Reading an image at coordinates, and adding values into one."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.dtypes import saturate, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import (
    dims,
    image_shape,
)
from tf_warp_ops._core.types import (
    CHANNELS_LAST,
    Boundary,
    DataFormat,
    DTypeLike,
    Indexing,
    SizeLike,
    TensorLike,
)
from tf_warp_ops._ops.sampling.calls import add, check_pixels, check_points, read
from tf_warp_ops._ops.sampling.options import (
    INTERPOLATIONS,
    PADDING_MODES,
    Interpolation,
    PaddingMode,
    Sampling,
    check_options,
)


@public
def sample(
    images: TensorLike,
    coords: TensorLike,
    *,
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    fill_value: TensorLike = 0.0,
    dtype: DTypeLike | None = None,
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Reads images at coordinates.

    Args:
      images: `[N, *spatial, C]`, with R = 1, 2 or 3 spatial axes.
      coords: `[N, ..., R]`, in pixels, with pixel centres at integers. N may be 1 for all.
      interpolation: `"linear"`, `"nearest"` (ties to even), `"cubic"` (Keys, a = -0.75), or `"bspline"`,
        which takes the images for the coefficients of a cubic B-spline; see `spline_coefficients`.
      boundary: How the image continues: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or
        `"wrap"`, as in `np.pad`.
      fill_value: The constant, a number or one for each channel. It may be a tensor.
      dtype: The type of the result. Integer images may ask for their own, rounded and saturated.
      indexing: `"xy"` for components `(x, y[, z])`, or `"ij"` for array order.
      data_format: `"channels_first"` for images `[N, C, *spatial]` and a result `[N, C, ...]`.
      name: A name for the operation.

    Returns:
      `[N, ..., C]` of the images' type. By default integer images become float32, except under `"nearest"`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.sample(row, [[[1.5, 0.0], [-0.5, 0.0]]]).numpy().tolist()
    [[[3.0], [0.5]]]
    """
    return read(
        images, coords, check_options("points", interpolation, boundary, indexing, data_format), fill_value, dtype=dtype
    )


@public
def warp(
    images: TensorLike,
    flow: TensorLike,
    *,
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    fill_value: TensorLike = 0.0,
    dtype: DTypeLike | None = None,
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Warps images backward along a flow: `out[p] = images[p + flow[p]]`.

    `images` is `[N, *spatial, C]` and `flow` is `[N, *spatial, R]`, in pixels; `data_format`
    applies to both. The result is shaped like `images`. One image and its flow need no batch axis.
    The keywords are those of `sample`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> flow = tf.broadcast_to([1.0, 0.0], [1, 1, 4, 2])
    >>> tf_warp_ops.warp(row, flow, boundary="edge").numpy().ravel().tolist()
    [2.0, 4.0, 8.0, 8.0]
    """
    return read(
        images,
        flow,
        check_options("flow", interpolation, boundary, indexing, data_format),
        fill_value,
        names=("images", "flow"),
        dtype=dtype,
    )


@public
def transform(
    images: TensorLike,
    matrix: TensorLike,
    size: SizeLike | None = None,
    *,
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    fill_value: TensorLike = 0.0,
    dtype: DTypeLike | None = None,
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Applies an affine or projective transform.

    `images` is `[N, *spatial, C]`. `matrix` is `[N, R, R + 1]` or `[N, R + 1, R + 1]`, or one such
    matrix, and maps an output pixel to the input pixel that it shows. The result is
    `[N, *size, C]`, by default the images' size. One image needs no batch axis. It reads one point for
    each pixel, and so does not antialias. The keywords are those of `sample`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.transform(row, [[0.5, 0, 0], [0, 1, 0]]).numpy().ravel().tolist()
    [1.0, 1.5, 2.0, 3.0]
    """
    return read(
        images,
        matrix,
        check_options("matrix", interpolation, boundary, indexing, data_format),
        fill_value,
        size,
        ("images", "matrix"),
        dtype,
    )


@public
def splat(
    values: TensorLike,
    coords: TensorLike,
    size: SizeLike,
    *,
    interpolation: Interpolation = "linear",
    boundary: Boundary = "constant",
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Adds values into an image at coordinates: the adjoint of `sample`.

    `values` is `[N, ..., C]`, `coords` is `[N, ..., R]`, and the result is `[N, *size, C]`.
    Integer values are summed in float32, and under `"nearest"` in float64, keeping their type.
    The keywords are those of `sample`.

    >>> tf_warp_ops.splat([[[4.0]]], [[[1.25]]], [4]).numpy().ravel().tolist()
    [0.0, 3.0, 1.0, 0.0]
    """
    options = check_options("points", interpolation, boundary, indexing, data_format)
    given = args.real("values", values)
    counts = options.nearest and given.dtype.is_integer
    values = tf.cast(given, tf.float64) if counts else args.floats("values", given)
    coords = args.real("coords", coords, sum_type(values.dtype))
    size = args.size_list(size, coords.shape[-1] if coords.shape.rank else None)
    coords = args.coordinates("coords", coords, values.dtype, size)
    if coords.shape.rank is not None:
        points = dims(coords)[1:-1]
        values = args.check_shape("values", values, image_shape(None, points, None, options.data_format))
        coords = check_points("coords", coords, dims(values)[0], len(size))
        coords = check_pixels(coords, size, points, options.boundary)
    result = add(values, coords, size, options)
    return saturate(result, given.dtype) if counts else result


def _check_planar(name: str, images: TensorLike) -> tf.Tensor:
    return args.image(name, args.floats(name, images), CHANNELS_LAST, only=2)


@public
def resampler(data: TensorLike, warp: TensorLike, name: str | None = None) -> tf.Tensor:
    """TensorFlow Addons' resampler: `data` `[N, H, W, C]` at `warp` `[N, ..., 2]`, `(x, y)` in pixels.

    As in Addons, `warp` may have a half type whatever the size of `data`.

    >>> tf_warp_ops.resampler(tf.ones([1, 2, 2, 1]), [[[0.5, 1.5]]]).numpy().tolist()
    [[[0.5]]]
    """
    data = _check_planar("data", data)
    return read(data, args.offsets("warp", warp, data.dtype), Sampling(), names=("data", "warp"))


@public
def bilinear_sampler(images: TensorLike, grids: TensorLike, name: str | None = None) -> tf.Tensor:
    """Torch's BilinearSamplerBHWD: `images` `[N, H, W, C]` at `grids` `[N, ..., 2]`.

    `grids` holds `(y, x)`, with -1 and 1 at the centres of the corner pixels. Outside is zero.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.bilinear_sampler(row, [[[[0.0, 1.0]]]]).numpy().ravel().tolist()
    [8.0]
    """
    return read(
        _check_planar("images", images), grids, Sampling(units="corners", indexing="ij"), names=("images", "grids")
    )


@public
def grid_sample(
    images: TensorLike,
    grid: TensorLike,
    mode: Interpolation = "bilinear",
    padding_mode: PaddingMode = "zeros",
    align_corners: bool | None = False,
    *,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """PyTorch's `grid_sample`.

    Args:
      images: `[N, *spatial, C]`.
      grid: `[N, ..., R]`, holding `(x, y[, z])` with the image spanning [-1, 1].
      mode: `"bilinear"`, `"nearest"` or `"bicubic"`.
      padding_mode: `"zeros"`, `"border"`, `"reflection"`, or a boundary of `sample`.
      align_corners: Whether -1 and 1 are the corner pixels' centres rather than their outer edges.
        None, which is PyTorch's default, means False.
      data_format: `"channels_first"` for PyTorch's own layout.
      name: A name for the operation.

    Returns:
      `[N, ..., C]`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.grid_sample(row, [[[[0.0, 0.0]]]]).numpy().ravel().tolist()
    [3.0]
    """
    corners = align_corners is not None and args.flag("align_corners", align_corners)
    boundary = choice("padding_mode", padding_mode, PADDING_MODES)
    if boundary == "reflection":
        boundary = "reflect" if corners else "symmetric"
    options = Sampling(
        choice("mode", mode, INTERPOLATIONS),
        boundary,
        units="corners" if corners else "edges",
        data_format=choice("data_format", data_format, args.DATA_FORMATS),
    )
    return read(images, grid, options, names=("images", "grid"))
