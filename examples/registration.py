"""Registers two volumes with a smooth deformation, found coarse to fine by gradient descent through a 3-D `warp`.

The volumes are a synthetic phantom and a deformed, noisy copy. The true deformation is held out of the loss.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tqdm import tqdm

import tf_warp_ops as ops
from examples import common

SIZE = (48, 64, 64)
CONTROL_POINTS = (3, 6, 10)


def phantom() -> tf.Tensor:
    """Blobs of two sizes."""
    coarse, fine = (ops.resize(tf.random.normal([1, n, n, n, 1]), SIZE) for n in (6, 16))
    return tf.sigmoid(3 * (coarse + fine))


def descend(moving: tf.Tensor, fixed: tf.Tensor, start: tf.Tensor, points: int, steps: int, bar: Any) -> tf.Tensor:
    """Adds to the flow `start` a correction that is linear between `points` control points along each axis."""
    control = tf.Variable(tf.zeros([1, points, points, points, 3]))
    optimizer = tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(0.2, steps))

    @tf.function(autograph=False)
    def step() -> None:
        with tf.GradientTape() as tape:
            moved = ops.warp(moving, start + ops.resize(control, SIZE, align="corners"), boundary="edge")
            loss = tf.reduce_sum((moved - fixed) ** 2) + 0.05 * tf.reduce_sum(control**2)
        optimizer.apply_gradients([(tape.gradient(loss, control), control)])

    for _ in range(steps):
        step()
        bar.update()
    return start + ops.resize(control, SIZE, align="corners")


def main() -> None:
    arguments = common.parser("registration", __doc__, steps=80).parse_args()
    print(common.describe_device())
    tf.random.set_seed(0)
    moving, truth = phantom(), ops.resize(tf.random.normal([1, 4, 4, 4, 3], stddev=3), SIZE, align="corners")
    fixed = ops.warp(moving, truth, interpolation="cubic", boundary="edge") + tf.random.normal(
        moving.shape, stddev=0.03
    )

    flow = tf.zeros_like(truth)
    with tqdm(total=len(CONTROL_POINTS) * arguments.steps, desc="Registering") as bar:
        for points in CONTROL_POINTS:
            flow = descend(moving, fixed, flow, points, arguments.steps, bar)

    before, after = (tf.reduce_mean(tf.norm(error, axis=-1)) for error in (truth, truth - flow))
    print(f"Held-out displacement error in voxels: {before:.2f} before, {after:.2f} after")
    moved = ops.warp(moving, flow, boundary="edge")
    panels = {
        "Fixed": fixed,
        "Moving": moving,
        "Difference before": tf.abs(moving - fixed),
        "Difference after": tf.abs(moved - fixed),
    }
    common.save_picture(arguments.output, {title: volume[0, SIZE[0] // 2] for title, volume in panels.items()}, 4)


if __name__ == "__main__":
    main()
