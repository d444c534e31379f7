"""Registers the four `Addons>` ops. Their twins, and their derivatives past the first, come from our own."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import library, private
from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.gradients import as_partials, pullback, through
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.shapes import from_channels_last
from tf_warp_ops._core.types import CHANNELS_FIRST, CHANNELS_LAST
from tf_warp_ops._ops.correlation.functions import correlation_cost
from tf_warp_ops._ops.sampling.functions import resampler
from tf_warp_ops.addons._imports import has_real_addons


def _correlate(a: tf.Tensor, b: tf.Tensor, data_format: str, **options: Any) -> tf.Tensor:
    """The raw op's result is channels-first whatever its inputs are."""
    if data_format == "NCHW":
        return correlation_cost(a, b, **options, data_format=CHANNELS_FIRST)
    return from_channels_last(correlation_cost(a, b, **options, data_format=CHANNELS_LAST), CHANNELS_FIRST)


def _declare(name: str, forward: Callable[..., tf.Tensor]) -> None:
    """Declares an op of two tensors that equals `forward`, and the op that gives both of its gradients."""

    def backward(a: tf.Tensor, b: tf.Tensor, upstream: tf.Tensor, **attributes: Any) -> list[tf.Tensor]:
        return pullback(functools.partial(forward, **attributes), [a, b], upstream)

    def first(node: Node, grad: tf.Tensor) -> Partials:
        return as_partials(list(node.inputs), gradient_op.native(*node.inputs.values(), grad, **node.attributes))

    def second(node: Node, *grads: tf.Tensor | None) -> Partials:
        return through(functools.partial(backward, **node.attributes), node, grads)

    Primitive(name, portable=forward, gradient=first, batching=folded, wrappers=ops)
    gradient_op = Primitive(f"{name}Grad", portable=backward, gradient=second, batching=folded, wrappers=ops)


ops: Any = None
"""The wrappers of the four ops; None without the native library, or if something else has defined them."""
_NAMES = ("Addons>Resampler", "Addons>CorrelationCost")
if library.ops is not None and not any(map(private.op_definition, _NAMES)):
    # The real Addons registers its gradients on import, and its ops on first use.
    if has_real_addons() or any(map(private.has_gradient, _NAMES)):
        warnings.warn(
            "The real tensorflow_addons was imported first, so the Addons> ops are left to it. "
            "To load SavedModels that hold them with tf_warp_ops.addons, do not import it.",
            RuntimeWarning,
            stacklevel=2,
        )
    else:
        ops = library.load_addons_ops()
        _declare("Addons>Resampler", resampler)
        _declare("Addons>CorrelationCost", _correlate)
