"""The native path: one raw op a call."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.library import ops


def lookup(pyramid: list[tf.Tensor], x: tf.Tensor, radius: int) -> tf.Tensor:
    return ops.warp_ops_stereo_lookup(pyramid, x, radius=radius)
