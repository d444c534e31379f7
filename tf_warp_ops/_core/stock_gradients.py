"""The gradient that TensorFlow lacks for one of its own ops, without which ours would stop at some order under XLA.

There it differentiates a concatenation into slices, and a slice into `XlaDynamicUpdateSlice`.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice

from tf_warp_ops._core.gradients import Gradients, register_gradient


@register_gradient("XlaDynamicUpdateSlice")
def _update_slice_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    whole, update, indices = op.inputs
    grad, size = tf.convert_to_tensor(grad), tf.shape(update, indices.dtype)
    # XLA moves an update that would not fit back inside.
    begin = tf.maximum(tf.minimum(indices, tf.shape(whole, indices.dtype) - size), 0)
    inside = tf.reshape(tf.slice(grad, begin, size), size)
    return [xla_dynamic_update_slice(grad, tf.zeros_like(update), indices), inside, None]
