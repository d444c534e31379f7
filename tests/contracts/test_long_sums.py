"""A sum of very many equal terms keeps float32 accuracy, in results and in gradients.

Equal terms are the hard case, as they all round the same way: added one by one in float32, a million are off by a
percent. Each case is compared with its own float64 run, which each family's tests hold to NumPy.
"""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS
from tests.deform.calls import fused_convolution
from tests.rows import FIRST
from tests.support import assert_close, value_and_gradients, wide
from tf_warp_ops import addons as tfa

SIDE = 1024
MANY = SIDE * SIDE
# Terms that each take tens of numbers are fewer. A plain float32 sum of these is still off by 1e-3.
FEWER = MANY // 8
# Of the largest number in a tensor. The kernels add up to 2,048 terms in float32.
TOLERANCE = 3e-5

# Pixels that differ, so that coordinates have a gradient. All channels are equal.
RAMP = np.array([[0.1, 0.3], [0.7, 1.3]]).reshape(1, 2, 2, 1)
PLACE = (0.25, 0.5)
CORNER = (-5000, -5000)
SHRINKING = [[1e-4, 0, 0.25], [0, 1e-4, 0.5]]


def full(shape, value=0.7):
    """A function that makes the input, so that collecting the tests takes no memory."""
    return lambda: np.broadcast_to(value, shape)


def ramp(channels):
    return full((1, 2, 2, channels), RAMP)


def converging(side=SIDE):
    """A flow that takes every pixel to `PLACE`."""
    return lambda: (np.array(PLACE) - np.stack(np.meshgrid(np.arange(side), np.arange(side)), -1))[None]


def scattered_and_crowded():
    """Every other point is at `PLACE`, and the rest are all over the image."""
    points = np.random.default_rng(0).integers(0, 4 * SIDE, (1, MANY, 2)) / 4
    points[:, ::2] = PLACE
    return points


def frame(channels=1, side=SIDE):
    return full((1, side, side, channels))


def crowd(*shape):
    return full((1, *shape, 2), PLACE)


# For each row of the table of calls, its cases by name: a function and then its inputs.
CASES = {
    "sample": {
        "one_pixel": (ops.sample, ramp(3), crowd(MANY)),
        "channels": (ops.sample, ramp(MANY), crowd(1)),
        "planes": (partial(ops.sample, **FIRST), full((1, FEWER, 2, 2), RAMP[..., 0]), crowd(1)),
    },
    "sample_fill": {
        "outside": (lambda x, c, f: ops.sample(x, c, fill_value=f), ramp(1), full((1, MANY, 2), -9), full(())),
        "border": (lambda x, c, f: ops.sample(x, c, fill_value=f), ramp(MANY), full((1, 1, 2), -0.25), full(())),
    },
    "warp_bspline_fills": {
        "outside": (
            lambda x, flow, f: ops.warp(x, flow, fill_value=f, interpolation="bspline"),
            *(frame(2, 360), full((1, 360, 360, 2), CORNER), full((2,))),
        )
    },
    "sample_nearest": {"one_pixel": (partial(ops.sample, interpolation="nearest"), ramp(1), crowd(MANY))},
    "warp": {
        "corner": (partial(ops.warp, boundary="edge"), frame(), full((1, SIDE, SIDE, 2), CORNER)),
        "edge": (partial(ops.warp, boundary="edge"), full((1, 8, FEWER, 1)), full((1, 8, FEWER, 2), (-1e6, 0))),
    },
    "warp_shared": {"batch": (ops.warp, full((FEWER, 2, 2, 1), RAMP), crowd(2, 2))},
    "warp_volume": {
        "corner": (partial(ops.warp, boundary="edge"), full((1, 64, 64, 64, 1)), full((1, 64, 64, 64, 3), -99))
    },
    "transform": {"zoom": (partial(ops.transform, size=(SIDE, SIDE)), ramp(1), full((1, 2, 3), SHRINKING))},
    "splat": {
        "among_others": (partial(ops.splat, size=(SIDE, SIDE)), full((1, MANY, 1)), scattered_and_crowded),
        "two_pixels": (
            partial(ops.splat, size=(4, 4)),
            full((1, MANY, 1)),
            lambda: np.resize([0.0, 0, 3, 3], (1, MANY, 2)),
        ),
        "wide": (partial(ops.splat, size=(128, 128)), full((1, FEWER, 16)), crowd(FEWER)),
        "cubic": (partial(ops.splat, size=(4, 4), interpolation="cubic"), full((1, FEWER, 1)), crowd(FEWER)),
        "signal": (partial(ops.splat, size=(4,)), full((1, MANY, 1)), full((1, MANY, 1), 0.25)),
    },
    "grid_sample": {
        "zoom": (
            lambda x, t: ops.grid_sample(x, ops.affine_grid(t, (SIDE, SIDE))),
            ramp(1),
            full((1, 2, 3), [0, 0, 0.25]),
        )
    },
    "forward_warp": {"one_pixel": (partial(ops.forward_warp, mode="sum"), frame(), converging())},
    "softmax_warp": {
        "one_pixel": (
            lambda x, flow: ops.forward_warp(x, flow, mode="softmax", weights=0.3 * x),
            *(lambda: np.resize([0.1, 0.7], (1, 512, 512, 1)), converging(512)),
        )
    },
    "compose_flows": {"one_pixel": (ops.compose_flows, converging(512), full((1, 512, 512, 2)))},
    "correlation": {
        "channels": (partial(ops.correlation, displacement=1), ramp(FEWER), ramp(FEWER)),
        "window": (partial(ops.correlation, displacement=((0, 0), (-1100, 1100))), *[full((1, 1, 2200, 1))] * 2),
    },
    "correlation_cost": {
        "channels": (lambda a, b: ops.correlation_cost(a, b, 1, 0, 1, 1, 0), ramp(MANY), ramp(MANY)),
        "patch": (lambda a, b: ops.correlation_cost(a, b, 101, 0, 1, 1, 0), frame(1, 101), frame(1, 101)),
    },
    "correlation_3d": {"channels": (partial(ops.correlation, displacement=0), *[full((1, 1, 1, 1, MANY))] * 2)},
    "correlation_lookup": {
        "one_place": (
            partial(ops.correlation_lookup, radius=0, levels=2),
            frame(4, 512),
            full((1, 4, 4, 4), np.tile(RAMP, (1, 2, 2, 1))),
            crowd(512, 512),
        ),
        "window": (
            partial(ops.correlation_lookup, radius=180, levels=1),
            *(
                frame(1, 1),
                lambda: np.linspace(0.7, 0.8, 362).reshape(1, -1, 1, 1).repeat(362, 2) ** 8,
                full((1, 1, 1, 2), 180.25),
            ),
        ),
    },
    "lookup_one_level": {
        "channels": (partial(ops.correlation_lookup, radius=0, levels=1), frame(MANY, 1), ramp(MANY), crowd(1, 1))
    },
    "correlation_pyramid": {
        "channels": (lambda a, b: ops.correlation_pyramid(a, b, 1)[0], ramp(MANY), ramp(MANY)),
        "pixels": (lambda a, b: ops.correlation_pyramid(a, b, 1)[0], frame(2, 1), frame(2)),
    },
    "deform_conv2d_fused": {
        "one_pixel": (fused_convolution, frame(4, 512), lambda: converging(512)()[..., ::-1], full((1, 1, 4, 4))),
        "channels": (fused_convolution, ramp(FEWER), crowd(2, 2), full((1, 1, FEWER, 4))),
    },
    "stereo_pyramid": {
        "channels": (lambda a, b: ops.stereo_pyramid(a, b, 1)[0], ramp(MANY), ramp(MANY)),
        "columns": (lambda a, b: ops.stereo_pyramid(a, b, 1)[0], full((1, 1, 2, 2)), full((1, 1, MANY, 2))),
    },
    "stereo_lookup": {
        "shared": (
            lambda level, x: ops.stereo_lookup([level], x, 0),
            full((FEWER, 1, 1, 2), (0.1, 0.7)),
            full((1, 1, 1, 1), 0.25),
        )
    },
    "weighted_sample": {
        "samples": (ops.weighted_sample, ramp(2), crowd(1, 1, MANY), full((1, 1, 1, MANY))),
        "one_pixel": (ops.weighted_sample, ramp(1), crowd(MANY, 1, 1), full((1, MANY, 1, 1))),
        "wide": (ops.weighted_sample, ramp(16), crowd(FEWER, 1, 2), full((1, FEWER, 1, 2))),
        "channels": (ops.weighted_sample, ramp(MANY), crowd(1, 1, 1), full((1, 1, 1, 1))),
    },
    "correlation_at": {
        "channels": (ops.correlation_at, full((1, 1, MANY)), ramp(MANY), crowd(1, 1)),
        "groups": (partial(ops.correlation_at, groups=FEWER), full((1, 1, FEWER)), ramp(FEWER), crowd(1, 1)),
        "samples": (ops.correlation_at, full((1, 1, 1)), ramp(1), crowd(1, MANY)),
    },
    "deformable_attention": {
        "one_pixel": (
            partial(ops.deformable_attention, level_sizes=[(2, 2)]),
            *(
                full((1, 4, 1, 1), RAMP.reshape(1, 4, 1, 1)),
                full((1, FEWER, 1, 1, 4, 2), 0.375),
                full((1, FEWER, 1, 1, 4)),
            ),
        )
    },
    "deform_conv2d": {
        "one_pixel": (ops.deform_conv2d, frame(), lambda: converging()()[..., ::-1], full((1, 1, 1, 1))),
        "channels": (ops.deform_conv2d, ramp(MANY), crowd(2, 2), full((1, 1, MANY, 1))),
    },
    "roi_align": {
        "boxes": (partial(ops.roi_align, size=1), ramp(1), full((1, FEWER, 4), (0.5, 0.5, 1.5, 1.5))),
        "samples": (partial(ops.roi_align, size=1, sampling_ratio=360), ramp(1), full((1, 1, 4), (0.5, 0.5, 1.5, 1.5))),
    },
    "roi_align_adaptive": {
        "one_bin": (
            lambda x: ops.roi_align(x, [[[0.0, 0, SIDE, SIDE]]], 1, sampling_ratio=0),
            frame(),
        )
    },
    "reproject": {"matrix": (ops.reproject, frame(), full((1, 3, 4), [[0, 0, 0, 0.3], [0, 0, 0, 0.7], [0, 0, 1, 1]]))},
    "transform_points": {"matrix": (ops.transform_points, crowd(MANY), full((1, 2, 3), np.eye(2, 3)))},
    "blur": {
        "box": (partial(ops.blur, size=(1, 2047), boundary="edge"), full((1, 1, 2048, 1))),
        "gaussian": (partial(ops.blur, sigma=(0, 1e4), boundary="wrap"), full((1, 1, 2048, 1))),
    },
    "convex_upsample": {
        "factor": (ops.convex_upsample, frame(1, 1), full((1, 1, 1, 9 * 360**2))),
        "channels": (ops.convex_upsample, ramp(FEWER), full((1, 2, 2, 9))),
    },
    "pad": {
        "corner": (partial(ops.pad, paddings=[[0, 0], [SIDE, 0], [SIDE, 0], [0, 0]], mode="edge"), ramp(1)),
        "periods": (partial(ops.pad, paddings=[[0, 0], [0, 0], [0, MANY], [0, 0]], mode="wrap"), ramp(1)),
    },
    "pad_constant": {
        "fill": (lambda x, c: ops.pad(x, [[0, 0], [SIDE, 0], [SIDE, 0], [0, 0]], constant_value=c), ramp(1), full(()))
    },
    "resize": {
        "shrink": (partial(ops.resize, size=(1, 1), antialias=True), full((1, 1, MANY, 1))),
        "enlarge": (partial(ops.resize, size=(SIDE, SIDE)), ramp(1)),
    },
    "resize_cubic": {"enlarge": (partial(ops.resize, size=(2, FEWER), interpolation="cubic"), ramp(1))},
    "resize_nearest": {"enlarge": (partial(ops.resize, size=(2, MANY), interpolation="nearest"), ramp(1))},
    "tfa_transform": {
        "corner": (
            lambda x: tfa.image.transform(x, [0, 0, -9, 0, 0, -9, 0, 0], "bilinear", "nearest", (SIDE, SIDE)),
            ramp(1),
        )
    },
    "tfa_mean_filter2d": {"window": (partial(tfa.image.mean_filter2d, filter_shape=(1, 4096)), full((1, 1, 4096, 1)))},
}

# The rows that need no case, by the reason.
EXCUSED = {
    "Each result and each gradient has a few terms, whatever the sizes.": [
        "flow_to_coords",
        "inside_mask",
        "flow_to_color",
        "jacobian_determinant",
        "tfa_4d",
        "tfa_matrices",
        "tfa_compose_transforms",
    ],
    "Its filter decays, so that only a few dozen terms count.": ["spline_coefficients"],
    "A median selects, and adds nothing.": ["tfa_median_filter2d"],
    "It sums over control points, and solving for their weights takes cubic time, so they are few.": [
        "tfa_interpolate_spline",
        "tfa_sparse_image_warp",
    ],
    "Its sums are those of another row, which it wraps.": [
        "lookup_stored",
        "lookup_iterations",
        "stereo_iterations",
        "resampler",
        "bilinear_sampler",
        "integrate_flow",
        "resize_bilinear",
        "resize_flow",
        "tfa_dense_image_warp",
        "tfa_interpolate_bilinear",
        "tfa_rotate",
        "tfa_translate",
        "tfa_translate_xy",
        "tfa_shear",
        "tfa_gaussian_filter2d",
        "reproject_with_depth",
        "transform_flow",
        "invert_flow",
        "blur_by_tensor",
        "ssim",
        "local_ncc",
    ],
    "Its patch is small, and is summed a row or a piece at a time.": ["census_distance"],
}


def run(row, case, dtype):
    function, *makers = CASES[row][case]
    inputs = [tf.constant(np.asarray(make(), np.float32).astype(dtype)) for make in makers]
    upstream = tf.fill(tf.shape(function(*inputs)), dtype(np.float32(0.1)))
    return value_and_gradients(function, inputs, upstream)


def test_each_row_has_a_case_or_a_reason():
    assert sorted([*CASES, *(row for rows in EXCUSED.values() for row in rows)]) == sorted(CALLS)


@pytest.fixture(scope="module", params=[(row, case) for row in CASES for case in CASES[row]], ids="-".join)
def case(request):
    """A case's names, and its float64 results, which serve both backends."""
    return request.param, run(*request.param, np.float64)


def test_a_long_sum_keeps_its_accuracy(case, backend):
    names, expected = case
    for i, (actual, wanted) in enumerate(zip(run(*names, np.float32), expected, strict=True)):
        if wanted is not None:
            error = np.abs(wide(actual) - wide(wanted)).max() / max(np.abs(wide(wanted)).max(), 0.1)
            assert error <= TOLERANCE, "the result" if i == 0 else f"the gradient of input {i - 1}"


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float32])
@pytest.mark.parametrize("jit", [False, True])
def test_long_sums_have_their_known_values(dtype, jit):
    """One whose length the coordinates decide, and one that the shapes do."""
    term = tf.constant(0.7, dtype)
    splat = tf.function(lambda x, points: ops.splat(x, points, (1, 1)), jit_compile=jit)
    assert_close(
        splat(tf.fill((1, 4 * MANY, 1), term), tf.zeros((1, 4 * MANY, 2))), np.full([1] * 4, 4 * MANY * wide(term))
    )
    correlate = tf.function(lambda x: ops.correlation(x, x, 0, normalize="sum"), jit_compile=jit)
    assert_close(correlate(tf.fill((1, 1, 1, 4 * MANY), term)), np.full([1] * 4, 4 * MANY * wide(term) ** 2))
