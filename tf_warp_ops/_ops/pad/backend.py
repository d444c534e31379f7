"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._core.shapes import Dim
from tf_warp_ops._core.types import Boundary
from tf_warp_ops._ops.pad import native, portable


class PadBackend(Protocol):
    def pad(self, x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
        """`x`, with `(before, after)` more entries along each axis."""


backend = Backends[PadBackend](native, portable)
