"""The two raw ops are the partial derivatives of one bilinear form, and `order` differentiates it in `coords`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import (
    Partials,
    attributes,
    differentiated,
    register_trilinear,
    sizes_input,
    sum_if_shared,
    with_shape_of,
)
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import cast


def _stereo_gradients(op: Any, *, windows: tf.Tensor, pyramid: list[tf.Tensor], coords: tf.Tensor) -> Partials:
    options = attributes(op, ("radius", "order"))

    def in_pyramid() -> list[tf.Tensor]:
        rows = ops.warp_ops_stereo_scatter(windows, coords, sizes_input(pyramid, 3), N=len(pyramid), **options)
        return list(map(with_shape_of, rows, pyramid))

    def in_coords() -> tf.Tensor:
        slopes = ops.warp_ops_stereo_lookup(pyramid, coords, **differentiated(options, 0))
        products = cast(windows, coords.dtype) * cast(slopes, coords.dtype)
        return sum_if_shared(tf.reduce_sum(products, -1, keepdims=True), coords)

    return {
        "windows": lambda: ops.warp_ops_stereo_lookup(pyramid, coords, **options),
        "pyramid": in_pyramid,
        "coords": in_coords,
    }


register_trilinear("WarpOpsStereoLookup", _stereo_gradients, ("pyramid", "coords"), "windows", "pyramid")
register_trilinear("WarpOpsStereoScatter", _stereo_gradients, ("windows", "coords"), "pyramid", "pyramid")
