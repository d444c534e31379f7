"""The native path: one raw op a call."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import from_channels_last, to_channels_last
from tf_warp_ops._ops.correlation.options import VOLUME_ATTRIBUTES, Window


def window_dot(a: tf.Tensor, b: tf.Tensor, options: Window) -> tf.Tensor:
    if len(options.counts) == 2:
        return ops.warp_ops_window_dot(a, b, **options._asdict())
    a, b = (to_channels_last(x, options.data_format) for x in (a, b))
    costs = ops.warp_ops_volume_dot(a, b, **{name: getattr(options, name) for name in VOLUME_ATTRIBUTES})
    return from_channels_last(costs, options.data_format)
