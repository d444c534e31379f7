"""What the native and the portable path both offer. Arguments have been checked, and channels are last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._core.shapes import Dim
from tf_warp_ops._ops.weighted import native, portable
from tf_warp_ops._ops.weighted.options import Weighting


class WeightedBackend(Protocol):
    def weighted_sample(
        self, images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, options: Weighting
    ) -> tf.Tensor:
        """In the layout `"groups"`. The weights have the images' type or the coordinates'."""

    def correlation_at(self, a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, options: Weighting) -> tf.Tensor:
        """In the layout `"shared"`."""

    def attention(
        self,
        values: tf.Tensor,
        locations: tf.Tensor,
        weights: tf.Tensor,
        sizes: Sequence[Sequence[Dim]],
        options: Weighting,
    ) -> tf.Tensor:
        """In the layout `"levels"`."""


backend = Backends[WeightedBackend](native, portable)
