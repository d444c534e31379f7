"""Finds the disparity of a stereo pair: a cost volume first, then coarse-to-fine gradient descent on the census.

It writes a picture, and the disparity beside it as a .pfm file.
The default pair is the motorcycle of the Middlebury 2014 stereo benchmark (Scharstein et al., "High-resolution
stereo datasets with subpixel-accurate ground truth", GCPR 2014), as scikit-image ships it.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from skimage import data
from tqdm import tqdm

import tf_warp_ops as ops
from examples import common

SCALES = (4, 2, 1)
PATCH = 5
WINDOWS = (5, 11)
BAND_BYTES = 2**25
SMOOTHNESS = 5.0


def describe(image: tf.Tensor) -> tf.Tensor:
    """Each pixel's patch with zero mean and unit length, so that dot products ignore exposure."""
    grey = ops.pad(tf.image.rgb_to_grayscale(image), [[0, 0], [PATCH // 2] * 2, [PATCH // 2] * 2, [0, 0]], "edge")
    patches = tf.image.extract_patches(grey, [1, PATCH, PATCH, 1], [1] * 4, [1] * 4, "VALID")
    return tf.math.l2_normalize(patches - tf.reduce_mean(patches, -1, keepdims=True), -1, epsilon=1e-4)


def _match_band(left: tf.Tensor, right: tf.Tensor, reach: int) -> tf.Tensor:
    """The best whole disparity: left[x] matches right[x - d], and channel 0 of the volume is d = reach."""
    volume = ops.correlation(describe(left), describe(right), ((0, 0), (-reach, 0)), normalize="sum")
    volume = sum(tf.nn.avg_pool2d(volume, size, 1, "SAME") for size in WINDOWS)
    return tf.cast(reach - tf.argmax(volume, -1), tf.float32)[..., tf.newaxis]


def match(left: tf.Tensor, right: tf.Tensor, reach: int) -> tf.Tensor:
    """A large pair's cost volume takes gigabytes, so it is made in bands of rows, each with the rows that it reads."""
    height, width = left.shape[1:3]
    margin = PATCH // 2 + max(WINDOWS) // 2
    rows = max(BAND_BYTES // (4 * width * (reach + 1)) - 2 * margin, 2 * margin)
    bands = []
    for top in range(0, height, rows):
        above = min(top, margin)
        band = slice(top - above, top + rows + margin)
        bands.append(_match_band(left[:, band], right[:, band], reach)[:, above : above + rows])
    return tf.concat(bands, 1)


def to_left_view(right: tf.Tensor, disparity: tf.Tensor, boundary: str = "edge") -> tf.Tensor:
    return ops.warp(right, tf.concat([-disparity, tf.zeros_like(disparity)], -1), boundary=boundary)


def refine(left: tf.Tensor, right: tf.Tensor, start: tf.Tensor, scale: int, steps: int, bar: Any) -> tf.Tensor:
    """Descends on a correction at 1 / `scale` of the resolution, for a better match and a smoother disparity."""
    size = start.shape[1:3]
    correction = tf.Variable(tf.zeros([1, *(-(-n // scale) for n in size), 1]))
    optimizer = tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(0.15, steps))
    stiffness = [
        tf.exp(-12 * tf.reduce_mean(tf.abs(edge), -1, keepdims=True)) for edge in tf.image.image_gradients(left)
    ]

    @tf.function(autograph=False)
    def step() -> None:
        with tf.GradientTape() as tape:
            disparity = start + ops.resize(correction, size)
            slopes = zip(stiffness, tf.image.image_gradients(disparity), strict=True)
            roughness = sum(tf.reduce_sum(weight * tf.sqrt(slope**2 + 1e-4)) for weight, slope in slopes)
            distance = ops.census_distance(left, to_left_view(right, disparity), 1.0, size=PATCH)
            loss = tf.reduce_sum((distance + 0.01) ** 0.4) + SMOOTHNESS * roughness
        optimizer.apply_gradients([(tape.gradient(loss, correction), correction)])

    for _ in range(steps):
        step()
        bar.update()
    return start + ops.resize(correction, size)


def _report(left: tf.Tensor, right: tf.Tensor, truth: Any, disparities: dict[str, tf.Tensor]) -> None:
    known = np.isfinite(truth)
    warped = to_left_view(right, tf.constant(np.where(known, truth, 0), tf.float32)[None, ..., None])
    visible = known & (np.arange(truth.shape[1]) >= truth)  # The others fall off the right image.
    before, after = 255 * np.abs(left - right)[0][known].mean(), 255 * np.abs(left - warped)[0][visible].mean()
    print(f"Warping by the true disparity takes the mean absolute error from {before:.1f} to {after:.1f} of 255")
    for stage, disparity in disparities.items():
        error = np.abs(disparity[0, ..., 0] - truth)[known]
        print(f"{stage}: median error {np.median(error):.2f} px, {np.mean(error < 2):.0%} of pixels within 2 px")


def main() -> None:
    parser = common.parser("stereo", __doc__, steps=60)
    parser.add_argument("images", nargs="*", type=Path, metavar="IMAGE", help="a rectified pair: left, then right")
    parser.add_argument("--max-disparity", type=common.positive, help="in pixels (default: a tenth of the width)")
    arguments = parser.parse_args()
    if len(arguments.images) not in (0, 2):
        parser.error("give two images, left then right, or none")
    *pair, truth = (*common.read_pair(parser, arguments.images), None) if arguments.images else data.stereo_motorcycle()
    left, right = (tf.cast(image, tf.float32)[tf.newaxis] / 255 for image in pair)
    reach = arguments.max_disparity or max(left.shape[2] // 10, 1)
    print(common.describe_device())

    disparity = matched = match(left, right, reach)
    with tqdm(total=len(SCALES) * arguments.steps, desc="Refining") as bar:
        for scale in SCALES:
            disparity = refine(left, right, disparity, scale, arguments.steps, bar)

    maps = {"Cost volume": matched[0], "Refined by the census": disparity[0]}
    if truth is not None:
        _report(left, right, truth, {"Cost volume": matched, "Refined": disparity})
    last = (
        {"Right, warped": to_left_view(right, disparity)[0]}
        if truth is None
        else {"Ground truth": np.nan_to_num(truth, posinf=0)}
    )
    common.save_picture(
        arguments.output, {"Left": left[0]} | maps | last, 2, dict.fromkeys([*maps, "Ground truth"], reach)
    )
    ops.io.write_disparity(arguments.output.with_suffix(".pfm"), disparity[0])
    print(f"Wrote {arguments.output.with_suffix('.pfm')}")


if __name__ == "__main__":
    main()
