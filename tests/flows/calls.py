"""This family's rows of the table of calls."""

from functools import partial

import tf_warp_ops as ops
from tests.rows import BATCH, FIRST, FLOW, Call, Input
from tests.support import BOUNDARIES

# Coordinates that are also values cannot be far or non-finite, so these are plain inputs.
CALLS = {
    "compose_flows": Call(ops.compose_flows, [FLOW.shape, FLOW.shape]),
    "integrate_flow": Call(
        partial(ops.integrate_flow, steps=2, indexing="ij", **FIRST), [Input((BATCH, 2, 5, 6), free=(2, 3))]
    ),
    "jacobian_determinant": Call(ops.jacobian_determinant, [Input((BATCH, 3, 4, 5, 3), scale=0.5)]),
}


def _flows(a, count):
    image, _, rank = a.image_and_flow()
    return [a.tensor(*image.shape[:-1], rank) for _ in range(count)]


FUZZED = {
    "compose_flows": lambda a: (_flows(a, 2), {"boundary": a.word(*BOUNDARIES)}),
    "integrate_flow": lambda a: (_flows(a, 1), {"steps": a.integer(0, 1, 2)}),
    "jacobian_determinant": lambda a: (_flows(a, 1), {"indexing": a.word("xy", "ij")}),
}
