"""The op and its adjoint are each other's gradient."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import Gradients, attributes, register_gradient, size_input, wanted, with_shape_of
from tf_warp_ops._core.library import ops
from tf_warp_ops._ops.resize.options import Resizing


@register_gradient("WarpOpsResize")
def _resize_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    images, options = op.inputs[0], attributes(op, Resizing._fields)
    return wanted(
        op,
        lambda: with_shape_of(
            ops.warp_ops_resize_adjoint(grad, size_input(images, options["data_format"]), **options), images
        ),
    )


@register_gradient("WarpOpsResizeAdjoint")
def _resize_adjoint_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    images, options = op.inputs[0], attributes(op, Resizing._fields)
    return wanted(
        op,
        lambda: with_shape_of(
            ops.warp_ops_resize(grad, size_input(images, options["data_format"]), images.dtype, **options), images
        ),
    )
