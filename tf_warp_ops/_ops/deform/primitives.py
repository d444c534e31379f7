"""The raw ops are two partial derivatives of one form, `sum(values * (columns @ kernel))`.

The others pass through the gradient of the columns, which is a stock matrix product, to the weighted family.
"""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.capabilities import is_bound_for_gpu
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import as_partials, sum_if_shared
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.shapes import dims, reshape
from tf_warp_ops._core.stock import multipliable
from tf_warp_ops._ops.deform import portable
from tf_warp_ops._ops.weighted.primitives import Form

_SAMPLED = {"images": 4, "locations": 6, "weights": 5}  # With their ranks.


def _through_columns(node: Node, kernel: tf.Tensor, values: tf.Tensor) -> Partials:
    """The derivatives in those tensors that make the columns."""
    needed = list(filter(node.needs, _SAMPLED))
    if not needed:
        return {}
    images, locations, weights = (node.inputs[name] for name in _SAMPLED)
    kernel, values = portable.of_rank(kernel, 4), portable.of_rank(values, 4)
    (batch, height, width, filters), (_, taps, channels, _) = dims(values), dims(kernel)
    # Stock half-precision products on a CPU also add in half precision.
    dtype = images.dtype if is_bound_for_gpu() else locations.dtype
    rows, matrix = (multipliable(cast(x, dtype), filters) for x in portable.as_matrices(values, kernel))
    columns = cast(tf.matmul(rows, matrix, transpose_b=True), images.dtype)
    form = Form(
        images,
        *portable.by_sample(locations, weights),
        reshape(columns, [batch, height * width * taps, channels]),
        tf.zeros([0], tf.int32),
        portable.WEIGHTING._asdict(),
    )
    found = form.partials(needed)
    return as_partials(
        needed, [reshape(found[name], dims(portable.of_rank(node.inputs[name], _SAMPLED[name]))) for name in needed]
    )


def _of_convolution(node: Node, grad: tf.Tensor) -> Partials:
    *sampled, kernel = node.inputs.values()
    return {
        **_through_columns(node, kernel, grad),
        "kernel": lambda: cast(sum_if_shared(KERNEL_GRAD.native(*sampled, grad), kernel), kernel.dtype),
    }


def _of_kernel_grad(node: Node, grad: tf.Tensor) -> Partials:
    *sampled, values = node.inputs.values()
    return {
        **_through_columns(node, grad, values),
        "values": lambda: CONVOLVE.native(*sampled, cast(grad, values.dtype)),
    }


CONVOLVE = Primitive("WarpOpsDeformConv", portable=portable.convolve, gradient=_of_convolution, batching=folded)
KERNEL_GRAD = Primitive(
    "WarpOpsDeformKernelGrad", portable=portable.kernel_grad, gradient=_of_kernel_grad, batching=folded
)
