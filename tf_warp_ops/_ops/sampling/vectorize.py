"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import pfor

from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import dims
from tf_warp_ops._core.vectorize import per_iteration, register_batched, register_converter, run_folded, runner, stacked


def _register_sampling(name: str, batched: tuple[int, ...], **weight_only: Any) -> None:
    @register_converter(name)
    def convert(loop: Any) -> list[Any]:
        fill, fill_varies = loop.input(2)[:2]
        zero = tf.zeros((), fill.dtype)
        *others, result = run_folded(loop, runner(loop, ops), batched, {2: zero} if fill_varies else {})
        if fill_varies:  # The ops take one fill value, and their last output is linear in it.
            length, batch, *rest = dims(stacked(loop, 0))
            blank = tf.zeros([length * batch, *rest], fill.dtype)
            weight = run_folded(loop, runner(loop, ops, **weight_only), batched, {0: blank, 2: zero + 1})[-1]
            result = tf.where(tf.equal(weight, 0), result, result + weight * per_iteration(fill, weight))
        return [pfor.wrap(x, True) for x in (*others, result)]


_register_sampling("WarpOpsSample", (0, 1), mark_missing=False)
_register_sampling("WarpOpsCoordGrad", (0, 1, 3))
_register_sampling("WarpOpsSampleGrad", (0, 1, 3))
register_batched("WarpOpsSplat", 0, 1)
