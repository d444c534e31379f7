"""Registers the four `Addons>` ops, with gradients of any order through our own."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.op_def_registry import get as op_definition

from tf_warp_ops._core import library
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import Gradients, attributes, has_gradient, register_gradient, second_derivatives
from tf_warp_ops._core.shapes import cast, from_channels_last, sum_type
from tf_warp_ops._core.types import CHANNELS_FIRST, CHANNELS_LAST
from tf_warp_ops._core.vectorize import register_batched
from tf_warp_ops._ops.correlation.native import window_dot
from tf_warp_ops._ops.correlation.options import cost_options
from tf_warp_ops._ops.sampling.functions import read
from tf_warp_ops._ops.sampling.options import Sampling
from tf_warp_ops.addons._imports import has_real_addons

_COST = ("kernel_size", "max_displacement", "stride_1", "stride_2", "pad")
Forward = Callable[[Any, tf.Tensor, tf.Tensor], tf.Tensor]


def _resample(_op: Any, data: tf.Tensor, warp: tf.Tensor) -> tf.Tensor:
    return read(data, cast(warp, sum_type(data.dtype)), Sampling())


def _correlate(op: Any, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """The raw op's result is channels-first whatever its inputs are."""
    first = op.get_attr("data_format") in (b"NCHW", "NCHW")
    volume = window_dot(
        a, b, cost_options(**attributes(op, _COST), data_format=CHANNELS_FIRST if first else CHANNELS_LAST)
    )
    return volume if first else from_channels_last(ensure_shape(volume, [None] * 4), CHANNELS_FIRST)


def _register(name: str, forward: Forward, backward: Any, names: tuple[str, ...]) -> None:
    @register_gradient(name)
    def gradient(op: Any, grad: tf.Tensor) -> Gradients:
        return list(backward(*op.inputs, grad, **attributes(op, names)))

    @register_gradient(f"{name}Grad")
    def second_gradient(op: Any, *grads: tf.Tensor | None) -> Gradients:
        inputs = [tf.identity(x) for x in op.inputs]  # Distinct, even if the op was given one tensor twice.
        return second_derivatives(lambda a, b: forward(op, a, b), inputs, grads)

    register_batched(name, 0, 1, wrappers=ops)
    register_batched(f"{name}Grad", 0, 1, 2, wrappers=ops)


ops: Any = None
"""The wrappers of the four ops; None without the native library, or if something else has defined them."""
_NAMES = ("Addons>Resampler", "Addons>CorrelationCost")
if library.ops is not None and not any(map(op_definition, _NAMES)):
    # The real Addons registers its gradients on import, and its ops on first use.
    if has_real_addons() or any(map(has_gradient, _NAMES)):
        warnings.warn(
            "The real tensorflow_addons was imported first, so the Addons> ops are left to it. "
            "To load SavedModels that hold them with tf_warp_ops.addons, do not import it.",
            RuntimeWarning,
            stacklevel=2,
        )
    else:
        ops = library.load_addons_ops()
        _register("Addons>Resampler", _resample, ops.addons_resampler_grad, ())
        _register("Addons>CorrelationCost", _correlate, ops.addons_correlation_cost_grad, (*_COST, "data_format"))
