"""The three raw ops are the partial derivatives of one trilinear form, and `order` differentiates it in `coords`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import (
    Partials,
    attributes,
    differentiated,
    register_trilinear,
    size_input,
    sizes_input,
    sum_if_shared,
    with_shape_of,
)
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import cast
from tf_warp_ops._core.types import CHANNELS_LAST
from tf_warp_ops._ops.lookup.options import Lookup

LOOKUP = (*Lookup._fields, "order")


def _lookup_gradients(op: Any, **known: Any) -> Partials:
    """`b` is one level, or for the ops of a whole pyramid a list."""
    options = attributes(op, LOOKUP)
    volume, a, b, coords = (known[name] for name in ("volume", "a", "b", "coords"))
    dot, gather = (
        (ops.warp_ops_pyramid_dot, ops.warp_ops_pyramid_gather)
        if isinstance(b, list)
        else (ops.warp_ops_lookup_dot, ops.warp_ops_lookup_gather)
    )

    def in_component(component: int) -> tf.Tensor:
        derivative = dot(a, b, coords, **differentiated(options, component))
        return tf.reduce_sum(cast(volume, coords.dtype) * cast(derivative, coords.dtype), -1)

    def in_b() -> list[tf.Tensor]:
        if not isinstance(b, list):
            size = size_input(b, CHANNELS_LAST)
            return [with_shape_of(ops.warp_ops_lookup_scatter(volume, a, coords, size, **options), b)]
        sums = ops.warp_ops_pyramid_scatter(volume, a, coords, sizes_input(b, 1, 2), N=len(b), **options)
        return list(map(with_shape_of, sums, b))

    return {
        "volume": lambda: dot(a, b, coords, **options),
        "a": lambda: gather(volume, b, coords, **options),
        "b": in_b,
        "coords": lambda: sum_if_shared(tf.stack([in_component(0), in_component(1)], -1), coords),
    }


for form, listed in (("Lookup", None), ("Pyramid", "b")):
    register_trilinear(f"WarpOps{form}Dot", _lookup_gradients, ("a", "b", "coords"), "volume", listed)
    register_trilinear(f"WarpOps{form}Gather", _lookup_gradients, ("volume", "b", "coords"), "a", listed)
    register_trilinear(f"WarpOps{form}Scatter", _lookup_gradients, ("volume", "a", "coords"), "b", listed)
