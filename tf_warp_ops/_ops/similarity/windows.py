"""A call's window: its checks, and the weights and attributes that the raw ops take."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.batch_axis import Axes, batched
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.private import eager_context
from tf_warp_ops._core.shapes import Dim, dims, minimum, reshape, spatial
from tf_warp_ops._core.types import Boundary, DataFormat, TensorLike

WindowSize: TypeAlias = int | Sequence[int]
Sigma: TypeAlias = "float | tf.Tensor"

MAX_SIZE = 2**24 - 1
MAX_CENSUS_SIZE = 127
CROPPED = "none"
"""The raw ops' name for `boundary=None`."""


def number(name: str, value: Any, *, positive: bool) -> float:
    """A finite number that is positive, or else not negative."""
    if isinstance(value, np.ndarray | np.generic | tf.Tensor) and value.shape == ():
        static = tf.get_static_value(value)
        value = value if static is None else float(static)
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    if not 0 <= float(value) < math.inf or (positive and value == 0):
        raise ValueError(f"{name} must be finite and {'positive' if positive else 'not negative'}, got {value}.")
    return float(value)


def _for_each_axis(name: str, value: Any, axes: int) -> list[Any]:
    if isinstance(value, np.ndarray | tf.TensorShape):
        value = np.asarray(value).tolist()
    if isinstance(value, tf.Tensor) and value.shape.rank != 0:
        value = tf.unstack(
            args.check_shape(f"{name}, with one entry for each spatial axis,", value, [axes], always=True), axes
        )
    if not isinstance(value, list | tuple):
        return [value] * axes
    if len(value) != axes:
        raise ValueError(f"{name} must be a number, or have one for each of the {axes} spatial axes; got {value!r}.")
    return list(value)


def check_sigma(sigma: TensorLike, axes: int) -> list[Sigma]:
    """Each axis's deviation. A tensor stays one, so that it gets a gradient."""
    if tf.is_tensor(sigma):
        sigma = args.floats("sigma", sigma)
    checked: list[Sigma] = []
    for each in _for_each_axis("sigma", sigma, axes):
        if tf.is_tensor(each):
            each = args.check_shape("sigma", args.floats("sigma", each), [])
            if (static := tf.get_static_value(each)) is not None:
                number("sigma", static, positive=False)
        checked.append(each if isinstance(each, tf.Tensor) else number("sigma", each, positive=False))
    return checked


def check_size(size: WindowSize | None, sigmas: Sequence[Sigma] | None, axes: int, most: int) -> list[int]:
    if size is None:
        if sigmas is None:
            raise ValueError("Give sigma for a Gaussian window, or size for a box.")
        static = [tf.get_static_value(each) for each in sigmas]
        if any(each is None for each in static):
            raise ValueError("sigma is not known until run time, so size must be given.")
        if 3 * max(static) > most // 2:
            raise ValueError(f"sigma must be at most {most // 6}, unless size is given; got {max(static)}.")
        size = [2 * math.ceil(3 * float(each)) + 1 for each in static]
    given = _for_each_axis("size", args.whole_numbers("size", size), axes)
    if any(isinstance(each, tf.Tensor) for each in given):
        raise TypeError("size must be known when the call is traced; give numbers and not a tensor.")
    sizes = [args.integer("size", each, 1, most) for each in given]
    if any(each % 2 == 0 for each in sizes):
        raise ValueError(f"size must be odd, so that the window has a centre; got {size}.")
    return sizes


def check_boundary(boundary: Boundary | None) -> str:
    return CROPPED if boundary is None else args.choice("boundary", boundary, args.BOUNDARIES)


def with_batch(
    name: str, x: tf.Tensor, data_format: DataFormat, size: Any, sigma: Any = None, only: int | None = None
) -> tuple[tf.Tensor, bool]:
    """`x` with a batch axis, and whether that was added. A `size` or `sigma` that lists the axes decides it."""
    shown = Axes("size", args.length(size), listed=True)
    if shown.number is None:
        shown = Axes("sigma", args.length(sigma), listed=True)
    cures = "Give size or sigma for each axis: (5, 5) for one image, or (5,) for signals."
    x, single = batched(name, x, data_format, Axes(name, only) if only else shown, optional=True, cures=cures)
    return args.image(name, x, data_format, only=only), single


# No weight is quite zero, since TFLite gets a product with a constant zero wrong. A sigma of 0 gives the identity.
_LEAST_EXPONENT, _LEAST_VARIANCE = -80, 1e-6


def _gaussian(sigma: float, taps: int) -> Any:
    """An even window has its extra tap last."""
    squares = (np.arange(taps, dtype=np.float64) - (taps - 1) // 2) ** 2
    weights = np.exp(np.maximum(squares / (-2 * max(sigma * sigma, _LEAST_VARIANCE)), _LEAST_EXPONENT))
    return weights / weights.sum()


def gaussian_of_tensor(sigma: tf.Tensor, taps: Dim) -> tf.Tensor:
    exponents = tf.square(tf.cast(tf.range(taps) - (taps - 1) // 2, sigma.dtype)) / (
        -2 * tf.maximum(sigma * sigma, _LEAST_VARIANCE)
    )
    weights = tf.exp(tf.maximum(exponents, _LEAST_EXPONENT))
    return weights / tf.reduce_sum(weights)


def _constant_weights(sizes: Sequence[int], sigmas: Sequence[float], dtype: tf.DType) -> tf.Tensor:
    return tf.constant(np.concatenate([np.zeros(0), *map(_gaussian, sigmas, sizes)]), dtype)


@functools.lru_cache(maxsize=64)
def _cached_weights(sizes: tuple[int, ...], sigmas: tuple[float, ...], dtype: tf.DType, _device: str) -> tf.Tensor:
    """Copying the weights to the GPU would take longer than a small op."""
    return tf.identity(_constant_weights(sizes, sigmas, dtype))


class Window(NamedTuple):
    size: list[int]
    sigmas: list[Sigma] | None  # None for a box.
    boundary: str
    data_format: DataFormat

    @property
    def attributes(self) -> dict[str, Any]:
        return {"size": self.size, "boundary": self.boundary, "data_format": self.data_format}

    def weights(self, dtype: tf.DType) -> tf.Tensor:
        """The taps of each axis in turn, or none for a box."""
        sigmas: list[Any] = self.sigmas or []
        if any(isinstance(each, tf.Tensor) for each in sigmas):
            tensors = [cast(args.tensor("sigma", each, dtype), dtype) for each in sigmas]
            return reshape(tf.concat(list(map(gaussian_of_tensor, tensors, self.size)), 0), [sum(self.size)])
        if tf.executing_eagerly() and sum(self.size) < 4096:
            return _cached_weights(tuple(self.size), tuple(sigmas), dtype, eager_context().device_name)
        return _constant_weights(self.size, sigmas, dtype)

    def fitted(self, images: tf.Tensor) -> tf.Tensor:
        """`images`, unless only the windows that fit are wanted, and none does."""
        if self.boundary != CROPPED:
            return images
        lengths = spatial(dims(images), self.data_format)
        message = "size {} is larger than the images, {}, so no window fits; choose a smaller size, or a boundary."
        return require(
            images, [minimum(n - k, 0) for n, k in zip(lengths, self.size, strict=True)], message, self.size, lengths
        )


def check_window(
    axes: int,
    size: WindowSize | None,
    sigma: TensorLike | None,
    boundary: Boundary | None,
    data_format: DataFormat,
    most: int = MAX_SIZE,
) -> Window:
    sigmas = None if sigma is None else check_sigma(sigma, axes)
    return Window(check_size(size, sigmas, axes, most), sigmas, check_boundary(boundary), data_format)


def to_bits(*constants: float) -> list[int]:
    """Numbers as the attribute `constants` holds them, since a float attribute is only float32."""
    return np.array(constants, np.float64).view(np.int64).tolist()


def from_bits(constants: Sequence[int]) -> list[float]:
    return np.array(constants, np.int64).view(np.float64).tolist()
