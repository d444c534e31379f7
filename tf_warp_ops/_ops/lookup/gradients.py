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
    sum_if_shared,
    with_shape_of,
)
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import cast
from tf_warp_ops._core.types import CHANNELS_LAST
from tf_warp_ops._ops.lookup.options import Lookup

LOOKUP = (*Lookup._fields, "order")


def _lookup_gradients(op: Any, **known: tf.Tensor) -> Partials:
    options = attributes(op, LOOKUP)
    volume, a, b, coords = (known[name] for name in ("volume", "a", "b", "coords"))

    def in_component(component: int) -> tf.Tensor:
        derivative = ops.warp_ops_lookup_dot(a, b, coords, **differentiated(options, component))
        return tf.reduce_sum(cast(volume, coords.dtype) * cast(derivative, coords.dtype), -1)

    return {
        "volume": lambda: ops.warp_ops_lookup_dot(a, b, coords, **options),
        "a": lambda: ops.warp_ops_lookup_gather(volume, b, coords, **options),
        "b": lambda: with_shape_of(
            ops.warp_ops_lookup_scatter(volume, a, coords, size_input(b, CHANNELS_LAST), **options), b
        ),
        "coords": lambda: sum_if_shared(tf.stack([in_component(0), in_component(1)], -1), coords),
    }


register_trilinear("WarpOpsLookupDot", _lookup_gradients, ("a", "b", "coords"), "volume")
register_trilinear("WarpOpsLookupGather", _lookup_gradients, ("volume", "b", "coords"), "a")
register_trilinear("WarpOpsLookupScatter", _lookup_gradients, ("volume", "a", "coords"), "b")
