"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._core.shapes import Dim
from tf_warp_ops._ops.resize import native, portable
from tf_warp_ops._ops.resize.options import Resizing


class ResizeBackend(Protocol):
    def resize(self, images: tf.Tensor, size: Sequence[Dim], options: Resizing, widen: bool = False) -> tf.Tensor:
        """`images` at another spatial `size`. Integers are rounded to their own type, or with `widen` give float32."""


backend = Backends[ResizeBackend](native, portable)
