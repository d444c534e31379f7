"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._ops.stereo import native, portable


class StereoBackend(Protocol):
    def lookup(self, pyramid: list[tf.Tensor], x: tf.Tensor, radius: int) -> tf.Tensor:
        """The windows of all levels."""


backend = Backends[StereoBackend](native, portable)
