"""Addons' smoothing filters.

Images are `[H, W]`, `[H, W, C]` or `[N, H, W, C]`, and keep their shape and type. `filter_shape` is one side, or
`(height, width)`; an even side reaches one pixel further down or right. `padding` is `"REFLECT"`, `"SYMMETRIC"` or
`"CONSTANT"`, which pads with `constant_values`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast, saturate, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, known, maximum, minimum, product, reshape
from tf_warp_ops._core.stock import nan_unless
from tf_warp_ops._core.types import CHANNELS_LAST, SizeLike, TensorLike
from tf_warp_ops._ops.pad.functions import pad
from tf_warp_ops._ops.similarity.functions import blurred
from tf_warp_ops._ops.similarity.windows import CROPPED, Sigma, Window, check_sigma, gaussian_of_tensor
from tf_warp_ops.addons.image._values import as_image, as_pixel
from tf_warp_ops.addons.image.utils import from_4D_image, get_ndims, to_4D_image

Padding: TypeAlias = Literal["reflect", "constant", "symmetric", "REFLECT", "CONSTANT", "SYMMETRIC"]

_PADDINGS = args.choices(Padding)
_MAX_SIDE = 4096


def _batch_and_sides(image: tf.Tensor, filter_shape: int | SizeLike) -> tuple[tf.Tensor, list[Dim]]:
    given = args.whole_numbers("filter_shape", filter_shape)
    sides = given if isinstance(given, list) else [given] * 2
    if len(sides) != 2:
        raise ValueError(f"The `filter_shape` argument must be a tuple of 2 integers, or one; got {filter_shape!r}.")
    sides = [
        side if isinstance(side, tf.Tensor) else args.integer("filter_shape", side, 1, _MAX_SIDE) for side in sides
    ]
    faults = [side - minimum(maximum(side, 1), _MAX_SIDE) for side in sides]
    return require(
        to_4D_image(image), faults, f"filter_shape must be in [1, {_MAX_SIDE}], got {{}}.", sides, always=True
    ), sides


def _padded(batch: tf.Tensor, sides: Sequence[Dim], padding: Padding, constant_values: TensorLike) -> tf.Tensor:
    mode = args.choice("padding", padding, _PADDINGS)
    pairs: Any = [[0, 0], *([(side - 1) // 2, side // 2] for side in sides), [0, 0]]
    return pad(batch, pairs, mode, as_pixel("constant_values", constant_values, batch.dtype))


def _sum_in_a_loop(padded: tf.Tensor, axis: int, side: Dim, sigma: Sigma) -> tf.Tensor:
    """A 1-D filter whose side is unknown until run time, as no kernel's can be. An infinite sigma is a box."""
    shape = dims(padded)
    shape[axis] -= side - 1
    weights = gaussian_of_tensor(cast(args.tensor("sigma", sigma, padded.dtype), padded.dtype), side)

    def add(k: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return k + 1, total + weights[k] * reshape(
            tf.slice(padded, [k * int(i == axis) for i in range(4)], shape), shape
        )

    start = (tf.constant(0), reshape(tf.zeros(shape, padded.dtype), shape))
    return tf.while_loop(lambda k, _: k < side, add, start, parallel_iterations=1, maximum_iterations=side)[1]


def _smoothed(
    image: TensorLike,
    filter_shape: int | SizeLike,
    sigmas: list[Sigma] | None,
    padding: Padding,
    constant_values: TensorLike,
) -> tf.Tensor:
    given = args.real("image", image)
    batch, sides = _batch_and_sides(given, filter_shape)
    batch, mode = cast(batch, sum_type(given.dtype)), args.choice("padding", padding, _PADDINGS)
    size: list[Any] = known(sides)
    if None in size:
        result = _padded(batch, sides, padding, constant_values)
        for axis, side, sigma in zip((1, 2), sides, sigmas or [np.inf] * 2, strict=True):
            result = _sum_in_a_loop(result, axis, side, sigma)
        result = reshape(result, dims(batch))
    elif 0 in known(dims(batch)):
        result = batch
    elif all(side % 2 for side in size) and isinstance(constant_values, int | float) and constant_values == 0:
        result = blurred(batch, Window(size, sigmas, mode, CHANNELS_LAST))
    else:
        result = blurred(_padded(batch, sides, padding, constant_values), Window(size, sigmas, CROPPED, CHANNELS_LAST))
    return from_4D_image(as_image(result, given.dtype), get_ndims(given))


@public
def mean_filter2d(
    image: TensorLike,
    filter_shape: int | SizeLike = (3, 3),
    padding: Padding = "REFLECT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """The mean of each pixel's neighbourhood. Integers are truncated.

    >>> tfa.image.mean_filter2d([[3.0, 0.0, 6.0]], (1, 3)).numpy().tolist()
    [[1.0, 3.0, 2.0]]
    """
    return _smoothed(image, filter_shape, None, padding, constant_values)


@public
def gaussian_filter2d(
    image: TensorLike,
    filter_shape: int | SizeLike = (3, 3),
    sigma: TensorLike = 1.0,
    padding: Padding = "REFLECT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """A Gaussian blur. `sigma` is one deviation or `(y, x)`, as numbers or tensors. Integers are truncated.

    >>> tfa.image.gaussian_filter2d([[0, 100, 0, 0]], (1, 3), 0.85).numpy().tolist()
    [[50, 49, 25, 0]]
    """
    deviations = args.real("sigma", sigma, tf.float64)
    if deviations.shape.rank != 0 and not deviations.shape.is_compatible_with([2]):
        raise ValueError(f"sigma should be a float or a tuple/list of 2 floats, got shape {deviations.shape}.")
    if (static := tf.get_static_value(deviations)) is not None and np.any(static < 0):
        raise ValueError(f"sigma should be greater than or equal to 0, got {static}.")
    is_tensor = any(map(tf.is_tensor, tf.nest.flatten(sigma)))
    sigmas = check_sigma(tf.broadcast_to(deviations, [2]) if is_tensor else static, 2)
    return _smoothed(image, filter_shape, sigmas, padding, constant_values)


def _neighbourhoods(padded: tf.Tensor, shape: Sequence[Dim], sides: Sequence[Dim]) -> tf.Tensor:
    """The taps of each element of images of `shape`, as `[elements, area]`."""
    (batch, height, width, channels), (_, tall, wide, _) = shape, dims(padded)
    rows, columns = (tf.expand_dims(tf.range(n), 1) + tf.range(side) for n, side in zip(shape[1:3], sides, strict=True))
    # The reshapes also make each gather's gradient dense.
    taps = tf.gather(reshape(padded, [batch, tall, wide * channels]), rows, axis=1)
    taps = tf.gather(reshape(taps, [batch * height * sides[0], wide, channels]), columns, axis=1)
    taps = tf.transpose(reshape(taps, [batch * height, sides[0], width, sides[1], channels]), [0, 2, 4, 1, 3])
    return reshape(taps, [product(shape), product(sides)])


@public
def median_filter2d(
    image: TensorLike,
    filter_shape: int | SizeLike = (3, 3),
    padding: Padding = "REFLECT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """The median of each pixel's neighbourhood. Of an even count it is the mean of the middle two, and with a NaN
    among them it is NaN.

    >>> tfa.image.median_filter2d([[1, 9, 2, 3]], (1, 3), "SYMMETRIC").numpy().tolist()
    [[1, 2, 3, 3]]
    """
    given = args.real("image", image)
    batch, sides = _batch_and_sides(given, filter_shape)
    # float32 holds every narrower type exactly, and sorts on every device.
    padded = _padded(cast(batch, tf.float32) if batch.dtype.size <= 2 else batch, sides, padding, constant_values)
    taps, area = _neighbourhoods(padded, dims(batch), sides), product(sides)
    largest = tf.math.top_k(taps, area // 2 + 1).values
    median = largest[:, area // 2]
    if not isinstance(area, int) or area % 2 == 0:
        real = median.dtype if median.dtype.is_floating else tf.float64
        median = cast(median, real) / 2 + cast(largest[:, (area - 1) // 2], real) / 2
    if given.dtype.is_floating:  # Sorting would put a NaN anywhere.
        median += nan_unless(~tf.reduce_any(tf.not_equal(taps, taps), 1), median.dtype)
    if given.dtype.is_integer and median.dtype.is_floating:
        median = saturate(median, given.dtype)
    return from_4D_image(reshape(cast(median, given.dtype), dims(batch)), get_ndims(given))
