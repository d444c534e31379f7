"""The op and its adjoint are each other's gradient."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import per_iteration, stacked
from tf_warp_ops._core.gradients import total, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.pad import portable


def _border(x: tf.Tensor, paddings: tf.Tensor, node: Node) -> tf.Tensor:
    """Where the padded `x` holds the constant."""
    return PAD.native(tf.zeros_like(x, tf.bool), True, paddings, **node.attributes)


def _pad_gradient(node: Node, grad: tf.Tensor) -> Partials:
    x, constant, paddings = node.inputs.values()
    return {
        "x": lambda: with_shape_of(ADJOINT.native(grad, paddings, **node.attributes), x),
        "constant_value": lambda: total(tf.where(_border(x, paddings, node), grad, tf.zeros_like(constant))),
    }


def _adjoint_gradient(node: Node, grad: tf.Tensor) -> Partials:
    padded, paddings = node.inputs.values()
    zero = tf.zeros((), padded.dtype)
    return {"padded": lambda: with_shape_of(PAD.native(grad, zero, paddings, **node.attributes), padded)}


def _stacked_paddings(loop: Any) -> tf.Tensor:
    """The paddings, with a leading axis left alone."""
    return tf.pad(loop.unstacked_input(loop.num_inputs - 1), [[1, 0], [0, 0]])


def _pad_batching(node: Node, loop: Any) -> list[tf.Tensor]:
    x, paddings = stacked(loop, 0), _stacked_paddings(loop)
    constant, constant_varies = loop.input(1)[:2]
    if not constant_varies:
        return [PAD.native(x, constant, paddings, **node.attributes)]
    result = PAD.native(x, tf.zeros((), x.dtype), paddings, **node.attributes)
    return [tf.where(_border(x, paddings, node), per_iteration(constant, result), result)]


def _adjoint_batching(node: Node, loop: Any) -> list[tf.Tensor]:
    return [ADJOINT.native(loop.stacked_input(0), _stacked_paddings(loop), **node.attributes)]


PAD = Primitive(
    "WarpOpsPad", portable=portable.pad, onnx=portable.onnx_pad, gradient=_pad_gradient, batching=_pad_batching
)
ADJOINT = Primitive(
    "WarpOpsPadAdjoint", portable=portable.adjoint, gradient=_adjoint_gradient, batching=_adjoint_batching
)
