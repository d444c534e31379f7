"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import pfor

from tf_warp_ops._core.library import ops
from tf_warp_ops._core.vectorize import per_iteration, register_converter, runner, stacked


def _padded_each(loop: Any) -> tf.Tensor:
    """The paddings, with a leading axis left alone."""
    return tf.pad(loop.unstacked_input(loop.num_inputs - 1), [[1, 0], [0, 0]])


@register_converter("WarpOpsPad")
def _pad(loop: Any) -> Any:
    run, x, paddings = runner(loop, ops), stacked(loop, 0), _padded_each(loop)
    constant, constant_varies = loop.input(1)[:2]
    if not constant_varies:
        return pfor.wrap(run([x, constant, paddings]), True)
    result = run([x, tf.zeros((), x.dtype), paddings])
    return pfor.wrap(
        tf.where(
            run([tf.zeros_like(x, tf.bool), tf.constant(True), paddings]), per_iteration(constant, result), result
        ),
        True,
    )


@register_converter("WarpOpsPadAdjoint")
def _pad_adjoint(loop: Any) -> Any:
    return pfor.wrap(runner(loop, ops)([loop.stacked_input(0), _padded_each(loop)]), True)
