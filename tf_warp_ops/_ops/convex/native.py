"""The native path: one raw op a call."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.library import ops


def upsample(padded: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return ops.warp_ops_convex_upsample(padded, mask)
