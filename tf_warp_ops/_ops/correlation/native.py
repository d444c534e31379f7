"""The native path: one raw op a call."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.library import ops
from tf_warp_ops._ops.correlation.options import Window


def window_dot(a: tf.Tensor, b: tf.Tensor, options: Window) -> tf.Tensor:
    return ops.warp_ops_window_dot(a, b, **options._asdict())
