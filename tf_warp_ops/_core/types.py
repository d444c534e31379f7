"""The types of the arguments that several families take.

A choice is a `Literal`, from which `arguments.choices` makes the table that is checked at run time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, Literal, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt
import tensorflow as tf


class SupportsTensor(Protocol):
    """What converts itself to a tensor, or stands for one, as Keras's variables and symbolic tensors do."""

    def __tf_tensor__(self, dtype: Any = ..., name: Any = ...) -> Any: ...


TensorLike: TypeAlias = (
    tf.Tensor | tf.Variable | SupportsTensor | npt.NDArray[Any] | np.generic | complex | Sequence["TensorLike"]
)
"""A tensor, a variable, an array, a number, or a nested sequence of them."""

SizeLike: TypeAlias = (
    tf.Tensor
    | tf.Variable
    | tf.TensorShape
    | SupportsTensor
    | npt.NDArray[Any]
    | Sequence[int | np.integer[Any] | tf.Tensor | SupportsTensor]
)
"""Spatial sizes in array order, any of which may be known only at run time."""

DTypeLike: TypeAlias = tf.DType | npt.DTypeLike
"""A TensorFlow or NumPy type, or its name."""

Boundary: TypeAlias = Literal[
    "constant", "edge", "reflect", "symmetric", "wrap", "zeros", "border", "replicate", "circular"
]
DataFormat: TypeAlias = Literal["channels_last", "channels_first"]
Indexing: TypeAlias = Literal["xy", "ij"]

CHANNELS_FIRST: Final = "channels_first"
CHANNELS_LAST: Final = "channels_last"
