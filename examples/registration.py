"""Registers two volumes with a diffeomorphism, found coarse to fine by gradient descent through a 3-D `warp`.

The deformation is the integral of a velocity field, which is a cubic B-spline on a grid of control points. The volumes
are a synthetic phantom and a deformed, noisy copy. The true deformation is held out of the loss.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tqdm import tqdm

import tf_warp_ops as ops
from examples import common

SIZE = (48, 64, 64)
# The velocity is smooth, so it is integrated at half the size.
VELOCITY_SIZE = (24, 32, 32)
CONTROL_POINTS = (4, 7, 11)


def phantom() -> tf.Tensor:
    """Blobs of two sizes."""
    coarse, fine = (ops.resize(tf.random.normal([1, n, n, n, 1]), SIZE) for n in (6, 16))
    return tf.sigmoid(3 * (coarse + fine))


def spline(control: tf.Tensor | tf.Variable) -> tf.Tensor:
    """The velocity whose B-spline coefficients are `control`."""
    return ops.resize(control, VELOCITY_SIZE, interpolation="bspline", align="corners")


def deformation(velocity: tf.Tensor) -> tf.Tensor:
    return ops.resize_flow(ops.integrate_flow(velocity, steps=5), SIZE, align="corners")


def descend(moving: tf.Tensor, fixed: tf.Tensor, start: tf.Tensor, points: int, steps: int, bar: Any) -> tf.Tensor:
    """Adds to the velocity `start` a spline with `points` control points along each axis."""
    control = tf.Variable(tf.zeros([1, points, points, points, 3]))
    optimizer = tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(0.2, steps))

    @tf.function(autograph=False)
    def step() -> None:
        with tf.GradientTape() as tape:
            moved = ops.warp(moving, deformation(start + spline(control)), boundary="edge")
            loss = tf.reduce_sum((moved - fixed) ** 2) + 0.05 * tf.reduce_sum(control**2)
        optimizer.apply_gradients([(tape.gradient(loss, control), control)])

    for _ in range(steps):
        step()
        bar.update()
    return start + spline(control)


def main() -> None:
    arguments = common.parser("registration", __doc__, steps=80).parse_args()
    print(common.describe_device())
    tf.random.set_seed(0)
    moving, truth = phantom(), deformation(spline(tf.random.normal([1, 5, 5, 5, 3], stddev=2.5)))
    coefficients = ops.spline_coefficients(moving)
    fixed = ops.warp(coefficients, truth, interpolation="bspline", boundary="edge")
    fixed += tf.random.normal(moving.shape, stddev=0.03)

    velocity = tf.zeros([1, *VELOCITY_SIZE, 3])
    with tqdm(total=len(CONTROL_POINTS) * arguments.steps, desc="Registering") as bar:
        for points in CONTROL_POINTS:
            velocity = descend(moving, fixed, velocity, points, arguments.steps, bar)

    flow = deformation(velocity)
    before, after = (tf.reduce_mean(tf.norm(error, axis=-1)) for error in (truth, truth - flow))
    print(f"Held-out displacement error in voxels: {before:.2f} before, {after:.2f} after")
    determinant = ops.jacobian_determinant(flow)
    folded = tf.reduce_mean(tf.cast(determinant <= 0, tf.float32))
    print(f"Folded voxels: {folded:.3%}; the least Jacobian determinant is {tf.reduce_min(determinant):.2f}")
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
