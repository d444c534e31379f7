"""The first derivatives are one raw op. A softmax is not linear, so the higher ones come from the portable path."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import Gradients, register_gradient, second_derivatives
from tf_warp_ops._core.library import ops
from tf_warp_ops._ops.convex import portable


@register_gradient("WarpOpsConvexUpsample")
def _first_derivatives(op: Any, grad: tf.Tensor) -> Gradients:
    return list(ops.warp_ops_convex_grad(*op.inputs, tf.convert_to_tensor(grad)))


@register_gradient("WarpOpsConvexGrad")
def _higher_derivatives(op: Any, *grads: tf.Tensor) -> Gradients:
    # The inputs may belong to an enclosing graph, where a tape would not follow them.
    return second_derivatives(portable.upsample, [ensure_shape(x, [None] * 4) for x in op.inputs], grads)
