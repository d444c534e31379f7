"""The op and its adjoint are each other's gradient."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import Gradients, register_gradient, total, wanted, with_shape_of
from tf_warp_ops._core.library import ops


@register_gradient("WarpOpsPad")
def _pad_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    x, constant, paddings = op.inputs
    boundary = op.get_attr("boundary")

    def in_constant() -> tf.Tensor:
        border = ops.warp_ops_pad(tf.zeros_like(x, tf.bool), True, paddings, boundary)
        return total(tf.where(border, grad, tf.zeros_like(constant)))

    return wanted(op, lambda: with_shape_of(ops.warp_ops_pad_adjoint(grad, paddings, boundary), x), in_constant)


@register_gradient("WarpOpsPadAdjoint")
def _pad_adjoint_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    padded, paddings = op.inputs
    return wanted(
        op,
        lambda: with_shape_of(
            ops.warp_ops_pad(grad, tf.zeros((), padded.dtype), paddings, op.get_attr("boundary")), padded
        ),
    )
