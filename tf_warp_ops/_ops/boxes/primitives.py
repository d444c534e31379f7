"""The two raw ops are the partial derivatives of one bilinear form, and `order` differentiates it in the boxes.

A `sampling_ratio` of 0 is the adaptive one.
"""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import differentiated, sizes_input, sum_if_shared, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.boxes import onnx, portable


def _partials(node: Node, images: tf.Tensor, boxes: tf.Tensor, means: tf.Tensor) -> Partials:
    options = node.options(("sampling_ratio", "aligned", "spatial_scale", "order"))

    def in_boxes() -> tf.Tensor:
        wide, upstream, bins = cast(images, boxes.dtype), cast(means, boxes.dtype), sizes_input([means], 2, 3)
        slopes = (ALIGN.native(wide, boxes, bins, **differentiated(options, component)) for component in range(4))
        return sum_if_shared(tf.stack([tf.reduce_sum(upstream * x, [2, 3, 4]) for x in slopes], -1), boxes)

    return {
        "images": lambda: with_shape_of(ADJOINT.native(means, boxes, sizes_input([images], 1, 2), **options), images),
        "means": lambda: with_shape_of(ALIGN.native(images, boxes, sizes_input([means], 2, 3), **options), means),
        "boxes": in_boxes,
    }


ALIGN = Primitive(
    "WarpOpsRoiAlign",
    portable=portable.align,
    gradient=lambda node, grad: _partials(node, node.inputs["images"], node.inputs["boxes"], grad),
    batching=folded,
    onnx=onnx.align,
)
ADJOINT = Primitive(
    "WarpOpsRoiAlignAdjoint",
    portable=portable.adjoint,
    gradient=lambda node, grad: _partials(node, grad, node.inputs["boxes"], node.inputs["means"]),
    batching=folded,
)
