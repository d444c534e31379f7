"""This family's rows of the table of calls."""

from functools import partial

from hypothesis import strategies as st

import tf_warp_ops as ops
from tests.rows import BATCH, FIRST, IMAGE, NCHW_IMAGE, Call, LayerCase

VOLUME = (BATCH, 3, 2, 4, 4)

CALLS = {
    "correlation": Call(partial(ops.correlation, displacement=((0, 1), (-2, 0)), groups=2, dilation=2), [IMAGE, IMAGE]),
    "correlation_cost": Call(lambda a, b: ops.correlation_cost(a, b, 3, 1, 2, 1, 3, **FIRST), [NCHW_IMAGE, NCHW_IMAGE]),
    "correlation_3d": Call(partial(ops.correlation, displacement=((-1, 0), (0, 0), (-1, 1)), groups=2), [VOLUME] * 2),
}

LAYERS = {
    "Correlation": LayerCase(ops.correlation, {"displacement": ((0, 0), (-3, 0)), "groups": 2}, [IMAGE, IMAGE]),
    "CorrelationCost": LayerCase(
        ops.correlation_cost,
        {"kernel_size": 1, "max_displacement": 2, "stride_1": 2, "stride_2": 2, "pad": 2},
        [IMAGE, IMAGE],
    ),
}


def _correlation(a):
    image = a.image_and_flow(a.draw(st.integers(2, 3)))[0]
    options = {"displacement": a.integer(0, 1), "dilation": a.integer(1, 4), "groups": a.integer(1, 1, 3)}
    return [image, a.tensor(*image.shape)], options


def _correlation_cost(a):
    names = ["kernel_size", "stride_1", "stride_2", "max_displacement", "pad"]
    return [a.image_and_flow(2)[0]] * 2, {name: a.integer(1, 3) for name in names}


FUZZED = {"correlation": _correlation, "correlation_cost": _correlation_cost}

LARGE = {
    # Ten times the pixels of a level of PWC-Net. A product for each displacement would take 680 MB.
    "correlation": Call(partial(ops.correlation, displacement=2), [(1, 176, 404, 96)] * 2),
    "correlation_dilated": Call(partial(ops.correlation, displacement=1, dilation=32768), [(1, 8, 8, 3)] * 2),
    "correlation_cost_padded": Call(lambda a, b: ops.correlation_cost(a, b, 3, 1, 10**8, 1, 10**8), [(1, 8, 8, 3)] * 2),
}
