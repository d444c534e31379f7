"""The raw ops are the partial derivatives of one form, `sum(weights * values * sample(images, locations))`.

The form is linear in all but `locations`, in which the attribute `order` differentiates it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import as_partials, differentiated
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._ops.weighted import onnx, portable
from tf_warp_ops._ops.weighted.options import Weighting

# The results of WeightedGrad, each with the attribute that asks for it.
_FUSED = {"images": "in_images", "locations": "in_coords", "weights": "in_weights"}


@dataclasses.dataclass(frozen=True)
class Form:
    images: tf.Tensor
    locations: tf.Tensor
    weights: tf.Tensor
    values: tf.Tensor
    level_sizes: tf.Tensor
    options: dict[str, Any]

    def partials(self, names: Collection[str]) -> dict[str, tf.Tensor]:
        """The derivatives in the tensors called `names`."""
        placed, sizes, options = (self.images, self.locations), self.level_sizes, self.options
        found = {}
        if "values" in names:
            found["values"] = SAMPLE.native(*placed, self.weights, sizes, mark_missing=False, **options)
        if "images" in names or "locations" in names:
            flags = {flag: name in names for name, flag in _FUSED.items()}
            fused = GRAD.native(*placed, self.weights, self.values, sizes, **flags, **options)
            found |= {name: x for name, x in zip(_FUSED, fused, strict=True) if name in names}
        elif "weights" in names:
            dtype = self.weights.dtype
            found["weights"] = DOT.native(*placed, self.values, sizes, out_type=dtype, mark_missing=False, **options)
        return found


def _form(node: Node, **upstream: tf.Tensor) -> tuple[Form, set[str]]:
    """The form of a node, and those of its inputs whose gradient is needed."""
    form = Form(**node.inputs, **upstream, options=node.options(Weighting._fields))
    return form, set(filter(node.needs, node.inputs))


def _first_order(node: Node, **upstream: tf.Tensor) -> Partials:
    form, needed = _form(node, **upstream)
    found = form.partials(needed)
    return as_partials(list(found), list(found.values()))


def _second_order(node: Node, *grads: tf.Tensor | None) -> Partials:
    """Each result times its upstream gradient is the form again, with that gradient in place of one tensor."""
    form, needed = _form(node)
    upstream = {
        name: x
        for (name, flag), x in zip(_FUSED.items(), grads, strict=True)
        if x is not None and node.attributes[flag]
    }
    terms = []
    if "images" in upstream:
        terms.append(dataclasses.replace(form, images=upstream["images"]).partials(needed - {"images"}))
    if "weights" in upstream:
        terms.append(dataclasses.replace(form, weights=upstream["weights"]).partials(needed - {"weights"}))
    for component in range(2 if "locations" in upstream else 0):
        factor = upstream["locations"][..., component]
        if form.options["layout"] == "shared":
            factor = factor[..., tf.newaxis]
        weights, options = cast(form.weights, factor.dtype) * factor, differentiated(form.options, component)
        term = dataclasses.replace(form, weights=weights, options=options).partials(needed)
        if "weights" in term:
            term["weights"] = cast(term["weights"] * factor, form.weights.dtype)
        terms.append(term)
    names = [name for name in node.inputs if any(name in term for term in terms)]
    return as_partials(names, [tf.add_n([term[name] for term in terms if name in term]) for name in names])


SAMPLE = Primitive(
    "WarpOpsWeightedSample",
    portable=portable.sample,
    onnx=onnx.sample,
    gradient=lambda node, grad: _first_order(node, values=grad),
    batching=folded,
)
DOT = Primitive(
    "WarpOpsWeightedDot",
    portable=portable.dot,
    onnx=onnx.dot,
    gradient=lambda node, grad: _first_order(node, weights=grad),
    batching=folded,
)
GRAD = Primitive("WarpOpsWeightedGrad", portable=portable.gradients, gradient=_second_order, batching=folded)
