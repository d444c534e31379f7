"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._ops.correlation import native, portable
from tf_warp_ops._ops.correlation.options import Window


class CorrelationBackend(Protocol):
    def window_dot(self, a: tf.Tensor, b: tf.Tensor, options: Window) -> tf.Tensor:
        """The dot product of each pixel of `a` with each pixel of its window in `b`."""


backend = Backends[CorrelationBackend](native, portable)
