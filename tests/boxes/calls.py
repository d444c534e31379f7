"""The boxes family's rows in the table of calls."""

from functools import partial

import numpy as np

import tf_warp_ops as ops
from tests.rows import BATCH, IMAGE, Call, Input

CALLS = {
    "roi_align": Call(
        partial(ops.roi_align, size=(2, 3)), [IMAGE, Input((BATCH, 3, 4), np.array([1, 1, 5, 4]), coordinates=True)]
    ),
    "roi_align_adaptive": Call(
        partial(ops.roi_align, size=2, sampling_ratio=0),
        [IMAGE, Input((BATCH, 3, 4), np.array([1, 1, 5, 4]), coordinates=True)],
    ),
}


def _boxes(a):
    batch, height, width, channels, count = a.size(5)
    options = {"size": a.sizes(2), "sampling_ratio": a.integer(2, 1, 0), "aligned": a.word(True, False)}
    return [a.tensor(batch, height, width, channels), a.coords(batch, count, 4)], options


FUZZED = {"roi_align": _boxes}

# One box is as large as the image, and the others must not pay for it.
LARGE = {
    "roi_align": Call(
        partial(ops.roi_align, size=7, sampling_ratio=0),
        [(1, 200, 304, 64), Input((1, 513, 4), np.array([[9, 9, 20, 20]] * 512 + [[0, 0, 304, 200]]))],
    )
}
