"""Addons' cost volume."""

import tensorflow as tf

from tf_warp_ops import layers
from tf_warp_ops.addons._imports import has_real_addons

__all__ = ["CorrelationCost"]


class CorrelationCost(layers.CorrelationCost):
    """`tf_warp_ops.layers.CorrelationCost`, under the name that Keras files saved with Addons use."""


if not has_real_addons():
    tf.keras.utils.register_keras_serializable("Addons")(CorrelationCost)
