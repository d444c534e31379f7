"""Three raw ops are the partial derivatives of one trilinear form, and `order` differentiates it in `coords`.

A fourth gives the derivatives in both feature maps at once, summed over any number of lookups. A fifth reads the
values of the first from a stored pyramid, and has its gradient.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import custom_gradient, differentiated, sizes_input, sum_if_shared, with_shape_of
from tf_warp_ops._core.joining import joined
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.shapes import with_batch_of
from tf_warp_ops._ops.lookup import portable
from tf_warp_ops._ops.lookup.options import Lookup

_MAX_LOOKUPS = 32  # Of one WarpOpsPyramidGrad.


def partials(node: Node, **replaced: Any) -> Partials:
    """The form's derivatives, with the upstream gradient in the place of the tensor that the node gives."""
    options, known = node.options(Lookup._fields), node.inputs | replaced
    volume, a, coords, b = known["volume"], known["a"], known["coords"], tf.nest.flatten(known["b"])
    both = functools.cache(lambda: GRAD.native([volume], a, b, [coords], **options))
    is_joint = "volume" not in node.inputs and node.needs("a") and node.needs("b")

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
    lookups = [{"volume": v, "coords": c} for v, c in zip(node.inputs["volume"], node.inputs["coords"], strict=True)]
    of_a, of_b = ([partials(node, **each, **maps) for each in lookups] for maps in ({"a": to_a}, {"b": to_b}))

    def of_each_lookup(name: str) -> list[tf.Tensor]:
        return [first[name]() + second[name]() for first, second in zip(of_a, of_b, strict=True)]

    return {
        "a": lambda: tf.add_n([each["a"]() for each in of_b]),
        "b": lambda: [tf.add_n(level) for level in zip(*(each["b"]() for each in of_a), strict=True)],
        **{name: functools.partial(of_each_lookup, name) for name in ("volume", "coords")},
    }


def _batch_lookups(node: Node, loop: Any) -> list[tf.Tensor]:
    """The coordinates of all lookups must have one shape, so none of several may stay shared."""
    if len(node.places["coords"]) > 1:
        loop.stack_inputs(list(node.places["coords"]))
    return folded(node, loop)


DOT = Primitive(
    "WarpOpsPyramidDot", portable=portable.dot, gradient=lambda node, grad: partials(node, volume=grad), batching=folded
)
GRAD: Primitive[..., Any] = Primitive(
    "WarpOpsPyramidGrad", portable=portable.gradients, gradient=_through_both, batching=_batch_lookups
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


def _feature_maps_of(node: Node) -> Hashable:
    is_single = len(node.inputs["volume"]) == 1
    return tuple(x.ref() for x in (node.inputs["a"], *node.inputs["b"])) if is_single else None


def _gradients_of_all(nodes: list[Node]) -> list[tf.Tensor]:
    given, totals = nodes[0].inputs, []
    for some in (nodes[i : i + _MAX_LOOKUPS] for i in range(0, len(nodes), _MAX_LOOKUPS)):
        volumes = [node.inputs["volume"][0] for node in some]
        coords = [with_batch_of(node.inputs["coords"][0], given["a"]) for node in some]
        totals.append(nodes[0].run(given | {"volume": volumes, "coords": coords}))
    return [tf.add_n(each) for each in zip(*totals, strict=True)]


@custom_gradient
def with_one_product(*maps: tf.Tensor) -> tuple[list[tf.Tensor], Any]:
    """The levels of `b`, and then `a`, unchanged. In a graph their lookups then share the gradient's products."""
    return [tf.identity(x) for x in maps], lambda *upstream: joined(upstream, GRAD, _feature_maps_of, _gradients_of_all)
