"""The first derivatives are one raw op. A softmax is not linear, so the higher ones come from its portable twin."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import as_partials, through
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.convex import portable


def _higher_derivatives(node: Node, *grads: tf.Tensor | None) -> Partials:
    return through(lambda *inputs: portable.gradients(*(ensure_shape(x, [None] * 4) for x in inputs)), node, grads)


UPSAMPLE = Primitive(
    "WarpOpsConvexUpsample",
    portable=portable.upsample,
    gradient=lambda node, grad: as_partials(list(node.inputs), GRAD.native(*node.inputs.values(), grad)),
    batching=folded,
)
GRAD: Primitive[..., list[tf.Tensor]] = Primitive(
    "WarpOpsConvexGrad", portable=portable.gradients, gradient=_higher_derivatives, batching=folded
)
