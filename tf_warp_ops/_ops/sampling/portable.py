"""The portable twins: sampling as gathers, and splatting as segment sums."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.capabilities import may_be_converted
from tf_warp_ops._core.dtypes import cast, to_integers
from tf_warp_ops._core.exact import Split
from tf_warp_ops._core.gradients import differentiated
from tf_warp_ops._core.shapes import (
    Dim,
    channel_axis,
    dims,
    from_channels_last,
    product,
    reshape,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.stock import (
    gather,
    is_finite,
    multipliable,
    nan_unless,
    select,
    summable,
    with_spare_row,
)
from tf_warp_ops._ops.sampling.footprints import Footprints
from tf_warp_ops._ops.sampling.options import Sampling


def sample(
    images: tf.Tensor,
    coords: tf.Tensor | Split,
    fill: tf.Tensor,
    size: Sequence[Dim],
    mark_missing: bool = True,
    truncate: bool = False,
    **attributes: Any,
) -> tf.Tensor:
    """Reads `images`. `size` is that of the result when `coords` is a matrix.

    `fill` is a scalar or has a value for each channel. Its type is that of the result: the images', or float32 for
    integers that are interpolated. Integer results are rounded to nearest, or toward zero with `truncate`. A point
    that names no pixel gives NaN with `mark_missing`, and otherwise 0.
    """
    options, dtype = Sampling(**attributes), fill.dtype
    images = to_channels_last(images, options.data_format)
    batch, *image_size, channels = dims(images)
    if not isinstance(coords, Split):
        if coords.shape.rank and coords.shape[0] == 1:  # Their gradient is a sum over the batch.
            coords = summable(coords, batch)
        coords = multipliable(coords, channels)
    sums = (coords.value if isinstance(coords, Split) else coords).dtype
    taps = Footprints(coords, batch, image_size, size, options, images)
    rows = reshape(images, [taps.pixels, channels])
    if options.nearest and not dtype.is_floating:
        result = taps.read(with_spare_row(rows, fill))
    else:
        fill, zero = cast(fill, sums), tf.constant(0, sums)
        static = tf.get_static_value(fill)
        if static is not None and np.isfinite(static).all():
            result = taps.read(with_spare_row(cast(rows, sums), fill))
        else:
            finite = is_finite(fill)
            result = taps.read(with_spare_row(cast(rows, sums), select(finite, fill, zero)))
            if not any(options.order):  # A non-finite constant counts only where it has weight, and has no slope.
                weight = tf.expand_dims(taps.weight_outside(), -1)
                result += tf.stop_gradient(select(finite | tf.equal(weight, 0), zero, weight * fill))
        found, is_filled = tf.expand_dims(taps.found, -1), options.boundary == "constant"
        may_learn = static is None or tf.executing_eagerly()
        if may_learn and fill.shape.rank and not may_be_converted():  # A broadcast's gradient adds one by one.
            fill = gather(tf.expand_dims(fill, 0), tf.zeros(dims(result)[:2], tf.int32))
        result = select(found, result, fill if is_filled and not any(options.order) else zero)
        if mark_missing and not is_filled:
            result += nan_unless(found, result.dtype)
        result = cast(result, dtype) if dtype.is_floating else to_integers(result, dtype, truncate)
    return from_channels_last(reshape(result, [batch, *taps.points, channels]), options.data_format)


def splat(values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], **attributes: Any) -> tf.Tensor:
    options, dtype = Sampling(**attributes), values.dtype
    values = cast(to_channels_last(values, options.data_format), coords.dtype)
    batch, *points, channels = dims(values)
    sums = Footprints(coords, batch, size, points, options, values).add(
        reshape(values, [batch, product(points), channels])
    )
    return from_channels_last(cast(reshape(sums, [batch, *size, channels]), dtype), options.data_format)


def coord_grad(
    images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, **attributes: Any
) -> tf.Tensor:
    """The slope of `sum(values * sample)` at each point, along each component."""
    options = Sampling(**attributes)
    images, fill, values = (cast(x, coords.dtype) for x in (images, fill, values))
    size, axis = spatial(dims(values), options.data_format), channel_axis(options.data_format)
    slopes = []
    for k in range(images.shape.rank - 2):
        slope = 0.0 if options.nearest else sample(images, coords, fill, size, False, **differentiated(attributes, k))
        slopes.append(tf.reduce_sum(values * slope, axis))
    return tf.stack(slopes, axis if options.source == "flow" else -1)


def sample_grad(
    images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, **attributes: Any
) -> list[tf.Tensor]:
    size = spatial(dims(images), attributes["data_format"])
    return [splat(values, coords, size, **attributes), coord_grad(images, coords, fill, values, **attributes)]
