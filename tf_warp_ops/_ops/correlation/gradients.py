"""The three raw ops are the partial derivatives of one trilinear form, so each one's gradients are the other two."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import Partials, attributes, register_trilinear
from tf_warp_ops._core.library import ops
from tf_warp_ops._ops.correlation.options import Window


def _window_gradients(op: Any, **known: tf.Tensor) -> Partials:
    options = attributes(op, Window._fields)
    return {
        "volume": lambda: ops.warp_ops_window_dot(known["a"], known["b"], **options),
        "a": lambda: ops.warp_ops_window_gather(known["volume"], known["b"], **options),
        "b": lambda: ops.warp_ops_window_scatter(known["volume"], known["a"], **options),
    }


register_trilinear("WarpOpsWindowDot", _window_gradients, ("a", "b"), "volume")
register_trilinear("WarpOpsWindowGather", _window_gradients, ("volume", "b"), "a")
register_trilinear("WarpOpsWindowScatter", _window_gradients, ("volume", "a"), "b")
