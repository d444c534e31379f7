"""Layers that sample and splat."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import type_name
from tf_warp_ops._core.layer import OpLayer, layer_format, register
from tf_warp_ops._core.shapes import Dim, dims, reshape, spatial
from tf_warp_ops._core.types import Boundary, DataFormat, DTypeLike, Indexing
from tf_warp_ops._ops.sampling import functions
from tf_warp_ops._ops.sampling.coordinates import affine_grid
from tf_warp_ops._ops.sampling.forward_warp import forward_warp
from tf_warp_ops._ops.sampling.options import (
    INTERPOLATIONS,
    PADDING_MODES,
    SPLAT_MODES,
    Interpolation,
    PaddingMode,
    SplatMode,
    check_options,
)


def _sampling_options(
    interpolation: Interpolation,
    boundary: Boundary,
    fill_value: float | Sequence[float],
    indexing: Indexing,
    data_format: DataFormat,
    output_dtype: DTypeLike | None,
) -> dict[str, Any]:
    check_options("points", interpolation, boundary, indexing, data_format)
    return {
        "interpolation": interpolation,
        "boundary": boundary,
        "fill_value": fill_value,
        "indexing": indexing,
        "data_format": data_format,
        "output_dtype": type_name(output_dtype),
    }


def _grid_options(
    mode: Interpolation, padding_mode: PaddingMode, align_corners: bool | None, data_format: DataFormat
) -> dict[str, Any]:
    args.choice("mode", mode, INTERPOLATIONS)
    args.choice("padding_mode", padding_mode, PADDING_MODES)
    return {
        "mode": mode,
        "padding_mode": padding_mode,
        "align_corners": align_corners,
        "data_format": data_format,
    }


@register
class Sample(OpLayer):
    """`sample` of `[images, coords]`. Its `dtype` is called `output_dtype` here, as Keras has taken that name.

    >>> tf_warp_ops.layers.Sample()([tf.ones([1, 4, 4, 3]), tf.ones([1, 7, 2])]).shape.as_list()
    [1, 7, 3]
    """

    FUNCTION: Callable[..., Any] = functions.sample
    INPUTS = ("images", "coords")

    def __init__(
        self,
        interpolation: Interpolation = "linear",
        boundary: Boundary = "constant",
        fill_value: float | Sequence[float] = 0.0,
        indexing: Indexing = "xy",
        data_format: DataFormat | None = None,
        output_dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        super().__init__(
            _sampling_options(interpolation, boundary, fill_value, indexing, data_format, output_dtype), **kwargs
        )


@register
class Warp(Sample):
    """`warp` of `[images, flow]`.

    >>> tf_warp_ops.layers.Warp(boundary="edge")([tf.ones([1, 4, 4, 3]), tf.ones([1, 4, 4, 2])]).shape.as_list()
    [1, 4, 4, 3]
    """

    FUNCTION = functions.warp
    INPUTS = ("images", "flow")


@register
class Transform(OpLayer):
    """`transform` of `[images, matrix]`.

    >>> tf_warp_ops.layers.Transform((2, 5))([tf.ones([1, 4, 4, 3]), tf.eye(3)[None]]).shape.as_list()
    [1, 2, 5, 3]
    """

    FUNCTION = functions.transform
    INPUTS = ("images", "matrix")

    def __init__(
        self,
        size: Sequence[int] | None = None,
        interpolation: Interpolation = "linear",
        boundary: Boundary = "constant",
        fill_value: float | Sequence[float] = 0.0,
        indexing: Indexing = "xy",
        data_format: DataFormat | None = None,
        output_dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        super().__init__(
            {"size": size}
            | _sampling_options(interpolation, boundary, fill_value, indexing, data_format, output_dtype),
            **kwargs,
        )


@register
class ForwardWarp(OpLayer):
    """`forward_warp` of `[images, flow]` or `[images, flow, weights]`.

    >>> tf_warp_ops.layers.ForwardWarp("sum")([tf.ones([1, 4, 4, 3]), tf.ones([1, 4, 4, 2])]).shape.as_list()
    [1, 4, 4, 3]
    """

    FUNCTION = forward_warp
    INPUTS = ("images", "flow", "weights")
    OPTIONAL_INPUTS = 1

    def __init__(
        self,
        mode: SplatMode = "average",
        indexing: Indexing = "xy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        args.choice("mode", mode, SPLAT_MODES)
        super().__init__({"mode": mode, "indexing": indexing, "data_format": data_format}, **kwargs)


@register
class GridSample(OpLayer):
    """`grid_sample` of `[images, grid]`.

    >>> tf_warp_ops.layers.GridSample()([tf.ones([1, 4, 4, 3]), tf.zeros([1, 2, 5, 2])]).shape.as_list()
    [1, 2, 5, 3]
    """

    FUNCTION = functions.grid_sample
    INPUTS = ("images", "grid")

    def __init__(
        self,
        mode: Interpolation = "bilinear",
        padding_mode: PaddingMode = "zeros",
        align_corners: bool | None = False,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        super().__init__(_grid_options(mode, padding_mode, align_corners, data_format), **kwargs)


def spatial_transform(images: Any, theta: Any, size: Sequence[Dim] | None, **options: Any) -> tf.Tensor:
    images = args.image("images", args.real("images", images), options["data_format"])
    own_size = spatial(dims(images), options["data_format"])
    rank, size = len(own_size), size or own_size
    theta = args.coordinates("theta", theta, images.dtype, [*own_size, *size])
    if theta.shape.rank == 2:
        theta = reshape(args.check_shape("theta", theta, [None, rank * (rank + 1)]), [dims(theta)[0], rank, rank + 1])
    return functions.grid_sample(images, affine_grid(theta, size, options["align_corners"]), **options)


@register
class SpatialTransformer(OpLayer):
    """`affine_grid` then `grid_sample`, of `[images, theta]`.

    `theta` is `[N, 6]` or `[N, 2, 3]` for images, and `[N, 12]` or `[N, 3, 4]` for volumes. `size`
    is that of the result, by default the images'.

    >>> theta = tf.constant([[1.0, 0, 0, 0, 1, 0]])
    >>> tf_warp_ops.layers.SpatialTransformer((2, 5))([tf.ones([1, 4, 4, 3]), theta]).shape.as_list()
    [1, 2, 5, 3]
    """

    FUNCTION = spatial_transform
    INPUTS = ("images", "theta")

    def __init__(
        self,
        size: Sequence[int] | None = None,
        mode: Interpolation = "bilinear",
        padding_mode: PaddingMode = "zeros",
        align_corners: bool | None = False,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        super().__init__({"size": size} | _grid_options(mode, padding_mode, align_corners, data_format), **kwargs)
