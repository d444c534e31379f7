"""`tfa.layers`."""

import tensorflow as tf

from tf_warp_ops import layers

__all__ = ["CorrelationCost"]


@tf.keras.utils.register_keras_serializable("Addons")
class CorrelationCost(layers.CorrelationCost):
    """`tf_warp_ops.layers.CorrelationCost`, under the name that Keras files saved with Addons use."""
