"""Sampling with ONNX's `GridSample`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.exact import plus
from tf_warp_ops._core.onnx import operator
from tf_warp_ops._core.shapes import (
    Dim,
    dims,
    from_channels_last,
    known,
    minimum,
    product,
    reorder,
    reshape,
    to_channels_last,
    with_batch_of,
)
from tf_warp_ops._core.stock import nan_unless, opaque_zero, period
from tf_warp_ops._core.types import CHANNELS_FIRST, CHANNELS_LAST, Boundary
from tf_warp_ops._ops.sampling.footprints import in_pixels, pixel_indices, points_of
from tf_warp_ops._ops.sampling.options import Sampling

_PADDING_MODES = {"constant": "zeros", "edge": "border", "reflect": "reflection", "symmetric": "reflection"}
# A normalised position this far out is beyond the taps of any filter, even in an image of one pixel.
_OUTSIDE = 9.0


def has_grid_sample(images: tf.Tensor, size: Sequence[Dim], boundary: Boundary) -> bool:
    """ONNX Runtime refuses empty images, and divides by `size - 1` to reflect."""
    if boundary == "reflect" and not all(n and n > 1 for n in known(size)):
        return False
    return boundary in _PADDING_MODES and images.dtype == tf.float32 and 0 not in images.shape.as_list()


def within_a_period(x: tf.Tensor, size: Sequence[Dim], boundary: Boundary) -> tf.Tensor:
    """Positions `[..., R]` that show the same pixels, and are small enough to be normalised without rounding."""
    if boundary in ("constant", "edge"):
        return x
    return operator("Mod", [x, tf.cast(tf.stack([period(n, boundary) for n in size]), x.dtype)], dims(x), fmod=1)


def normalised(pixels: tf.Tensor, size: Sequence[Dim], boundary: Boundary) -> tf.Tensor:
    lengths = tf.cast(tf.stack(list(size)), pixels.dtype)
    return (2 * pixels - (lengths - 1)) / (lengths - 1 if boundary == "reflect" else lengths)


def grid_sample(planes: tf.Tensor, grid: tf.Tensor, boundary: Boundary, mode: str = "linear") -> tf.Tensor:
    """`planes` `[N, C, *size]` at `grid` `[N, *points, R]`. Points that are NaN give NaN, or zeros under `constant`."""
    if None in known(size := dims(planes)[2:]):  # An image that turns out to be empty gets a pixel of zeros.
        paddings: list[Any] = [[0, 0], [0, 0], *([0, 1 - minimum(n, 1)] for n in size)]
        planes = tf.pad(planes, paddings)
    missing = tf.not_equal(grid, grid)
    grid = tf.where(missing, _OUTSIDE, tf.clip_by_value(grid, -_OUTSIDE, _OUTSIDE))
    attributes = {"mode": mode, "padding_mode": _PADDING_MODES[boundary], "align_corners": int(boundary == "reflect")}
    values = operator("GridSample", [planes, grid], [*dims(planes)[:2], *dims(grid)[1:-1]], **attributes)
    if boundary == "constant":
        return values
    return values + tf.expand_dims(nan_unless(~tf.reduce_any(missing, -1)), 1)


def _grid(coords: tf.Tensor, size: Sequence[Dim], points: Sequence[Dim], options: Sampling, zero: Dim) -> tf.Tensor:
    """The points as `GridSample` takes them, but for the order of their components."""
    lengths = reorder(size, options.indexing)
    if options.units == "edges" and options.boundary in ("constant", "edge"):
        return coords
    if options.source == "matrix" or options.units in ("edges", "corners"):
        coords = in_pixels(coords, size, points, options, zero).value
    elif options.source == "flow":
        coords = to_channels_last(coords, options.data_format)
    pixels = within_a_period(-coords if options.units == "negated" else coords, lengths, options.boundary)
    if options.source == "flow":
        pixels = plus(pixels, pixel_indices(size, options.indexing, zero))
    return normalised(pixels, lengths, options.boundary)


def sample(
    images: tf.Tensor,
    coords: tf.Tensor,
    fill: tf.Tensor,
    size: Sequence[Dim],
    mark_missing: bool = True,
    truncate: bool = False,
    **attributes: Any,
) -> tf.Tensor | None:
    """Nearest pixels would tie differently, and a cubic is clamped differently at an edge."""
    options, constant = Sampling(**attributes), tf.get_static_value(fill)
    planes = from_channels_last(images, CHANNELS_FIRST) if options.data_format == CHANNELS_LAST else images
    batch, channels, *own_size = dims(planes)
    is_cubic = (options.interpolation, options.boundary, len(own_size)) == ("cubic", "constant", 2)
    has_filter = (options.interpolation == "linear" or is_cubic) and mark_missing and not any(options.order)
    has_fill = options.boundary != "constant" or (constant is not None and not np.any(constant))
    if not (has_filter and has_fill and len(own_size) > 1 and has_grid_sample(images, own_size, options.boundary)):
        return None
    points = points_of(coords, size, options)
    grid = _grid(coords, own_size, points, options, opaque_zero(images))
    rows = points if len(points) == len(own_size) else [*[1] * (len(own_size) - 1), product(points)]
    grid = reshape(grid, [dims(coords)[0], *rows, len(own_size)])
    grid = with_batch_of(grid if options.indexing == "xy" else tf.reverse(grid, [-1]), planes)
    values = reshape(grid_sample(planes, grid, options.boundary, options.interpolation), [batch, channels, *points])
    return to_channels_last(values, CHANNELS_FIRST) if options.data_format == CHANNELS_LAST else values
