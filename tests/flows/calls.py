"""This family's rows of the table of calls."""

from dataclasses import replace
from functools import partial

import numpy as np

import tf_warp_ops as ops
from tests.rows import BATCH, FIRST, FLOW, POINTS, Call, Input
from tests.support import BOUNDARIES

MATRIX = Input((BATCH, 3, 3), np.eye(3), [[0.1], [0.1], [0.01]], free=())
AFFINE = Input((BATCH, 2, 3), np.eye(2, 3), 0.1, free=())

# Coordinates that are also values cannot be far or non-finite, so these are plain inputs.
CALLS = {
    "compose_flows": Call(ops.compose_flows, [FLOW.shape, FLOW.shape]),
    "integrate_flow": Call(
        partial(ops.integrate_flow, steps=2, indexing="ij", **FIRST), [Input((BATCH, 2, 5, 6), free=(2, 3))]
    ),
    "jacobian_determinant": Call(ops.jacobian_determinant, [Input((BATCH, 3, 4, 5, 3), scale=0.5)]),
    "transform_points": Call(ops.transform_points, [POINTS, replace(AFFINE, coordinates=True)], native=False),
    "transform_flow": Call(
        lambda flow, matrix, second: ops.transform_flow(flow, matrix, (4, 7), second=second),
        [FLOW.shape, MATRIX, AFFINE],
    ),
    "invert_flow": Call(partial(ops.invert_flow, iterations=6), [Input((BATCH, 3, 4, 2), 0.4, 0.05)]),
}


def _flows(a, count):
    image, _, rank = a.image_and_flow()
    return [a.tensor(*image.shape[:-1], rank) for _ in range(count)]


def _with_matrix(a):
    (x,) = _flows(a, 1)
    rank = max(x.ndim - 2, 1)
    return [x, a.tensor(a.pick(1, *x.shape[:1]), rank + a.pick(0, 1), rank + 1)]


FUZZED = {
    "transform_points": lambda a: (_with_matrix(a), {"indexing": a.word("xy", "ij")}),
    "transform_flow": lambda a: (_with_matrix(a), {"boundary": a.word(*BOUNDARIES)}),
    "compose_flows": lambda a: (_flows(a, 2), {"boundary": a.word(*BOUNDARIES)}),
    "integrate_flow": lambda a: (_flows(a, 1), {"steps": a.integer(0, 1, 2)}),
    "jacobian_determinant": lambda a: (_flows(a, 1), {"indexing": a.word("xy", "ij")}),
}
