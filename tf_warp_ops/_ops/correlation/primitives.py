"""The ops of a form are the partial derivatives of one trilinear sum, so each one's gradients are the other two."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.correlation import portable


class Form:
    """The three ops whose names start with `prefix`. They give the cost volume, and the gradients of `a` and `b`."""

    def __init__(self, prefix: str) -> None:
        def declare(name: str, twin: Any, output: str) -> Primitive[..., tf.Tensor]:
            def gradient(node: Node, grad: tf.Tensor) -> Partials:
                return self._partials(node.attributes, **node.inputs, **{output: grad})

            return Primitive(prefix + name, portable=twin, gradient=gradient, batching=folded)

        self.dot = declare("Dot", portable.dot, "volume")
        self.gather = declare("Gather", portable.gather, "a")
        self.scatter = declare("Scatter", portable.scatter, "b")

    def _partials(self, options: dict[str, Any], volume: tf.Tensor, a: tf.Tensor, b: tf.Tensor) -> Partials:
        return {
            "volume": lambda: self.dot.native(a, b, **options),
            "a": lambda: self.gather.native(volume, b, **options),
            "b": lambda: self.scatter.native(volume, a, **options),
        }


IMAGES = Form("WarpOpsWindow")
VOLUMES = Form("WarpOpsVolume")
