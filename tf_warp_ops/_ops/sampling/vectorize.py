"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import pfor

from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import dims, image_shape
from tf_warp_ops._core.vectorize import per_iteration, register_batched, register_converter, run_folded, runner, stacked


def _register_sampling(name: str, batched: tuple[int, ...], **weight_only: Any) -> None:
    @register_converter(name)
    def convert(loop: Any) -> list[Any]:
        fill, fill_varies = loop.input(2)[:2]
        if fill_varies and not fill.dtype.is_floating and not loop.op.get_attr("interpolation").startswith(b"nearest"):
            return list(pfor._fallback_converter(loop))  # A rounded result is not linear in the fill.
        zero = tf.zeros((), fill.dtype)
        *others, result = run_folded(loop, runner(loop, ops), batched, {2: zero} if fill_varies else {})
        if fill_varies:  # The ops take one fill for the whole batch, and their last output is linear in it.
            length, batch, *rest = dims(stacked(loop, 0))
            blank = tf.zeros([length * batch, *rest], loop.input(0)[0].dtype)
            weight = run_folded(loop, runner(loop, ops, **weight_only), batched, {0: blank, 2: zero + 1})[-1]
            fills = per_iteration(fill, weight)
            if fill.shape.rank == 2:
                data_format = loop.op.get_attr("data_format").decode()
                channels = image_shape(1, [1] * (weight.shape.rank - 3), dims(fill)[1], data_format)
                fills = tf.reshape(fill, [length, *channels])
            result = tf.where(tf.equal(weight, 0), result, result + weight * fills)
        return [pfor.wrap(x, True) for x in (*others, result)]


_register_sampling("WarpOpsSample", (0, 1), mark_missing=False)
_register_sampling("WarpOpsSampleToFloat", (0, 1), mark_missing=False)
_register_sampling("WarpOpsCoordGrad", (0, 1, 3))
_register_sampling("WarpOpsSampleGrad", (0, 1, 3))
register_batched("WarpOpsSplat", 0, 1)
