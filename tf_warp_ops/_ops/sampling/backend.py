"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._core.shapes import Dim
from tf_warp_ops._ops.sampling import native, portable
from tf_warp_ops._ops.sampling.options import (
    Sampling,
)


class SamplingBackend(Protocol):
    def sample(
        self,
        images: tf.Tensor,
        coords: tf.Tensor,
        fill: tf.Tensor,
        size: Sequence[Dim],
        options: Sampling,
        truncate: bool = False,
    ) -> tf.Tensor:
        """Reads `images`. `size` is that of the result when `coords` is a matrix, and otherwise empty.

        `fill` is a scalar or has a value for each channel. Its type is that of the result: the images', or float32
        for integers that are interpolated. Integer results are rounded to nearest, or toward zero with `truncate`.
        """

    def splat(self, values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], options: Sampling) -> tf.Tensor:
        """Adds `values` into images of `size`: the adjoint of `sample`."""


backend = Backends[SamplingBackend](native, portable)
