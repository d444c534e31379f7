"""The raw ops are the partial derivatives of one form, `sum(weights * values * sample(images, coords))`.

The form is linear in all but `coords`, in which the attribute `order` differentiates it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import Attributes, Gradients, attributes, differentiated, register_gradient
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import cast
from tf_warp_ops._ops.weighted.options import Weighting

WEIGHTING = (*Weighting._fields, "order")
FUSED = ("images", "coords", "weights")  # The results of WeightedGrad.


@dataclasses.dataclass(frozen=True)
class _Form:
    images: tf.Tensor
    coords: tf.Tensor
    weights: tf.Tensor
    values: tf.Tensor
    sizes: tf.Tensor
    options: Attributes

    def partials(self, names: Collection[str]) -> dict[str, tf.Tensor]:
        """The derivatives in the tensors called `names`."""
        images, coords, options = self.images, self.coords, self.options
        found = {}
        if "values" in names:
            found["values"] = ops.warp_ops_weighted_sample(
                images, coords, self.weights, self.sizes, mark_missing=False, **options
            )
        if "images" in names or "coords" in names:
            flags = {f"in_{name}": name in names for name in FUSED}
            fused = ops.warp_ops_weighted_grad(
                images, coords, self.weights, self.values, self.sizes, **flags, **options
            )
            found |= {name: x for name, x in zip(FUSED, fused, strict=True) if name in names}
        elif "weights" in names:
            found["weights"] = ops.warp_ops_weighted_dot(
                images, coords, self.values, self.sizes, out_type=self.weights.dtype, mark_missing=False, **options
            )
        return found


def _form(op: Any, names: tuple[str, ...], **upstream: tf.Tensor) -> tuple[_Form, set[str]]:
    """The form of an op whose leading inputs are `names`, and those of them whose gradient is wanted."""
    tensors = dict(zip(names, op.inputs, strict=False)) | {
        name: tf.convert_to_tensor(x) for name, x in upstream.items()
    }
    skipped = getattr(op, "skip_input_indices", None) or ()
    wanted = {name for i, name in enumerate(names) if i not in skipped}
    return _Form(**tensors, sizes=op.inputs[-1], options=attributes(op, WEIGHTING)), wanted


def _first_order(op: Any, names: tuple[str, ...], **upstream: tf.Tensor) -> Gradients:
    form, wanted = _form(op, names, **upstream)
    return [*map(form.partials(wanted).get, names), None]


@register_gradient("WarpOpsWeightedSample")
def _sample_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    return _first_order(op, FUSED, values=grad)


@register_gradient("WarpOpsWeightedDot")
def _dot_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    return _first_order(op, ("images", "coords", "values"), weights=grad)


@register_gradient("WarpOpsWeightedGrad")
def _grad_gradient(op: Any, *grads: tf.Tensor | None) -> Gradients:
    """Each result times its upstream gradient is the form again, with that gradient in place of one tensor."""
    names = (*FUSED, "values")
    form, wanted = _form(op, names)
    upstream = {
        name: tf.convert_to_tensor(x)
        for name, x in zip(FUSED, grads, strict=True)
        if x is not None and op.get_attr(f"in_{name}")
    }
    terms = []
    if "images" in upstream:
        terms.append(dataclasses.replace(form, images=upstream["images"]).partials(wanted - {"images"}))
    if "weights" in upstream:
        terms.append(dataclasses.replace(form, weights=upstream["weights"]).partials(wanted - {"weights"}))
    for component in range(2 if "coords" in upstream else 0):
        factor = upstream["coords"][..., component]
        if form.options["layout"] == "shared":
            factor = factor[..., tf.newaxis]
        weights, options = cast(form.weights, factor.dtype) * factor, differentiated(form.options, component)
        term = dataclasses.replace(form, weights=weights, options=options).partials(wanted)
        if "weights" in term:
            term["weights"] = cast(term["weights"] * factor, form.weights.dtype)
        terms.append(term)
    parts = [[term[name] for term in terms if name in term] for name in names]
    return [*(tf.add_n(each) if each else None for each in parts), None]
