"""This family's rows of the table of calls."""

import tf_warp_ops as ops
from tests.rows import BATCH, IMAGE, Call, Input

COLUMNS = Input((BATCH, 2, 3, 1), mean=3, scale=3, coordinates=True)


def _two_lookups(left, right, x):
    """In a graph, they share one scatter."""
    pyramid = ops.stereo_pyramid(left, right, 2)
    return ops.stereo_lookup(pyramid, x, 1) + ops.stereo_lookup(pyramid, x, 1) * 0.5


CALLS = {
    "stereo_iterations": Call(_two_lookups, [(BATCH, 2, 3, 4), (BATCH, 2, 7, 4), COLUMNS]),
    "stereo_pyramid": Call(lambda left, right: ops.stereo_pyramid(left, right, 2)[1], [IMAGE, IMAGE]),
    "stereo_lookup": Call(
        lambda fine, coarse, x: ops.stereo_lookup([fine, coarse], x, 1),
        [(BATCH, 2, 3, 7), (BATCH, 2, 3, 3), COLUMNS],
    ),
}

# Ten times the pixels of a training crop at a quarter of its size, with short rows.
LARGE = {
    "stereo_lookup": Call(
        lambda level, x: ops.stereo_lookup([level], x), [(1, 400, 360, 45), Input((1, 400, 360, 1), 20, 10)]
    ),
}
