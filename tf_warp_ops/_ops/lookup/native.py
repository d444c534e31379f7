"""The native path: one raw op a call."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.library import ops
from tf_warp_ops._ops.lookup.options import Lookup


def lookup_dot(a: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, options: Lookup) -> tf.Tensor:
    if len(b) == 1:
        return ops.warp_ops_lookup_dot(a, b[0], coords, **options._asdict())
    return ops.warp_ops_pyramid_dot(a, b, coords, **options._asdict())
