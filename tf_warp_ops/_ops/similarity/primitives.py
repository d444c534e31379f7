"""Blur is linear in the images, so its adjoint closes it. A measure is symmetric, so one raw op gives its first
derivative in either image.

The higher derivatives come from the portable twins, as do those in the weights, which only a tensor `sigma` needs.
"""

from __future__ import annotations

import functools
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import run_folded
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.private import run_each_iteration
from tf_warp_ops._ops.similarity import portable

SLOPES = ("at_pixel", "in_a", "in_b")


def _through_twin(node: Node, grad: tf.Tensor, names: list[str]) -> Partials:
    """The gradients of the first output in the inputs `names`. They are made together, and only if one is needed."""
    weights = node.inputs.get("weights")
    # Where nothing says what is needed, constant weights would add the whole twin to the graph for nothing.
    if weights is not None and (weights.shape == [0] or (not node.knows_needs and weights.op.type == "Const")):
        names = [name for name in names if name != "weights"]
    names, rank = [name for name in names if node.needs(name)], len(node.attributes["size"]) + 2

    def twin(*varied: tf.Tensor) -> tf.Tensor:
        inputs = node.inputs | dict(zip(names, varied, strict=True))
        ranks = {name: 1 if name == "weights" else rank for name in inputs if name not in SLOPES}
        ranked = [ensure_shape(x, [None] * ranks[name]) if name in ranks else x for name, x in inputs.items()]
        return tf.nest.flatten(node.primitive.portable(*ranked, **node.attributes))[0]

    gradients = functools.cache(lambda: pullback(twin, [node.inputs[name] for name in names], grad))
    return {name: functools.partial(lambda i: gradients()[i], i) for i, name in enumerate(names)}


def _blur_gradient(node: Node, grad: tf.Tensor) -> Partials:
    attributes = node.attributes | {"adjoint": not node.attributes["adjoint"]}
    adjoint = functools.partial(BLUR.native, grad, node.inputs["weights"], **attributes)
    return {"images": adjoint, **_through_twin(node, grad, ["weights"])}


def _measure_gradient(node: Node, grad: tf.Tensor | None, *_of_slopes: tf.Tensor | None) -> Partials:
    """The slopes only save work. What depends on them is differentiated in the images."""
    if grad is None:
        return {}
    (a, b, weights), attributes = node.inputs.values(), dict(node.attributes)
    none = [tf.zeros([1, 0], a.dtype)] * len(SLOPES)  # The op then works them out.
    kept = list(map(tf.stop_gradient, node.outputs[1:])) if attributes.pop("with_slopes") else none
    return {
        "a": lambda: MEASURE_GRAD.native(b, a, weights, *none, grad, **attributes),
        "b": lambda: MEASURE_GRAD.native(a, b, weights, *kept, grad, **attributes),
        **_through_twin(node, grad, ["weights"]),
    }


def _census_gradient(node: Node, grad: tf.Tensor) -> Partials:
    (a, b), run = node.inputs.values(), functools.partial(CENSUS_GRAD.native, **node.attributes)
    return {"a": lambda: run(b, a, grad), "b": lambda: run(a, b, grad)}


def _higher_derivatives(node: Node, grad: tf.Tensor) -> Partials:
    return _through_twin(node, grad, [name for name in node.inputs if name not in SLOPES])


def _batching(node: Node, loop: Any) -> list[tf.Tensor]:
    if "weights" in node.places and loop.input(node.places["weights"][0]).is_stacked:
        return run_each_iteration(loop)
    return run_folded(node, loop, [name for name in node.inputs if name != "weights"])


BLUR = Primitive("WarpOpsBlur", portable=portable.blur, gradient=_blur_gradient, batching=_batching)
MEASURE = Primitive(
    "WarpOpsMeasure", portable=portable.measure_and_slopes, gradient=_measure_gradient, batching=_batching
)
MEASURE_GRAD = Primitive(
    "WarpOpsMeasureGrad", portable=portable.measure_grad, gradient=_higher_derivatives, batching=_batching
)
CENSUS = Primitive("WarpOpsCensus", portable=portable.census, gradient=_census_gradient, batching=_batching)
CENSUS_GRAD = Primitive(
    "WarpOpsCensusGrad", portable=portable.census_grad, gradient=_higher_derivatives, batching=_batching
)
