"""What the native and the portable path both offer. Arguments have been checked."""

from __future__ import annotations

from typing import Protocol

import tensorflow as tf

from tf_warp_ops._core.backend import Backends
from tf_warp_ops._ops.lookup import native, portable
from tf_warp_ops._ops.lookup.options import Lookup


class LookupBackend(Protocol):
    def lookup_dot(self, a: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, options: Lookup) -> tf.Tensor:
        """The windows of all levels `b` of the pyramid. Channels are last."""


backend = Backends[LookupBackend](native, portable)
