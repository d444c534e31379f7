"""The first derivatives are one raw op, and the higher ones come from its portable twin."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import sum_if_shared, through
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.cameras import portable


def _first_derivatives(node: Node, coords: tf.Tensor | None, new_depth: tf.Tensor | None) -> Partials:
    depth, matrix = node.inputs.values()
    if coords is None:
        coords = tf.stack([tf.zeros_like(depth)] * 2, -1)
    if new_depth is None:
        new_depth = tf.zeros_like(depth) if node.attributes["return_depth"] else depth[..., :0]
    to_depth, to_matrix = GRAD.native(depth, matrix, coords, new_depth, **node.attributes)
    return {"depth": lambda: to_depth, "matrix": lambda: sum_if_shared(to_matrix, matrix)}


def _higher_derivatives(node: Node, *grads: tf.Tensor | None) -> Partials:
    def twin(*inputs: tf.Tensor) -> list[tf.Tensor]:
        ranked = [ensure_shape(x, [None] * rank) for x, rank in zip(inputs, (4, 3, 5, 4), strict=True)]
        return node.primitive.portable(*ranked, **node.attributes)

    return through(twin, node, grads)


REPROJECT = Primitive("WarpOpsReproject", portable=portable.reproject, gradient=_first_derivatives, batching=folded)
GRAD = Primitive("WarpOpsReprojectGrad", portable=portable.gradients, gradient=_higher_derivatives, batching=folded)
