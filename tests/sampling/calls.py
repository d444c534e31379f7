"""This family's rows of the table of calls."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_warp_ops as ops
from tests.rows import BATCH, FIRST, FLOW, IMAGE, NCHW_IMAGE, POINTS, Call, Input, LayerCase, each, each_once
from tests.support import BOUNDARIES

INTERPOLATIONS = ["nearest", "linear", "cubic"]


def _readings(turn):
    """Each boundary and interpolation. Three turns give every pair of them."""
    return each_once(interpolation=INTERPOLATIONS[turn:] + INTERPOLATIONS[:turn], boundary=BOUNDARIES)


MATRIX = Input((BATCH, 3, 3), mean=np.eye(3), scale=0.05, coordinates=True, free=())
THETA = Input((BATCH, 2, 3), coordinates=True, free=())
GRID = Input((BATCH, 3, 4, 2), scale=0.7, coordinates=True)
WEIGHTS = Input((BATCH, 5, 6, 1), mean=2, scale=0.4)

CALLS = {
    "sample": Call(partial(ops.sample, boundary="reflect"), [IMAGE, POINTS], _readings(0)),
    "sample_fill": Call(lambda x, c, f: ops.sample(x, c, fill_value=f, interpolation="cubic"), [IMAGE, POINTS, ()]),
    "warp_bspline_fills": Call(
        lambda x, flow, f: ops.warp(x, flow, fill_value=f, interpolation="bspline"), [IMAGE, FLOW, Input((4,), free=())]
    ),
    "spline_coefficients": Call(ops.spline_coefficients, [IMAGE], each(boundary=["wrap"])),
    "sample_nearest": Call(partial(ops.sample, interpolation="nearest"), [IMAGE, POINTS]),
    "warp": Call(ops.warp, [IMAGE, FLOW], _readings(1)),
    "warp_shared": Call(
        partial(ops.warp, boundary="edge", **FIRST), [NCHW_IMAGE, Input((1, 2, 6, 4), coordinates=True, free=(2, 3))]
    ),
    "transform": Call(partial(ops.transform, size=(4, 3)), [IMAGE, MATRIX], _readings(2)),
    "splat": Call(partial(ops.splat, size=(4, 5), boundary="wrap"), [(BATCH, 7, 3), POINTS], _readings(1)),
    "grid_sample": Call(
        lambda x, t, **options: ops.grid_sample(x, ops.affine_grid(t, (3, 4)), **options),
        [IMAGE, THETA],
        each_once(mode=INTERPOLATIONS, padding_mode=["zeros", "border", "reflection"]),
    ),
    "resampler": Call(ops.resampler, [IMAGE, POINTS]),
    "bilinear_sampler": Call(ops.bilinear_sampler, [IMAGE, GRID]),
    "warp_volume": Call(ops.warp, [(BATCH, 3, 4, 3, 2), Input((BATCH, 3, 4, 3, 3), coordinates=True)]),
    "flow_to_coords": Call(ops.flow_to_coords, [FLOW], native=False),
    "inside_mask": Call(partial(ops.inside_mask, size=(4, 5)), [POINTS], native=False, differentiable=False),
    "forward_warp": Call(
        lambda x, f, w, **options: ops.forward_warp(x, f, weights=w, **options),
        [IMAGE, FLOW, WEIGHTS],
        each(mode=["sum"]),
    ),
    "softmax_warp": Call(
        lambda x, f, w: ops.forward_warp(x, f, mode="softmax", weights=w), [IMAGE, FLOW, (BATCH, 5, 6, 1)], native=False
    ),
}

LAYERS = {
    "Sample": LayerCase(
        ops.sample, {"interpolation": "cubic", "fill_value": (2.0, 0.0, -1.0, 0.5), "indexing": "ij"}, [IMAGE, POINTS]
    ),
    "Warp": LayerCase(ops.warp, {"boundary": "wrap"}, [IMAGE, FLOW]),
    "ForwardWarp": LayerCase(
        lambda x, f, w, mode: ops.forward_warp(x, f, weights=w, mode=mode),
        {"mode": "softmax"},
        [IMAGE, FLOW, WEIGHTS],
    ),
    "GridSample": LayerCase(ops.grid_sample, {"padding_mode": "border", **FIRST}, [NCHW_IMAGE, GRID]),
    "Transform": LayerCase(ops.transform, {"size": (3, 4), "boundary": "edge"}, [IMAGE, MATRIX]),
    "SpatialTransformer": LayerCase(
        lambda x, t, size: ops.grid_sample(x, ops.affine_grid(tf.reshape(t, [2, 3, 4]), size)),
        {"size": (2, 3, 4)},
        [(2, 3, 4, 5, 2), (2, 12)],
    ),
}


def _reading(a):
    return {"interpolation": a.word("linear", "nearest", "cubic", "bspline"), "boundary": a.word(*BOUNDARIES)}


def _sample(a):
    return a.image_and_flow()[:2], _reading(a)


def _transform(a):
    image, _, rank = a.image_and_flow()
    matrix = np.round(a.tensor(*image.shape[:1], rank, rank + 1) * 4) / 4
    return [image, matrix], _reading(a) | {"size": a.sizes(rank)}


def _splat(a):
    values, coords, rank = a.image_and_flow()
    return [values, coords], _reading(a) | {"size": a.sizes(rank)}


def _spline_coefficients(a):
    image, _, rank = a.image_and_flow()
    return [image], {"boundary": a.word(*BOUNDARIES[1:]), "spatial_axes": a.integer(rank)}


FUZZED = {
    "sample": _sample,
    "warp": _sample,
    "transform": _transform,
    "splat": _splat,
    "spline_coefficients": _spline_coefficients,
    "forward_warp": lambda a: (a.image_and_flow()[:2], {"mode": a.word("sum", "average")}),
    "grid_sample": lambda a: (
        a.image_and_flow()[:2],
        {"padding_mode": a.word("zeros", "border"), "align_corners": a.integer(0, 1)},
    ),
}

# Ten times the pixels of a 256 x 256 crop.
_FRAME, _FLOW = (1, 810, 810, 3), (1, 810, 810, 2)
LARGE = {
    "warp": Call(partial(ops.warp, boundary="reflect"), [_FRAME, _FLOW]),
    "softmax_warp": Call(lambda x, f: ops.forward_warp(x, f, mode="softmax", weights=x[..., :1]), [_FRAME, _FLOW]),
}
