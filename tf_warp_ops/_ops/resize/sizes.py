"""The size of a resize's result, from `size` or `scale_factor`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.shapes import Dim, dims, spatial
from tf_warp_ops._core.types import DataFormat, SizeLike, TensorLike

Factor: TypeAlias = "float | tf.Tensor"
_SMALL = 2**15


class Target(NamedTuple):
    images: tf.Tensor  # With a batch axis.
    size: list[Dim]
    single: bool  # Whether that axis was added.


def _length(value: Any) -> int | None:
    """The number of entries, if `value` is a vector that shows it."""
    if isinstance(value, list | tuple):
        return len(value)
    if isinstance(value, tf.TensorShape):
        return value.rank
    shape = args.static_shape(value)
    return shape[0] if shape.rank == 1 else None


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
    count = _length(scale_factor)
    if count is None:
        return [_factor(scale_factor)] * (axes or 1)
    if count != axes if axes else not 1 <= count <= 3:
        raise ValueError(f"scale_factor must be a number, or list {axes or '1 to 3'} of them; got {scale_factor!r}.")
    return [_factor(scale_factor[axis]) for axis in range(count)]


def _scaled(old: Dim, factor: Factor) -> Dim:
    """`floor(old * factor)`, with the product rounded to float64."""
    if isinstance(factor, float):
        if isinstance(old, int):
            return math.floor(old * factor)
        # TFLite has no float64. Integers give the same for a ratio that float64 rounds up, or only just down.
        ratio = Fraction(factor).limit_denominator(_SMALL)
        top, bottom = ratio.numerator, ratio.denominator
        if float(ratio) == factor and top <= _SMALL and Fraction(factor) >= ratio * (1 - Fraction(1, 2**54)):
            return tf.minimum(old // bottom, 2**30 // top + 1) * top + (old - old // bottom * bottom) * top // bottom
        factor = tf.constant(factor, tf.float64)
    return tf.cast(tf.clip_by_value(tf.cast(old, tf.float64) * tf.cast(factor, tf.float64), 0, 2**30), tf.int32)


def check_one_of(size: SizeLike | None, scale_factor: TensorLike | None) -> None:
    if (size is None) == (scale_factor is None):
        raise ValueError(f"Give either size or scale_factor; got {'neither' if size is None else 'both'}.")


def target(
    name: str,
    images: tf.Tensor,
    size: SizeLike | None,
    scale_factor: TensorLike | None,
    data_format: DataFormat,
    axes: int | None = None,
) -> Target:
    """Checks what to resize, and to what size. `axes` is the number of spatial axes, if something else shows it."""
    check_one_of(size, scale_factor)
    axes = _length(scale_factor if size is None else size) or axes
    single = axes in (1, 2, 3) and images.shape.rank == axes + 1
    images = args.image(name, tf.expand_dims(images, 0) if single else images, data_format, axes)
    if 0 in spatial(images.shape.as_list(), data_format):
        raise ValueError(f"{name} must have a pixel to resize, got shape {images.shape[single:]}.")
    axes = images.shape.rank - 2
    if size is not None:
        return Target(images, args.size_list(size, axes, least=1), single)
    old: Sequence[Dim] = spatial(dims(images), data_format)
    new = [_scaled(n, factor) for n, factor in zip(old, factors(scale_factor, axes), strict=True)]
    if any(isinstance(n, int) and not 1 <= n <= args.MAX_AXIS for n in new):
        raise ValueError(f"scale_factor {scale_factor} gives the size {new}; each must be in [1, {args.MAX_AXIS}].")
    args.check_elements(new)
    return Target(images, new, single)
