"""The two raw ops are the partial derivatives of one bilinear form, and `order` differentiates it in `coords`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import custom_gradient, differentiated, sizes_input, sum_if_shared, with_shape_of
from tf_warp_ops._core.joining import joined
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


def _scatter_of_all(nodes: list[Node]) -> list[tf.Tensor]:
    windows = tf.concat([node.inputs["windows"] for node in nodes], 1)
    coords = tf.concat([with_batch_of(node.inputs["coords"], windows) for node in nodes], 1)
    return nodes[0].run(
        nodes[0].inputs | {"windows": windows, "coords": coords}, N=len(nodes[0].outputs), lookups=len(nodes)
    )


@custom_gradient
def with_one_scatter(*pyramid: tf.Tensor) -> tuple[list[tf.Tensor], Any]:
    """The pyramid itself. In a graph its lookups then share one dense gradient, of which each fills very little."""

    def gradient(*upstream: tf.Tensor) -> list[tf.Tensor]:
        return joined(upstream, SCATTER, lambda node: node.attributes["lookups"] == 1 or None, _scatter_of_all)

    return [tf.identity(level) for level in pyramid], gradient
