"""One raw op places each pixel as TensorFlow does, and samples there. Its gradients are those of that sampling."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import run_folded
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import as_partials, pullback
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.private import run_each_iteration
from tf_warp_ops._core.shapes import dims
from tf_warp_ops._ops.projection import portable
from tf_warp_ops._ops.sampling.primitives import SAMPLE

_RANKS = {"images": 4, "transforms": 2, "fill_value": 0}


def _gradient(node: Node, grad: tf.Tensor) -> Partials:
    inputs = {name: ensure_shape(node.inputs[name], [None] * rank) for name, rank in _RANKS.items()}
    grad, needed = ensure_shape(grad, [None] * 4), [name for name in inputs if node.needs(name)]

    def project(*varied: tf.Tensor) -> tf.Tensor:
        images, transforms, fill = (inputs | dict(zip(needed, varied, strict=True))).values()
        return portable.project(images, transforms, fill, dims(grad)[1:3], **node.attributes, sample=SAMPLE.native)

    return as_partials(needed, pullback(project, [inputs[name] for name in needed], grad))


def _batching(node: Node, loop: Any) -> list[tf.Tensor]:
    fill_varies = loop.input(2)[1]
    return run_each_iteration(loop) if fill_varies else run_folded(node, loop, ["images", "transforms"])


PROJECT = Primitive("WarpOpsProject", portable=portable.project, gradient=_gradient, batching=_batching)
