"""Results that int8 cannot hold, though no call of ours samples at them."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_left_to_converters, may_be_quantised


def unquantised(x: tf.Tensor) -> tf.Tensor:
    """`x`, in a form that `export` keeps in float32, as it does whatever leads to a `floor`."""
    if not may_be_quantised() or is_left_to_converters():
        return x
    whole = tf.floor(x)
    return whole + (x - whole)
