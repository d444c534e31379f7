"""This family's rows of the table of calls."""

import numpy as np

import tf_warp_ops as ops
from tests.rows import BATCH, Call, Input

CAMERA = np.array([[1, 0, 0, 1], [0, 1, 0, -1], [0, 0, 1, 2]])
MATRIX = Input((BATCH, 3, 4), CAMERA, 0.02, free=())


def _both_results(depth, matrix):
    coords, new_depth = ops.reproject(depth, matrix, return_depth=True)
    return coords[..., 0] + coords[..., 1] * new_depth


CALLS = {
    "reproject": Call(ops.reproject, [Input((BATCH, 3, 4, 2), 3, 0.3), MATRIX]),
    "reproject_with_depth": Call(_both_results, [Input((BATCH, 3, 4), 3, 0.3, free=(1, 2)), MATRIX]),
}


def _reproject(a):
    batch, *size = a.size(a.pick(3, 4))
    return [a.tensor(batch, *size), a.tensor(a.pick(batch, 1), a.pick(3, 4), 4)], {}


FUZZED = {"reproject": _reproject}
