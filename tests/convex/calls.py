"""This family's rows of the table of calls."""

import tf_warp_ops as ops
from tests.rows import BATCH, Call, each
from tests.support import BOUNDARIES

CALLS = {"convex_upsample": Call(ops.convex_upsample, [(BATCH, 2, 3, 2), (BATCH, 2, 3, 36)], each(boundary=BOUNDARIES))}


def _convex_upsample(a):
    values, _, _ = a.image_and_flow(2)
    mask = a.tensor(*values.shape[:3], a.pick(9, 36, 81, 10, 0))
    return [values, mask], {"boundary": a.word(*BOUNDARIES)}


FUZZED = {"convex_upsample": _convex_upsample}
