"""The types of sums and of results, and conversions between them."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.types import DTypeLike

SHORT_SUM = 2048
"""A float32 sum of this many terms, taken one by one, is still accurate to about five digits."""


def sum_type(dtype: tf.DType) -> tf.DType:
    """The type of coordinates and sums for images of `dtype`."""
    return tf.float64 if dtype == tf.float64 else tf.float32


def cast(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """`tf.cast`, without its overhead when there is nothing to do."""
    return x if x.dtype is dtype else tf.cast(x, dtype)


def saturate(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Floats as integers of `dtype`, truncated, and clamped to its range. NaN becomes 0.

    `tf.saturate_cast` will not do: it clamps to a bound that rounds up and out of a wide type's range.
    """
    x = cast(x, sum_type(x.dtype))
    beyond, zero = x >= float(dtype.max + 1), tf.constant(0, x.dtype)
    within = tf.where(x < float(dtype.max + 1), tf.maximum(x, float(dtype.min)), zero)
    return tf.where(beyond, tf.constant(dtype.max, dtype), tf.cast(within, dtype))


def _as_dtype(name: str, dtype: Any) -> tf.DType:
    try:
        return tf.as_dtype(dtype)
    except TypeError:
        raise TypeError(f"{name} must be a type, such as tf.uint8 or 'uint8'; got {dtype!r}.") from None


def type_name(output_dtype: DTypeLike | None) -> str | None:
    """A layer's `output_dtype`, as its config holds it."""
    return None if output_dtype is None else str(_as_dtype("output_dtype", output_dtype).name)


def result_type(images: tf.DType, dtype: DTypeLike | None, nearest: bool) -> tf.DType:
    """The type that `dtype` asks for, checked against that of the images."""
    if dtype is None:
        return images if nearest or images.is_floating else tf.float32
    allowed = [images] if images.is_floating else [images, tf.float32] if nearest or images.is_integer else [tf.float32]
    if (asked := _as_dtype("dtype", dtype)) not in allowed:
        names = " or ".join(each.name for each in allowed)
        raise TypeError(f"dtype must be {names} for {images.name} images, got {asked.name}; cast the result instead.")
    return asked


def working_type(result: tf.DType) -> tf.DType:
    """The type of the sums that give `result`. float32 holds only integers of up to 16 bits."""
    return tf.float64 if result != tf.float32 and result.size >= 4 else tf.float32


def to_integers(sums: tf.Tensor, dtype: tf.DType, truncate: bool = False) -> tf.Tensor:
    """What the kernels do in writing an integer, in stock ops: NaN becomes 0, and the rest is rounded and saturated."""
    if not truncate:
        return saturate(tf.round(sums), dtype)
    # The nudge keeps a flat 255 from becoming 254 by a rounding error.
    nudge = tf.clip_by_value(tf.abs(sums) * (1e-14 if sums.dtype == tf.float64 else 1e-6), 1e-3, 0.5)
    return saturate(sums + tf.sign(sums) * nudge, dtype)
