"""Trains a small network with a deformable convolution to read zoomed and shifted digits, and draws where it looks.

The digits are the UCI optical recognition set (Alpaydin and Kaynak, 1998), as scikit-learn ships it.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import tf_warp_ops as ops
from examples import common

layers = tf.keras.layers
SIDE, STRIDE, TAPS = 40, 4, 5
CELLS = SIDE // STRIDE


def scatter(digits: tf.Tensor) -> tf.Tensor:
    """Puts each digit on a blank canvas, at a random size and place."""
    count = tf.shape(digits)[0]
    share = tf.random.uniform([count], 0.35, 0.9)
    x, y = tf.unstack(tf.random.uniform([2, count], -1, 1) * (1 - share))
    theta = tf.stack([tf.ones_like(x), 0 * x, x, 0 * x, tf.ones_like(x), y], 1) / share[:, tf.newaxis]
    return ops.grid_sample(digits, ops.affine_grid(tf.reshape(theta, [-1, 2, 3]), (SIDE, SIDE)))


def build() -> tuple[tf.keras.Model, tf.keras.Model]:
    """The classifier, whose single window of 5 x 5 taps has to find the digit, and the features that it reads."""
    image = tf.keras.Input((SIDE, SIDE, 1))
    features = layers.Conv2D(16, 3, 2, "same", activation="relu")(image)
    features = layers.Conv2D(16, 3, 2, "same", activation="relu")(features)
    window = ops.layers.DeformConv2D(64, TAPS, CELLS, "same", dilation_rate=2, activation="relu", modulated=False)
    return tf.keras.Model(image, layers.Dense(10)(layers.Flatten()(window(features)))), tf.keras.Model(image, features)


def draw(path: Path, images: Any, offsets: Any) -> None:
    """Marks each tap's place without its offset, and with it."""
    steps = 2 * np.arange(TAPS)
    start = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2)
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    figure.suptitle("A plain convolution's taps (grey), and where the deformable one moved them (red)", fontsize=10)
    for i, (image, moves) in enumerate(zip(images, offsets, strict=True), 1):
        axes = figure.add_subplot(2, 4, i)
        axes.imshow(image, cmap="gray_r")
        for places, colour in ((start, "0.7"), (start + np.reshape(moves, (-1, 2)), "tab:red")):
            # Feature i of two strided 3 x 3 convolutions is centred on pixel 4 i + 3.
            y, x = STRIDE * places.T + 3
            axes.scatter(x, y, s=10, c=colour)
        axes.set(xticks=[], yticks=[], xlim=(-4, SIDE + 3), ylim=(SIDE + 3, -4))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    print(f"Wrote {path}")


def main() -> None:
    arguments = common.parser("deformable", __doc__, steps=3000).parse_args()
    print(common.describe_device())
    tf.keras.utils.set_random_seed(0)
    data = load_digits()
    digits, labels = data.images[..., None].astype(np.float32) / 16, data.target
    batches = tf.data.Dataset.from_tensor_slices((digits[:-300], labels[:-300])).shuffle(2000).repeat()
    batches = batches.batch(64, drop_remainder=True).map(lambda x, label: (scatter(x), label)).prefetch(2)

    (model, features), held_out = build(), scatter(digits[-300:])
    rate = tf.keras.optimizers.schedules.CosineDecay(4e-3, arguments.steps)
    model.compile(tf.keras.optimizers.Adam(rate), tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    def error() -> float:
        return float(np.mean(np.argmax(model(held_out), -1) != labels[-300:]))

    before = error()
    common.fit(model, batches, arguments.steps)
    print(f"Held-out error rate: {before:.3f} before, {error():.3f} after")
    (offsets,) = model.layers[-3].predict_offsets(features(held_out[:8]))
    draw(arguments.output, held_out[:8], offsets)


if __name__ == "__main__":
    main()
