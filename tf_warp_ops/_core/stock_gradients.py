"""The gradient that TensorFlow lacks for one of its own ops, without which ours would stop at some order under XLA.

There it differentiates a concatenation into slices, and a slice into `XlaDynamicUpdateSlice`.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_traced_for_xla
from tf_warp_ops._core.private import has_gradient, xla_dynamic_update_slice


def _update_slice_gradient(op: Any, grad: tf.Tensor) -> list[tf.Tensor | None]:
    whole, update, indices = op.inputs
    grad, size = tf.convert_to_tensor(grad), tf.shape(update, indices.dtype)
    # XLA moves an update that would not fit back inside.
    begin = tf.maximum(tf.minimum(indices, tf.shape(whole, indices.dtype) - size), 0)
    inside = tf.reshape(tf.slice(grad, begin, size), size)
    return [xla_dynamic_update_slice(grad, tf.zeros_like(update), indices), inside, None]


def register_under_xla() -> None:
    """Registers that gradient when one of our calls is first traced for XLA, so that an import changes nothing."""
    if is_traced_for_xla() and not has_gradient("XlaDynamicUpdateSlice"):
        tf.RegisterGradient("XlaDynamicUpdateSlice")(_update_slice_gradient)
