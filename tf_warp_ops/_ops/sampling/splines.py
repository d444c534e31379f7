"""The prefilter of cubic B-splines.

At the pixels, a spline is its coefficients convolved with `[1, 4, 1] / 6`. The inverse of that is
`-6 z / ((1 - z S) (1 - z / S))`, for the pole z and a shift S. Since `1 / (1 - z S)` is the product of
`1 + (z S)^d` over d = 1, 2, 4, ..., a few filters of three taps reach it to within rounding, with no recursion.
"""

from __future__ import annotations

import math
from typing import Literal, TypeAlias

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices
from tf_warp_ops._core.batch_axis import Axes, batched
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, spatial
from tf_warp_ops._core.stock import along, period, summable
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, TensorLike
from tf_warp_ops._ops.pad.functions import pad

Periodic: TypeAlias = Literal["reflect", "symmetric", "wrap", "circular"]

_BOUNDARIES = choices(Periodic, circular="wrap")
_POLE = math.sqrt(3) - 2


def _prefilter_axis(x: tf.Tensor, axis: int, boundary: Periodic) -> tf.Tensor:
    length: Dim = dims(x)[axis]

    def change(flat: tf.Tensor) -> tf.Tensor:
        # What is left out is z^16 = 7e-10, or z^32 = 5e-19.
        for distance in (1, 2, 4, 8, 16)[: 5 if x.dtype == tf.float64 else 4]:
            # Whole periods are left out of the padding, which would otherwise dwarf a short axis.
            shift = (distance - 1) % int(period(length, boundary)) + 1 if isinstance(length, int) else distance
            padded = pad(flat, [[0, 0], [shift, shift], [0, 0]], boundary)
            # Each filter is scaled to keep a constant, and so their product needs no gain.
            weight = _POLE**distance / (1 + _POLE**distance) ** 2
            flat += weight * ((padded[:, : -2 * shift] - flat) + (padded[:, 2 * shift :] - flat))
        return flat

    return x if x.shape[axis] == 0 else along(x, axis, length, change)


@public
def spline_coefficients(
    images: TensorLike,
    *,
    boundary: Periodic = "reflect",
    spatial_axes: int | None = None,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The coefficients of the cubic B-spline that passes through the pixels of `images` `[N, *spatial, C]`.

    Sample them with `interpolation="bspline"` and the same `boundary`, which is `"reflect"`, `"symmetric"` or
    `"wrap"`. The result is shaped like `images`. Integer images become float32.

    `spatial_axes` is their number. A tensor of rank 3 needs it: 2 for one image with no batch axis, or 1 for a batch
    of signals.

    >>> coefficients = tf_warp_ops.spline_coefficients([[[1.0], [2.0], [4.0]]], spatial_axes=1)
    >>> middle = tf_warp_ops.sample(coefficients, [[[1.0]]], interpolation="bspline", boundary="reflect")
    >>> round(float(middle[0, 0, 0]), 4)
    2.0
    """
    boundary = choice("boundary", boundary, _BOUNDARIES)
    data_format = choice("data_format", data_format, args.DATA_FORMATS)
    number = None if spatial_axes is None else args.integer("spatial_axes", spatial_axes, 1, 3)
    cures = "Give spatial_axes=2 for one image, or spatial_axes=1 for signals."
    shown = Axes("spatial_axes", number, listed=True)
    images, single = batched("images", args.floats("images", images), data_format, shown, optional=True, cures=cures)
    if number not in (None, images.shape.rank - 2):
        raise ValueError(f"spatial_axes is {number}, which does not fit images of shape {images.shape}.")
    result = summable(images)
    for axis in spatial(range(images.shape.rank), data_format):
        result = _prefilter_axis(result, axis, boundary)
    return cast(tf.squeeze(result, 0) if single else result, images.dtype)
