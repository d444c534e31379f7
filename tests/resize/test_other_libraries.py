"""Runs the table of resizing in docs/migrating.md. PyTorch's results are recorded, as it is a large download."""

import re

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from scipy import ndimage

import tf_warp_ops as ops
from tests.support import DATA, ROOT, assert_close

RECORDED = dict(np.load(DATA / "interpolate.npz"))
IMAGE = RECORDED["image"]
# At neither size does a position lie midway between two pixels.
SIZES = [(7, 9), (29, 37)]


def _arguments(text):
    return eval(f"(lambda *a, **k: (a, k))({text})")


def _tensorflow(cell, size):
    methods, keywords = _arguments(cell)
    with tf.device("CPU"):
        return tf.image.resize(IMAGE[..., None], size, *methods, **keywords)[..., 0]


LIBRARIES = {
    "TensorFlow": _tensorflow,
    "PyTorch": lambda cell, size: RECORDED[f"{size} {cell}"],
    "Pillow": lambda cell, size: np.asarray(Image.fromarray(IMAGE).resize(size[::-1], Image.Resampling[cell])),
    "OpenCV": lambda cell, size: cv2.resize(IMAGE, size[::-1], interpolation=getattr(cv2, cell)),
    "SciPy": lambda cell, size: ndimage.zoom(
        IMAGE, np.divide(size, IMAGE.shape), mode="nearest", **_arguments(cell)[1]
    ),
}


def _cells():
    section = (ROOT / "docs/migrating.md").read_text().split("## Resizing")[1].split("\n## ")[0]
    rows = [
        [cell.strip(" `") for cell in row.split("|")] for row in re.findall(r'^\| (`".*) \|$', section, re.MULTILINE)
    ]
    assert rows
    return [(ours, *pair) for ours, *cells in rows for pair in zip(LIBRARIES, cells, strict=True) if pair[1] != "-"]


@pytest.mark.parametrize(("ours", "library", "cell"), _cells())
def test_a_cell_of_the_table(ours, library, cell):
    (interpolation,), keywords = _arguments(ours)
    rounds_positions = (library, cell) == ("TensorFlow", '"bicubic"')
    for size in SIZES:
        resized = ops.resize(IMAGE[..., None], size, interpolation=interpolation, **keywords)[..., 0]
        assert_close(resized, LIBRARIES[library](cell, size), 1e-3 * np.ptp(IMAGE) if rounds_positions else None)


def test_eight_bit_results_are_within_a_level_of_pillow_and_opencv():
    image = np.uint8(64 + 128 * IMAGE)  # No filter overshoots the range from here.
    for size in SIZES:
        smooth = ops.resize(image[..., None], size, interpolation="cubic", antialias=True, dtype=tf.uint8)[..., 0]
        sharp = ops.resize(image[..., None], size, interpolation="cubic", dtype=tf.uint8)[..., 0]
        np.testing.assert_allclose(np.int32(smooth), Image.fromarray(image).resize(size[::-1], Image.BICUBIC), atol=1)
        np.testing.assert_allclose(
            np.int32(sharp), cv2.resize(image, size[::-1], interpolation=cv2.INTER_CUBIC), atol=1
        )
