"""The three raw ops are the partial derivatives of one trilinear form, and `order` differentiates it in `coords`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import differentiated, sizes_input, sum_if_shared, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.lookup import portable
from tf_warp_ops._ops.lookup.options import Lookup


def partials(node: Node, **upstream: Any) -> Partials:
    """The form's derivatives, with the upstream gradient in the place of the tensor that the node gives."""
    options, known = node.options(Lookup._fields), node.inputs | upstream
    volume, a, coords, b = known["volume"], known["a"], known["coords"], tf.nest.flatten(known["b"])

    def in_component(component: int) -> tf.Tensor:
        derivative = DOT.native(a, b, coords, **differentiated(options, component))
        return tf.reduce_sum(cast(volume, coords.dtype) * cast(derivative, coords.dtype), -1)

    def in_b() -> list[tf.Tensor]:
        sums = SCATTER.native(volume, a, coords, sizes_input(b, 1, 2), N=len(b), **options)
        return list(map(with_shape_of, sums, b))

    return {
        "volume": lambda: DOT.native(a, b, coords, **options),
        "a": lambda: GATHER.native(volume, b, coords, **options),
        "b": in_b,
        "coords": lambda: sum_if_shared(tf.stack([in_component(0), in_component(1)], -1), coords),
    }


DOT = Primitive(
    "WarpOpsPyramidDot", portable=portable.dot, gradient=lambda node, grad: partials(node, volume=grad), batching=folded
)
GATHER = Primitive(
    "WarpOpsPyramidGather",
    portable=portable.gather,
    gradient=lambda node, grad: partials(node, a=grad),
    batching=folded,
)
SCATTER = Primitive(
    "WarpOpsPyramidScatter",
    portable=portable.scatter,
    gradient=lambda node, grads: partials(node, b=grads),
    batching=folded,
)
