"""Recovers depth and the camera's motion from two photographs, by gradient descent on Monodepth2's loss.

The unknowns are what its two networks would predict: an inverse depth for each pixel, and six numbers for the pose.
They are found coarse to fine. Only the intrinsics are given, so depth is known up to scale. The pair is the motorcycle
of the Middlebury 2014 stereo benchmark (Scharstein et al., GCPR 2014), as scikit-image ships it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from skimage import data
from tqdm import tqdm

import tf_warp_ops as ops
from examples import common

# The calibration that scikit-image documents, in pixels. The second principal point lies further right.
FOCAL, CENTRE, CENTRE_SHIFT = 994.978, (311.193, 254.877), 31.086
SCALES = (32, 16, 8, 4, 2)
SMOOTHNESS = 0.1
# One unit of the pose moves a pixel about as far as one unit of the logarithm of inverse depth does.
POSE_UNITS = (0.02, 0.02, 0.02, 0.05, 0.05, 0.05)


def intrinsics(full: tf.TensorShape, size: tuple[int, int], shift: float) -> Any:
    """The 4 x 4 projection of a camera whose picture was resized from `full` to `size`."""
    zoom = np.array([size[1] / full[1], size[0] / full[0]])
    matrix = np.diag([*(FOCAL * zoom), 1, 1])
    matrix[:2, 2] = (np.add(CENTRE, (shift, 0)) + 0.5) * zoom - 0.5
    return np.float32(matrix)


def product(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """A GPU's matrix product would round to 10 bits, which is half a pixel here."""
    return tf.reduce_sum(first[:, :, None] * second[None], 1)


def motion(pose: tf.Tensor) -> tf.Tensor:
    """`[R | t]` as a 4 x 4 matrix, from a small rotation vector and a translation."""
    (x, y, z), translation = tf.unstack(pose[:3]), pose[3:, None]
    cross = tf.stack([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    rotation = tf.eye(3) + (cross + product(cross, cross) / 2) / (1 + tf.reduce_sum(pose[:3] ** 2) / 4)
    return tf.concat([tf.concat([rotation, translation], 1), [[0.0, 0, 0, 1]]], 0)


def photometric(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    dissimilarity = (1 - ops.ssim(a, b, 1.0, size=3, sigma=None, boundary="reflect")) / 2
    return tf.reduce_mean(0.85 * dissimilarity + 0.15 * tf.abs(a - b), -1)


def roughness(nearness: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
    """The slopes of inverse depth over its mean, which count less at the image's edges."""
    slopes = tf.image.image_gradients(nearness / tf.reduce_mean(nearness))
    edges = [tf.reduce_mean(tf.abs(edge), -1, keepdims=True) for edge in tf.image.image_gradients(image)]
    return tf.add_n([tf.reduce_mean(tf.abs(x) * tf.exp(-edge)) for x, edge in zip(slopes, edges, strict=True)])


def seen_from_left(right: tf.Tensor, full: tf.TensorShape, nearness: tf.Tensor, pose: tf.Tensor) -> tf.Tensor:
    size = right.shape[1:3]
    to_rays = tf.constant(np.linalg.inv(intrinsics(full, size, 0)))
    matrix = product(tf.constant(intrinsics(full, size, CENTRE_SHIFT)), product(motion(pose), to_rays))
    return ops.sample(right, ops.reproject(1 / nearness[..., 0], matrix), boundary="edge")


def descend(pair: tf.Tensor, scale: int, start: tf.Tensor, pose: tf.Variable, steps: int, bar: Any) -> tf.Tensor:
    """Improves `pose`, and the logarithm of inverse depth `start`, at 1 / `scale` of the resolution."""
    full = pair.shape[1:3]
    size = (full[0] // scale, full[1] // scale)
    left, right = tf.split(ops.resize(pair, size, antialias=True), 2)
    start, unmoved = ops.resize(start, size), photometric(left, right)
    # Corrections on coarser grids let whole regions move together.
    corrections = [tf.Variable(tf.zeros([1, *(-(-n // step) for n in size), 1])) for step in (1, 4, 16)]
    optimizer = tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(scale / 1000, steps))

    def log_nearness() -> tf.Tensor:
        return start + sum(ops.resize(each, size) for each in corrections)

    @tf.function(autograph=False)
    def step() -> None:
        with tf.GradientTape() as tape:
            nearness = tf.exp(log_nearness())
            error = photometric(left, seen_from_left(right, full, nearness, pose * POSE_UNITS))
            # A pixel that matches better unmoved is left out, once the pose is roughly known.
            error = error if scale == SCALES[0] else tf.minimum(error, unmoved)
            loss = tf.reduce_mean(error) + SMOOTHNESS * roughness(nearness, left)
        optimizer.apply_gradients(zip(tape.gradient(loss, [pose, *corrections]), [pose, *corrections], strict=True))

    for _ in range(steps):
        step()
        bar.update()
    return log_nearness()


def main() -> None:
    parser = common.parser("depth", __doc__, steps=200)
    levels = range(1, len(SCALES) + 1)
    parser.add_argument("--levels", type=int, choices=levels, default=len(SCALES), help="from the coarsest on")
    arguments = parser.parse_args()
    print(common.describe_device())
    *images, disparity = data.stereo_motorcycle()
    pair = tf.cast(tf.stack(images), tf.float32) / 255

    log_nearness, pose = tf.zeros([1, 1, 1, 1]), tf.Variable(tf.zeros(6))
    with tqdm(total=arguments.levels * arguments.steps, desc="Descending") as bar:
        for scale in SCALES[: arguments.levels]:
            log_nearness = descend(pair, scale, log_nearness, pose, arguments.steps, bar)

    nearness, found = tf.exp(ops.resize(log_nearness, disparity.shape)), (pose * POSE_UNITS).numpy()
    known, truth = np.isfinite(disparity), disparity + CENTRE_SHIFT
    scaled = [
        x * np.median(truth[known]) / np.median(x[known]) for x in (np.ones_like(truth), nearness[0, ..., 0].numpy())
    ]
    flat, error = (np.mean(np.abs(truth / x - 1)[known]) for x in scaled)
    print(f"Mean relative error of depth, after median scaling: {flat:.1%} for a flat scene, {error:.1%} found")
    turn, heading = np.degrees([np.linalg.norm(found[:3]), np.arccos(-found[3] / np.linalg.norm(found[3:]))])
    print(f"Error of the pose: {turn:.2f} degrees of rotation, {heading:.2f} degrees in the direction of travel")
    maps = {"Inverse depth": scaled[1] - CENTRE_SHIFT, "Ground truth": np.nan_to_num(disparity, posinf=0)}
    pictures = {"Left": pair[0], "Right, reprojected": seen_from_left(pair[1:], pair.shape[1:3], nearness, found)[0]}
    common.save_picture(arguments.output, pictures | maps, 2, dict.fromkeys(maps, disparity[known].max()))


if __name__ == "__main__":
    main()
