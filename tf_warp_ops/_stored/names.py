"""Names that only stored models hold: modules of release 0.1.0, and the lookup's raw ops for a single level."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow as tf

from tf_warp_ops import layers
from tf_warp_ops._core.batching import folded
from tf_warp_ops._core.primitive import Primitive
from tf_warp_ops._ops.lookup import portable
from tf_warp_ops._ops.lookup.primitives import partials

# Keras imports the module that a file names when the layer is not yet registered.
sys.modules.update({f"{layers.__name__}.{name}": layers for name in ("_correlation", "_sampling", "_shaping")})


def _dot(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, **options: Any) -> tf.Tensor:
    return portable.dot(a, [b], coords, **options)


def _gather(volume: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, **options: Any) -> tf.Tensor:
    return portable.gather(volume, [b], coords, **options)


def _scatter(volume: tf.Tensor, a: tf.Tensor, coords: tf.Tensor, size: Any, **options: Any) -> tf.Tensor:
    return portable.scatter(volume, a, coords, size, 1, **options)[0]


Primitive("WarpOpsLookupDot", portable=_dot, gradient=lambda node, x: partials(node, volume=x), batching=folded)
Primitive("WarpOpsLookupGather", portable=_gather, gradient=lambda node, x: partials(node, a=x), batching=folded)
Primitive("WarpOpsLookupScatter", portable=_scatter, gradient=lambda node, x: partials(node, b=x), batching=folded)
