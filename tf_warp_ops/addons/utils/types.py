"""The annotations that code written for Addons imports."""

from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.addons._imports import explain_missing

Number: TypeAlias = float | int | np.floating[Any] | np.integer[Any]
FloatTensorLike: TypeAlias = tf.Tensor | float | np.floating[Any]
AcceptableDTypes: TypeAlias = tf.DType | np.dtype[Any] | type | int | str | None

__all__ = ["AcceptableDTypes", "FloatTensorLike", "Number", "TensorLike"]
__getattr__ = explain_missing(__name__)
