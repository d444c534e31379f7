"""The two raw ops are the partial derivatives of one bilinear form, and `order` differentiates it in `coords`."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import differentiated, sizes_input, sum_if_shared, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.stereo import portable


def _partials(node: Node, windows: tf.Tensor, pyramid: list[tf.Tensor], coords: tf.Tensor) -> Partials:
    options = node.options(("radius", "order"))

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
