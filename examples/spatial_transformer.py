"""Trains a spatial transformer to straighten turned, stretched and shifted digits.

The digits are the UCI optical recognition set (Alpaydin and Kaynak, 1998), as scikit-learn ships it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

import tf_warp_ops as ops
from examples import common

layers = tf.keras.layers
SIDE = 32


def distort(digits: tf.Tensor) -> tf.Tensor:
    count = tf.shape(digits)[0]
    angle, zoom = tf.random.uniform([count], -0.7, 0.7), tf.random.uniform([count], 0.8, 1.3)
    x, y = tf.unstack(tf.random.uniform([2, count], -0.25, 0.25))
    cos, sin = zoom * tf.cos(angle), zoom * tf.sin(angle)
    theta = tf.reshape(tf.stack([cos, -sin, x, sin, cos, y], 1), [-1, 2, 3])
    return ops.grid_sample(digits, ops.affine_grid(theta, (SIDE, SIDE)))


def build() -> tf.keras.Model:
    features = image = tf.keras.Input((SIDE, SIDE, 1))
    for width in (16, 32, 64):
        features = layers.Conv2D(width, 3, 2, "same", activation="relu")(features)
    features = layers.Dense(64, activation="relu")(layers.Flatten()(features))
    identity = tf.keras.initializers.Constant([1, 0, 0, 0, 1, 0])
    theta = layers.Dense(6, kernel_initializer="zeros", bias_initializer=identity)(features)
    return tf.keras.Model(image, ops.layers.SpatialTransformer()([image, theta]))


def _strip(images: Any) -> Any:
    return np.concatenate(images[:12], 1)


def main() -> None:
    arguments = common.parser("spatial_transformer", __doc__, steps=2500).parse_args()
    print(common.describe_device())
    tf.keras.utils.set_random_seed(0)
    digits = ops.resize(load_digits().images[..., None].astype(np.float32) / 16, (20, 20))
    digits = ops.pad(digits, [[0, 0], [6, 6], [6, 6], [0, 0]])
    training, held_out = digits[:-300], digits[-300:]
    batches = tf.data.Dataset.from_tensor_slices(training).shuffle(2000).repeat().batch(64, drop_remainder=True)

    model, distorted = build(), distort(held_out)
    model.compile(tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(2e-3, arguments.steps)), "mse")
    before = np.abs(model(distorted) - held_out).mean()
    common.fit(model, batches.map(lambda upright: (distort(upright), upright)).prefetch(2), arguments.steps)
    straightened = model(distorted)
    print(f"Held-out mean absolute error: {before:.4f} before, {np.abs(straightened - held_out).mean():.4f} after")
    common.save_picture(
        arguments.output,
        {"Distorted": _strip(distorted), "Straightened": _strip(straightened), "Original": _strip(held_out)},
        1,
    )


if __name__ == "__main__":
    main()
