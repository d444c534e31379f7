"""Registers two volumes with a diffeomorphism, found coarse to fine by gradient descent through a 3-D `warp`.

The deformation is the integral of a velocity field, which is a cubic B-spline on a grid of control points. The volumes
are an MRI of the brain and a deformed, noisy copy with another contrast, as from another scanner, so the loss is local
NCC. The true deformation is held out of it, and errors are measured within the brain.

The MRI is the ICBM 152 template of the Montreal Neurological Institute (Fonov et al., 2011), as nilearn ships it.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from nilearn import datasets
from tqdm import tqdm

import tf_warp_ops as ops
from examples import common

SIZE = (48, 64, 64)
# The velocity is smooth, so it is integrated at half the size.
VELOCITY_SIZE = (24, 32, 32)
CONTROL_POINTS = (4, 7, 11)


def brain() -> tf.Tensor:
    """A T1-weighted volume from 0 to 1, in axial slices. The skull has been removed, so it is 0 around the brain."""
    voxels = datasets.load_mni152_template().get_fdata().T[:160, ::-1][:, 15:-15, 15:-15]
    return ops.resize(tf.constant(voxels, tf.float32)[None, ..., None], SIZE, antialias=True)


def rescanned(volume: tf.Tensor) -> tf.Tensor:
    """The same tissue with its contrast reversed and bent, under a gain that drifts, and with noise."""
    gain = ops.resize(tf.random.uniform([1, 3, 3, 3, 1], 0.5, 1), SIZE, interpolation="cubic", align="corners")
    return gain * (1 - 0.8 * volume) ** 1.5 + tf.random.normal(volume.shape, stddev=0.02)


def distance(flow: tf.Tensor, other: tf.Tensor | float, weights: tf.Tensor) -> float:
    lengths = tf.norm(flow - other, axis=-1)
    return float(tf.reduce_mean(weights * lengths) / tf.reduce_mean(weights))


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
            loss = 0.3 * tf.reduce_sum(control**2) - tf.reduce_sum(ops.local_ncc(fixed, moved, boundary=None) ** 2)
        optimizer.apply_gradients([(tape.gradient(loss, control), control)])

    for _ in range(steps):
        step()
        bar.update()
    return start + spline(control)


def main() -> None:
    arguments = common.parser("registration", __doc__, steps=80).parse_args()
    print(common.describe_device())
    tf.random.set_seed(0)
    moving, truth = brain(), deformation(spline(tf.random.normal([1, 5, 5, 5, 3], stddev=2.5)))
    deformed = ops.warp(ops.spline_coefficients(moving), truth, interpolation="bspline", boundary="edge")
    fixed = rescanned(deformed)
    in_fixed, in_moving = (tf.cast(volume[..., 0] > 0.1, tf.float32) for volume in (deformed, moving))

    velocity = tf.zeros([1, *VELOCITY_SIZE, 3])
    with tqdm(total=len(CONTROL_POINTS) * arguments.steps, desc="Registering") as bar:
        for points in CONTROL_POINTS:
            velocity = descend(moving, fixed, velocity, points, arguments.steps, bar)

    flow = deformation(velocity)
    start, end = distance(truth, 0, in_fixed), distance(truth, flow, in_fixed)
    print(f"Held-out displacement error in voxels: {start:.2f} before, {end:.2f} after")
    inverse, true_inverse = ops.invert_flow(flow), ops.invert_flow(truth)
    inside = in_moving * tf.cast(ops.inside_mask(ops.flow_to_coords(inverse), SIZE), tf.float32)
    error, residual = distance(inverse, true_inverse, inside), distance(ops.compose_flows(inverse, flow), 0, inside)
    print(f"The inverse is {error:.2f} voxels from the true one, and undoes the flow to within {residual:.1e}")
    determinant = ops.jacobian_determinant(flow)
    folded = tf.reduce_mean(tf.cast(determinant <= 0, tf.float32))
    print(f"Folded voxels: {folded:.3%}; the least Jacobian determinant is {tf.reduce_min(determinant):.2f}")
    moved = ops.warp(moving, flow, boundary="edge")
    before, after = (ops.local_ncc(fixed, volume, boundary="reflect") ** 2 for volume in (moving, moved))
    panels = {"Fixed": fixed, "Moving": moving, "Squared NCC before": before, "Squared NCC after": after}
    common.save_picture(arguments.output, {title: volume[0, SIZE[0] // 2] for title, volume in panels.items()}, 4)


if __name__ == "__main__":
    main()
