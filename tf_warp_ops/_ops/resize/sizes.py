"""The size of a resize's result, from `size` or `scale_factor`."""

from __future__ import annotations

import math
import numbers
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.batch_axis import Axes, batched
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.shapes import Dim, all_known, dims, maximum, minimum, spatial
from tf_warp_ops._core.types import DataFormat, SizeLike, TensorLike

Factor: TypeAlias = "float | tf.Tensor"
_SMALL = 2**15
# A product that misses a whole number by less than one part in this many is taken for that number.
_PARTS = 10**6


class Target(NamedTuple):
    images: tf.Tensor  # With a batch axis.
    size: list[Dim]
    single: bool  # Whether that axis was added.


def _factor(value: Any) -> Factor:
    if tf.is_tensor(value):
        value = args.check_shape("scale_factor", args.real("scale_factor", value), [])
        if (static := tf.get_static_value(value)) is None:
            return value
        value = static
    number = value.item() if isinstance(value, np.ndarray | np.generic) and value.ndim == 0 else value
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"scale_factor must be a number, or one for each spatial axis; got {value!r}.")
    if not 0 < float(number) <= args.MAX_AXIS:
        raise ValueError(f"scale_factor must be above 0 and at most {args.MAX_AXIS}, got {number}.")
    return float(number)


def factors(scale_factor: Any, axes: int | None = None) -> list[Factor]:
    """The checked entries of `scale_factor`. A number stands for all `axes`."""
    count = args.length(scale_factor)
    if count is None:
        return [_factor(scale_factor)] * (axes or 1)
    if count != axes if axes else not 1 <= count <= 3:
        raise ValueError(f"scale_factor must be a number, or list {axes or '1 to 3'} of them; got {scale_factor!r}.")
    return [_factor(scale_factor[axis]) for axis in range(count)]


def _scaled_by_ratio(old: tf.Tensor, top: int, bottom: int) -> tf.Tensor:
    """`_scaled` in integers, since TFLite has no float64."""
    rest = (old - old // bottom * bottom) * top
    below = tf.minimum(old // bottom, 2**30 // top + 1) * top + rest // bottom
    missing = bottom - (rest - rest // bottom * bottom)  # From the product to the next whole number, times `bottom`.
    close = tf.cast(missing, tf.int64) * _PARTS <= tf.cast(below + 1, tf.int64) * bottom
    return below + tf.cast(close & (2 * missing < bottom), tf.int32)


def _scaled(old: Dim, factor: Factor) -> Dim:
    """`floor(old * factor)`, or the nearest whole number if the product misses that only by rounding."""
    if isinstance(factor, float):
        if isinstance(old, int):
            nearest = math.ceil(old * factor - 0.5)
            return nearest if (nearest - old * factor) * _PARTS <= nearest else nearest - 1
        ratio = Fraction(factor).limit_denominator(_SMALL)
        if 0 < ratio.numerator <= _SMALL and math.isclose(ratio, factor, rel_tol=0.1 / _PARTS):
            return _scaled_by_ratio(old, ratio.numerator, ratio.denominator)
        factor = tf.constant(factor, tf.float64)
    exact = tf.clip_by_value(tf.cast(old, tf.float64) * tf.cast(factor, tf.float64), 0, 2**30)
    whole = tf.math.ceil(exact - 0.5)
    return tf.cast(whole, tf.int32) - tf.cast((whole - exact) * _PARTS > whole, tf.int32)


def check_one_of(size: SizeLike | None, scale_factor: TensorLike | None) -> None:
    if (size is None) == (scale_factor is None):
        raise ValueError(f"Give either size or scale_factor; got {'neither' if size is None else 'both'}.")


def target(
    name: str,
    images: tf.Tensor,
    size: SizeLike | None,
    scale_factor: TensorLike | None,
    data_format: DataFormat,
    components: Axes | None = None,
) -> Target:
    """Checks what to resize, and to what size. `components` is what those of a flow show."""
    check_one_of(size, scale_factor)
    source, given = ("scale_factor", scale_factor) if size is None else ("size", size)
    shown = Axes(source, args.length(given), listed=True)
    cures = ""
    if size is None and shown.number is None:
        factor = scale_factor if isinstance(scale_factor, numbers.Real) else "f"
        cures = f"Give scale_factor=({factor}, {factor}) for one image, or scale_factor=({factor},) for signals."
    shown = components if components and shown.number is None else shown
    images, single = batched(name, images, data_format, shown, optional=True, cures=cures)
    old = spatial(dims(images), data_format)
    if not all_known(old) or 0 in old:
        message = f"{name} must have a pixel to resize, got the size {{}}."
        images = require(images, [1 - minimum(n, 1) for n in old], message, old)
    axes = len(old)
    if size is not None:
        return Target(images, args.size_list(size, axes, least=1), single)
    new = [_scaled(n, factor) for n, factor in zip(old, factors(scale_factor, axes), strict=True)]
    faults = [n - minimum(maximum(n, 1), args.MAX_AXIS) for n in new]
    images = require(images, faults, f"scale_factor gives the size {{}}; each must be in [1, {args.MAX_AXIS}].", new)
    args.check_elements(new)
    return Target(images, new, single)
