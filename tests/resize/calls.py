"""This family's rows of the table of calls."""

from functools import partial

import tf_warp_ops as ops
from tests.rows import FIRST, FLOW, IMAGE, NCHW_IMAGE, Call, LayerCase, each

ALIGNMENTS = each(align=["corners", "asymmetric"], antialias=[False])
FILTERS = ["linear", "cubic", "catmull_rom", "lanczos3", "lanczos5", "gaussian", "mitchell", "area", "bspline"]

CALLS = {
    "resize": Call(partial(ops.resize, size=(15, 4), antialias=True), [IMAGE], [{"antialias": False}, *ALIGNMENTS]),
    "resize_cubic": Call(
        partial(ops.resize, scale_factor=(1.5, 2 / 3), interpolation="cubic"),
        [IMAGE],
        each(interpolation=["lanczos3", "gaussian", "area", "bspline"], antialias=[True]),
    ),
    "resize_nearest": Call(
        partial(ops.resize, size=(7, 3), interpolation="nearest", **FIRST), [NCHW_IMAGE], ALIGNMENTS
    ),
    "resize_bilinear": Call(
        partial(ops.resize_bilinear, size=(3, 8)), [IMAGE], [{"align_corners": True}], differentiable=False
    ),
    "resize_flow": Call(partial(ops.resize_flow, size=(9, 8), align="corners"), [FLOW.shape]),
}

LAYERS = {"Resize": LayerCase(ops.resize, {"size": (7, 3), "align": "corners"}, [IMAGE])}


def _resize(a):
    image, _, rank = a.image_and_flow()
    options = {"size": a.sizes(rank)} if a.integer(0, 0, 1) == 0 else {"scale_factor": a.word(0.5, 1.7, [2] * rank)}
    options |= {"interpolation": a.word(*FILTERS), "align": a.word("half_pixel", "half_pixel", "corners")}
    return [image], options | {"antialias": a.integer(0, 0, 1)}


def _resize_flow(a):
    image, _, rank = a.image_and_flow()
    return [a.tensor(*image.shape[:-1], rank)], {"size": a.sizes(rank)}


FUZZED = {"resize": _resize, "resize_flow": _resize_flow}

LARGE = {
    "resize_tall": Call(partial(ops.resize, size=(20000, 4)), [(1, 4, 20000, 3)]),
    "resize_wide": Call(partial(ops.resize, size=(4, 20000), antialias=True), [(1, 20000, 4, 3)]),
    "resize_nearest": Call(partial(ops.resize, size=(20000, 4), interpolation="nearest"), [(1, 4, 20000, 3)]),
}
