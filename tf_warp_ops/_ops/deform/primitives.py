"""The first derivatives are one raw op, and the higher ones come from its twin."""

from __future__ import annotations

import functools

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import sum_if_shared, through
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.deform import portable

# The results of DeformGrad, each with the attribute that asks for it.
_ASKED = {"images": "in_images", "locations": "in_coords", "weights": "in_weights", "kernel": "in_kernel"}


def _first_derivatives(node: Node, grad: tf.Tensor) -> Partials:
    kernel, flags = node.inputs["kernel"], {flag: node.needs(name) for name, flag in _ASKED.items()}
    found = GRAD.native(*node.inputs.values(), grad, **flags)
    return {
        "images": lambda: found[0],
        "locations": lambda: found[1],
        "weights": lambda: found[2],
        "kernel": lambda: cast(sum_if_shared(found[3], kernel), kernel.dtype),
    }


def _higher_derivatives(node: Node, *grads: tf.Tensor | None) -> Partials:
    used = [grad if node.attributes[flag] else None for grad, flag in zip(grads, _ASKED.values(), strict=True)]
    if all(grad is None for grad in used):
        return {}
    return through(functools.partial(portable.gradients, **node.attributes), node, used)


CONVOLVE = Primitive("WarpOpsDeformConv", portable=portable.convolve, gradient=_first_derivatives, batching=folded)
GRAD: Primitive[..., list[tf.Tensor]] = Primitive(
    "WarpOpsDeformGrad", portable=portable.gradients, gradient=_higher_derivatives, batching=folded
)
