"""Three raw ops are the partial derivatives of one trilinear form, and `order` differentiates it in `coords`.

A fourth gives the derivatives in both feature maps at once. A fifth reads the values of the first from a stored
pyramid, and has its gradient.
"""

from __future__ import annotations

import functools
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
    both = functools.cache(lambda: GRAD.native(volume, a, b, coords, **options))
    is_joint = "volume" in upstream and node.needs("a") and node.needs("b")

    def in_component(component: int) -> tf.Tensor:
        derivative = DOT.native(a, b, coords, **differentiated(options, component))
        return tf.reduce_sum(cast(volume, coords.dtype) * cast(derivative, coords.dtype), -1)

    def in_b() -> list[tf.Tensor]:
        sums = both()[0] if is_joint else SCATTER.native(volume, a, coords, sizes_input(b, 1, 2), N=len(b), **options)
        return list(map(with_shape_of, sums, b))

    return {
        "volume": lambda: DOT.native(a, b, coords, **options),
        "a": lambda: both()[1] if is_joint else GATHER.native(volume, b, coords, **options),
        "b": in_b,
        "coords": lambda: sum_if_shared(tf.stack([in_component(0), in_component(1)], -1), coords),
    }


def _through_both(node: Node, grads: list[tf.Tensor | None]) -> Partials:
    """Each result times its upstream gradient is the form again, with that gradient in place of its feature map."""
    given = [*node.inputs["b"], node.inputs["a"]]
    *to_b, to_a = (tf.zeros_like(x) if grad is None else grad for grad, x in zip(grads, given, strict=True))
    of_a, of_b = partials(node, a=to_a), partials(node, b=to_b)
    shared = {name: lambda name=name: of_a[name]() + of_b[name]() for name in ("volume", "coords")}
    return {"a": of_b["a"], "b": of_a["b"], **shared}


DOT = Primitive(
    "WarpOpsPyramidDot", portable=portable.dot, gradient=lambda node, grad: partials(node, volume=grad), batching=folded
)
GRAD: Primitive[..., Any] = Primitive(
    "WarpOpsPyramidGrad", portable=portable.gradients, gradient=_through_both, batching=folded
)
READ = Primitive(
    "WarpOpsPyramidRead",
    portable=portable.read,
    gradient=lambda node, grad: partials(node, volume=cast(grad, node.inputs["a"].dtype)),
    batching=folded,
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
