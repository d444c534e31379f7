"""What all sampling calls share: checking their tensors against each other, and running the raw ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.batch_axis import Axes, batched, flow_axes
from tf_warp_ops._core.capabilities import is_bound_for_gpu
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast, result_type, sum_type, working_type
from tf_warp_ops._core.shapes import (
    Dim,
    channel_axis,
    dims,
    from_channels_last,
    known,
    maximum,
    minimum,
    product,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.types import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Boundary,
    DataFormat,
    DTypeLike,
    SizeLike,
    TensorLike,
)
from tf_warp_ops._ops.sampling.options import (
    Sampling,
)
from tf_warp_ops._ops.sampling.primitives import SAMPLE, SAMPLE_TO_FLOAT, SPLAT


def check_points(name: str, coords: tf.Tensor, batch: Dim, axes: int) -> tf.Tensor:
    if coords.shape.rank is None:
        return coords
    return args.check_shape(name, coords, [batch, *[None] * (coords.shape.rank - 2), axes], shared_batch=True)


def check_flow(flow: tf.Tensor, images: tf.Tensor, data_format: DataFormat, always: bool = False) -> tf.Tensor:
    shape = dims(images)
    shape[channel_axis(data_format)] = len(shape) - 2
    return args.check_shape("flow", flow, shape, shared_batch=True, always=always)


def check_matrix(matrix: tf.Tensor, batch: Dim | None, axes: int, always: bool = False) -> tf.Tensor:
    """`matrix` as a batch of affine or projective matrices."""
    if matrix.shape.rank == 2:
        matrix = tf.expand_dims(matrix, 0)
    name = "matrix (affine, or projective with one more row)"
    rows: Dim = axes
    if matrix.shape.rank in (3, None):
        matrix = args.check_shape(name, matrix, [None] * 3)
        rows = minimum(maximum(dims(matrix)[1], axes), axes + 1)
    return args.check_shape(name, matrix, [batch, rows, axes + 1], shared_batch=True, always=always)


def check_pixels(x: tf.Tensor, size: Sequence[Dim], points: Sequence[Dim], boundary: Boundary) -> tf.Tensor:
    """`x`, unless there are points to read in images of a `size` that has no pixel to repeat."""
    if boundary == "constant" or all(known(size)):
        return x
    fault = product([minimum(n, 1) for n in points]) * (1 - product([minimum(n, 1) for n in size]))
    return require(x, [fault], "Images of size {} have no pixel, so boundary must be constant to read them.", size)


def shown_axes(names: tuple[str, str], images: tf.Tensor, coords: tf.Tensor, options: Sampling) -> Axes:
    """The number of spatial axes that coordinates, a flow or a matrix are for."""
    if options.source != "flow":
        last = coords.shape[-1] if coords.shape.rank else None
        return Axes(names[1], last and last - (options.source == "matrix"))
    if images.shape.rank and coords.shape.rank == images.shape.rank + 1:
        given, first = coords.shape.as_list(), options.data_format == CHANNELS_FIRST
        size = spatial(given, options.data_format)
        is_one_image = given[0] == 1 and images.shape[first:][: len(size)].is_compatible_with(size)
        if not is_one_image and images.shape.is_compatible_with(given[:1] + given[2:] if first else given[:-1]):
            cure = f"{names[0]}[:, None]" if first else f"{names[0]}[..., None]"
            raise ValueError(f"{names[0]} of shape {images.shape} has no channel axis; add one, as with {cure}.")
    same_rank = images.shape.rank and images.shape.rank == coords.shape.rank
    return flow_axes(names[1], coords, options.data_format, images.shape[0] if same_rank else None)


def _fill(value: TensorLike, dtype: tf.DType, channels: Dim, boundary: Boundary) -> tf.Tensor:
    """`fill_value` as a scalar of `dtype`, or as a vector with a value for each channel."""
    if boundary != "constant" and not tf.is_tensor(value):
        value = 0
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        fill = (
            tf.stack([args.constant("fill_value", each, dtype, boundary) for each in value])
            if value
            else tf.zeros([0], dtype)
        )
    elif isinstance(value, args.NUMBERS) or not args.static_shape(value).rank:
        return args.constant("fill_value", value, dtype, boundary)
    else:
        fill = args.as_fill(args.real("fill_value", value), dtype)
    if fill.shape.rank != 1:
        raise ValueError(f"fill_value must have shape [], or a value for each channel; got {fill.shape.as_list()}.")
    message = "fill_value must have shape [], or {} with a value for each channel; got {}."
    return require(fill, [dims(fill)[0] - channels], message, [channels], dims(fill))


def _is_faster_transposed(images: tf.Tensor, coords: tf.Tensor, options: Sampling) -> bool:
    """Whether many points read many NCHW channels on a GPU, where each number read costs a whole cache line.

    Points may be anywhere, however they are shaped. Only a grid with a point for each pixel is taken for a warp, whose
    neighbours share those lines. The CPU's kernels transpose for themselves, a few channels at a time.
    """
    if options.data_format != CHANNELS_FIRST or options.source != "points" or not coords.shape.rank:
        return False
    channels, points, pixels = images.shape[1], coords.shape[1:-1].num_elements(), images.shape[2:].num_elements()
    is_dense = channels and points and pixels and channels >= 16 and 4 * points >= pixels
    return bool(is_dense) and coords.shape[1:-1][2 - images.shape.rank :] != images.shape[2:] and is_bound_for_gpu()


def _attributes(options: Sampling, axes: int) -> dict[str, Any]:
    """`order` has an entry for each axis, or forward mode would trace one gradient for images of every rank."""
    return options._asdict() | {"order": [0] * axes}


def _sample(
    images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, size: Sequence[Dim], options: Sampling, truncate: bool
) -> tf.Tensor:
    if _is_faster_transposed(images, coords, options):
        last = options._replace(data_format=CHANNELS_LAST)
        values = _sample(to_channels_last(images, CHANNELS_FIRST), coords, fill, size, last, truncate)
        return from_channels_last(values, CHANNELS_FIRST)
    attributes = _attributes(options, images.shape.rank - 2)
    if fill.dtype != images.dtype:
        return SAMPLE_TO_FLOAT(images, coords, fill, size, **attributes)
    return SAMPLE(images, coords, fill, size, truncate=truncate, **attributes)


def add(values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], options: Sampling) -> tf.Tensor:
    """Splats tensors that have been checked."""
    return SPLAT(values, coords, size, **_attributes(options, len(size)))


def read(
    images: TensorLike,
    coords: TensorLike,
    options: Sampling,
    fill_value: TensorLike = 0,
    size: SizeLike | None = None,
    names: tuple[str, str] = ("images", "coords"),
    dtype: DTypeLike | None = None,
    truncate: bool = False,
) -> tf.Tensor:
    """Checks the tensors of any sampling call, whose arguments are called `names`, and runs it."""
    images = args.real(names[0], images)
    dtype = result_type(images.dtype, dtype, options.nearest)
    if options.nearest:
        images = cast(images, dtype)
    sums = sum_type(dtype if options.nearest else working_type(dtype))
    coords = args.real(names[1], coords, sums)
    shown = shown_axes(names, images, coords, options)
    if size is not None and (listed := args.length(size)) and shown.number in (None, listed):
        shown = Axes("size", listed, listed=True)
    images, single = batched(names[0], images, options.data_format, shown, optional=options.source != "points")
    shape = dims(images)
    batch, own_size = shape[0], spatial(shape, options.data_format)
    result_size: list[Dim] = []
    if options.source == "points":
        coords = check_points(names[1], args.refuse_half(names[1], coords, own_size), batch, len(own_size))
        if coords.shape.rank and not all(known(own_size)):
            coords = check_pixels(coords, own_size, dims(coords)[1:-1], options.boundary)
    elif options.source == "flow":
        coords = tf.expand_dims(coords, 0) if single and coords.shape.rank == len(shape) - 1 else coords
        coords = check_flow(coords, images, options.data_format)
    else:
        result_size = own_size if size is None else args.size_list(size, len(own_size))
        coords = check_matrix(args.refuse_half(names[1], coords, own_size + result_size), batch, len(own_size))
        coords = check_pixels(coords, own_size, result_size, options.boundary)
    fill = _fill(fill_value, dtype, shape[channel_axis(options.data_format)], options.boundary)
    result = _sample(images, cast(coords, sums), fill, result_size, options, truncate)
    return tf.squeeze(result, 0) if single else result
