"""The two raw ops are the partial derivatives of one bilinear form, and `order` differentiates it in `coords`."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import custom_gradient, differentiated, sizes_input, sum_if_shared, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.shapes import with_batch_of
from tf_warp_ops._ops.stereo import portable


def _partials(node: Node, windows: tf.Tensor, pyramid: list[tf.Tensor], coords: tf.Tensor) -> Partials:
    options = node.options(("radius", "order", "lookups"))

    def in_pyramid() -> list[tf.Tensor]:
        rows = SCATTER.native(windows, coords, sizes_input(pyramid, 3), N=len(pyramid), **options)
        return list(map(with_shape_of, rows, pyramid))

    def in_coords() -> tf.Tensor:
        slopes = LOOKUP.native(pyramid, coords, **differentiated(options, 0))
        products = cast(windows, coords.dtype) * cast(slopes, coords.dtype)
        return sum_if_shared(tf.reduce_sum(products, -1, keepdims=True), coords)

    return {"windows": lambda: LOOKUP.native(pyramid, coords, **options), "pyramid": in_pyramid, "coords": in_coords}


LOOKUP = Primitive(
    "WarpOpsStereoLookup",
    portable=portable.lookup,
    gradient=lambda node, grad: _partials(node, windows=grad, **node.inputs),
    batching=folded,
)
SCATTER = Primitive(
    "WarpOpsStereoScatter",
    portable=portable.scatter,
    gradient=lambda node, grads: _partials(node, node.inputs["windows"], grads, node.inputs["coords"]),
    batching=folded,
)


def _terms(gradient: tf.Tensor) -> list[tf.Tensor]:
    """The tensors that a graph adds up to `gradient`."""
    is_sum = tf.is_symbolic_tensor(gradient) and gradient.op.type == "AddN"
    return [term for each in gradient.op.inputs for term in _terms(each)] if is_sum else [gradient]


def _scattered_together(gradients: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """The same gradients of a pyramid's levels, with the scatters that they add up replaced by a single one."""
    levels = [collections.Counter(term.ref() for term in _terms(gradient)) for gradient in gradients]
    alike = collections.defaultdict(list)
    for term in (ref.deref() for ref in levels[0]):
        if tf.is_symbolic_tensor(term) and term.op.type == SCATTER.name and len(term.op.outputs) == len(levels):
            node = Node(SCATTER, term.op)
            if node.attributes["lookups"] == 1 and all(
                x.ref() in level for x, level in zip(node.outputs, levels, strict=True)
            ):
                alike[repr(node.attributes)].append(node)
    nodes = max(alike.values(), key=len, default=[])
    if len(nodes) < 2:
        return list(gradients)
    windows = tf.concat([node.inputs["windows"] for node in nodes], 1)
    coords = tf.concat([with_batch_of(node.inputs["coords"], windows) for node in nodes], 1)
    sums = nodes[0].run(nodes[0].inputs | {"windows": windows, "coords": coords}, N=len(levels), lookups=len(nodes))
    for i, level in enumerate(levels):
        level.subtract(node.outputs[i].ref() for node in nodes)
    return [
        with_shape_of(tf.add_n([total, *(ref.deref() for ref in level.elements())]), gradient)
        for total, level, gradient in zip(sums, levels, gradients, strict=True)
    ]


@custom_gradient
def with_one_scatter(*pyramid: tf.Tensor) -> tuple[list[tf.Tensor], Any]:
    """The pyramid itself. In a graph, all of its lookups then write its gradient together.

    Each would otherwise make a dense gradient, nearly all zeros, for TensorFlow to add up. Those nodes are still
    traced, but nothing reads them any longer, so they never run.
    """
    return [tf.identity(level) for level in pyramid], lambda *gradients: _scattered_together(gradients)
