"""Giving values the type of an image, as Addons does."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import cast, saturate, sum_type, to_integers
from tf_warp_ops._core.types import TensorLike


def as_pixel(name: str, value: TensorLike, dtype: tf.DType) -> tf.Tensor:
    """A fill value in `dtype`. For integers it is truncated, and clamped to the type's range."""
    if isinstance(value, int | float | np.generic) and dtype.is_integer and np.isfinite(float(value)):
        return tf.constant(min(max(int(value), dtype.min), dtype.max), dtype)
    x = args.real(name, value, sum_type(dtype) if dtype.is_floating else None)
    if x.dtype == dtype or not dtype.is_integer:
        return cast(x, dtype)
    return saturate(x if x.dtype.is_floating else tf.cast(x, tf.float64), dtype)


def as_image(result: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Weighted means of pixels in the pixels' `dtype`. Integers are truncated."""
    if not dtype.is_integer or result.dtype == dtype:
        return cast(result, dtype)
    return to_integers(result, dtype, truncate=True)
