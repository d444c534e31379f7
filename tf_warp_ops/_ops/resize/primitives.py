"""The op and its adjoint are each other's gradient."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.gradients import size_input, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.resize import builtins, portable
from tf_warp_ops._ops.resize.options import Resizing


def _transposed(other: Primitive[..., tf.Tensor], node: Node, grad: tf.Tensor, **more: Any) -> Partials:
    images, options = node.inputs["images"], node.options(Resizing._fields)
    size = size_input(images, options["data_format"])
    return {"images": lambda: with_shape_of(other.native(grad, size, **options, **more), images)}


RESIZE: Primitive[..., tf.Tensor] = Primitive(
    "WarpOpsResize",
    portable=portable.resize,
    onnx=builtins.onnx_resize,
    gradient=lambda node, grad: _transposed(ADJOINT, node, grad),
    batching=folded,
)
ADJOINT: Primitive[..., tf.Tensor] = Primitive(
    "WarpOpsResizeAdjoint",
    portable=portable.adjoint,
    gradient=lambda node, grad: _transposed(RESIZE, node, grad, out_type=grad.dtype),
    batching=folded,
)
