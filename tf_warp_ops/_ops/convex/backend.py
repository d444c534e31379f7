"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._ops.convex import native, portable


class ConvexBackend(Protocol):
    def upsample(self, padded: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """`padded` has a border of one pixel, and the type that sums of `mask` are kept in."""


backend = Backends[ConvexBackend](native, portable)
