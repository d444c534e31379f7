"""Addons' smoothing filters.

Images are `[H, W]`, `[H, W, C]` or `[N, H, W, C]`, and keep their shape and type. `filter_shape` is one side, or
`(height, width)`; an even side reaches one pixel further down or right. `padding` is `"REFLECT"`, `"SYMMETRIC"` or
`"CONSTANT"`, which pads with `constant_values`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import cast, saturate, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, product, reshape
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops._ops.pad.functions import pad
from tf_warp_ops.addons.image._values import as_image, as_pixel
from tf_warp_ops.addons.image.utils import from_4D_image, get_ndims, to_4D_image

Padding: TypeAlias = Literal["reflect", "constant", "symmetric", "REFLECT", "CONSTANT", "SYMMETRIC"]

_PADDINGS = args.choices(Padding)
_MAX_SIDE = 4096


def _sides(filter_shape: int | Sequence[int]) -> list[int]:
    given = args.whole_numbers("filter_shape", filter_shape)
    sides = given if isinstance(given, list) else [given] * 2
    if len(sides) != 2:
        raise ValueError(f"The `filter_shape` argument must be a tuple of 2 integers, or one; got {filter_shape!r}.")
    return [args.integer("filter_shape", side, 1, _MAX_SIDE) for side in sides]


def _padded(batch: tf.Tensor, sides: Sequence[int], padding: Padding, constant_values: TensorLike) -> tf.Tensor:
    mode = args.choice("padding", padding, _PADDINGS)
    pairs = [[0, 0], *([(side - 1) // 2, side // 2] for side in sides), [0, 0]]
    return pad(batch, pairs, mode, as_pixel("constant_values", constant_values, batch.dtype))


def _shifted(padded: tf.Tensor, axis: int, side: int, offset: int) -> tf.Tensor:
    """What the filter's tap `offset` along one axis sees."""
    shape = dims(padded)
    shape[axis] -= side - 1
    return reshape(tf.slice(padded, [offset if i == axis else 0 for i in range(4)], shape), shape)


def _sum_along(padded: tf.Tensor, axis: int, side: int, weights: tf.Tensor | None = None) -> tf.Tensor:
    """A 1-D filter. It is written out because a GPU's convolution rounds float32 to 10 bits."""
    totals: list[tf.Tensor] = []
    for offset, weight in enumerate([None] * side if weights is None else tf.unstack(weights)):
        with tf.control_dependencies(totals):  # A graph would otherwise hold every tap at once.
            term = _shifted(padded, axis, side, offset)
        term = term if weight is None else term * weight
        totals = [totals[0] + term if totals else term]
    return totals[0]


@public
def mean_filter2d(
    image: TensorLike,
    filter_shape: int | Sequence[int] = (3, 3),
    padding: Padding = "REFLECT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """The mean of each pixel's neighbourhood. Integers are truncated.

    >>> tfa.image.mean_filter2d([[3.0, 0.0, 6.0]], (1, 3)).numpy().tolist()
    [[1.0, 3.0, 2.0]]
    """
    given, sides = args.real("image", image), _sides(filter_shape)
    result = _padded(cast(to_4D_image(given), sum_type(given.dtype)), sides, padding, constant_values)
    result = _sum_along(_sum_along(result, 1, sides[0]), 2, sides[1]) / math.prod(sides)
    return from_4D_image(as_image(result, given.dtype), get_ndims(given))


def _gaussian(sigma: tf.Tensor, side: int) -> tf.Tensor:
    """The weights of a 1-D filter. A `sigma` of 0 gives the identity."""
    squares = tf.constant((np.arange(side) - (side - 1) // 2) ** 2, sigma.dtype)
    # No weight is quite zero, since TFLite gets a product with a constant zero wrong.
    weights = tf.exp(tf.maximum(squares / (-2 * tf.maximum(sigma * sigma, 1e-6)), -80))
    return weights / tf.reduce_sum(weights)


@public
def gaussian_filter2d(
    image: TensorLike,
    filter_shape: int | Sequence[int] = (3, 3),
    sigma: TensorLike = 1.0,
    padding: Padding = "REFLECT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """A Gaussian blur. `sigma` is one deviation or `(y, x)`, as numbers or tensors. Integers are truncated.

    >>> tfa.image.gaussian_filter2d([[0, 100, 0, 0]], (1, 3), 0.85).numpy().tolist()
    [[50, 49, 25, 0]]
    """
    given, sides = args.real("image", image), _sides(filter_shape)
    dtype = sum_type(given.dtype)
    deviations = cast(args.real("sigma", sigma, dtype), dtype)
    if deviations.shape.rank != 0 and not deviations.shape.is_compatible_with([2]):
        raise ValueError(f"sigma should be a float or a tuple/list of 2 floats, got shape {deviations.shape}.")
    if (static := tf.get_static_value(args.real("sigma", sigma))) is not None and np.any(static < 0):
        raise ValueError(f"sigma should be greater than or equal to 0, got {static}.")
    result = _padded(cast(to_4D_image(given), dtype), sides, padding, constant_values)
    for axis, side, deviation in zip((1, 2), sides, tf.unstack(tf.broadcast_to(deviations, [2])), strict=True):
        result = _sum_along(result, axis, side, _gaussian(deviation, side))
    return from_4D_image(as_image(result, given.dtype), get_ndims(given))


@public
def median_filter2d(
    image: TensorLike,
    filter_shape: int | Sequence[int] = (3, 3),
    padding: Padding = "REFLECT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """The median of each pixel's neighbourhood. Of an even count it is the mean of the middle two.

    >>> tfa.image.median_filter2d([[1, 9, 2, 3]], (1, 3), "SYMMETRIC").numpy().tolist()
    [[1, 2, 3, 3]]
    """
    given, sides = args.real("image", image), _sides(filter_shape)
    batch, area = to_4D_image(given), math.prod(sides)
    # float32 holds every narrower type exactly, and sorts on every device.
    padded = _padded(cast(batch, tf.float32) if batch.dtype.size <= 2 else batch, sides, padding, constant_values)
    rows = [_shifted(padded, 1, sides[0], y) for y in range(sides[0])]
    count = product(dims(batch))
    taps = [reshape(_shifted(row, 2, sides[1], x), [count]) for row in rows for x in range(sides[1])]
    largest = tf.math.top_k(tf.stack(taps, 1), area // 2 + 1).values
    median = largest[:, area // 2]
    if area % 2 == 0:
        real = median.dtype if median.dtype.is_floating else tf.float64
        median = cast(median, real) / 2 + cast(largest[:, area // 2 - 1], real) / 2
    if given.dtype.is_integer and median.dtype.is_floating:
        median = saturate(median, given.dtype)
    return from_4D_image(reshape(cast(median, given.dtype), dims(batch)), get_ndims(given))
