"""The rows of the table of calls on images of several hundred pixels, with points all over them."""

import dataclasses
from functools import partial

import numpy as np

import tf_warp_ops as ops
from tests.calls import CALLS
from tests.rows import BATCH, Input
from tf_warp_ops import addons as tfa

HEIGHT, WIDTH = 40, 384
IMAGE = Input((BATCH, HEIGHT, WIDTH, 4))
CENTRE = np.array([WIDTH, HEIGHT]) / 2


def _points(*shape):
    return Input((BATCH, *shape, 2), CENTRE, CENTRE / 2)


def _matrices(mean, scale):
    return Input((BATCH, *np.shape(mean)), np.array(mean), np.array(scale))


PROJECTIVE = _matrices([[1, 0, 20], [0, 1, 2], [0, 0, 1]], [[0.05, 0.05, 9], [0.01, 0.05, 2], [1e-4, 1e-4, 0]])
BOXES = Input((BATCH, 50, 4), np.array([150, 8, 250, 30]), np.array([30, 3, 30, 3]))
PIXELS = Input((BATCH, HEIGHT, WIDTH, 2), np.stack(np.meshgrid(range(WIDTH), range(HEIGHT)), -1), 2)

# A row that is not here has its free axes stretched, which suits images and flows. Each entry is the function, or
# None for the row's own, and then the inputs.
OTHERS = {
    **{name: (None, IMAGE, _points(500)) for name in ("sample", "sample_nearest", "resampler")},
    "sample_fill": (None, IMAGE, _points(500), Input(())),
    "tfa_interpolate_bilinear": (partial(tfa.image.interpolate_bilinear, indexing="xy"), IMAGE, _points(500)),
    "inside_mask": (partial(ops.inside_mask, size=(30, 300)), _points(2000)),
    "splat": (partial(ops.splat, size=(HEIGHT, WIDTH)), Input((BATCH, 9000, 3)), _points(9000)),
    "transform": (ops.transform, IMAGE, PROJECTIVE),
    "tfa_transform": (None, IMAGE, _matrices(PROJECTIVE.mean.ravel()[:8], PROJECTIVE.scale.ravel()[:8])),
    "tfa_rotate": (None, IMAGE, Input((BATCH,), scale=0.05)),
    "grid_sample": (
        lambda x, theta: ops.grid_sample(x, ops.affine_grid(theta, (HEIGHT, WIDTH))),
        *(IMAGE, _matrices(np.eye(2, 3), 0.1)),
    ),
    "resize": (partial(ops.resize, size=(30, 500)), IMAGE),
    "warp_volume": (None, Input((BATCH, 3, 9, WIDTH, 2)), Input((BATCH, 3, 9, WIDTH, 3))),
    "jacobian_determinant": (None, Input((BATCH, 3, 9, WIDTH, 3), scale=0.5)),
    "correlation_3d": (None, *[Input((BATCH, 3, 9, WIDTH, 4))] * 2),
    "correlation_lookup": (
        None,
        IMAGE,
        Input((BATCH, 10, WIDTH, 4)),
        dataclasses.replace(PIXELS, mean=PIXELS.mean / [1, 4]),
    ),
    "lookup_one_level": (None, IMAGE, IMAGE, PIXELS),
    "lookup_iterations": (None, IMAGE, IMAGE, *[PIXELS] * 3),
    "correlation_pyramid": (None, Input((BATCH, 4, 24, 4)), IMAGE),
    "lookup_stored": (None, Input((BATCH, 4, 24, 4)), IMAGE, _points(4, 24)),
    "stereo_iterations": (None, *[Input((BATCH, 2, WIDTH, 4))] * 2, Input((BATCH, 2, WIDTH, 1), WIDTH / 2, WIDTH / 4)),
    "deform_conv2d_fused": (
        None,
        Input((BATCH, HEIGHT, WIDTH, 8)),
        Input((BATCH, HEIGHT, WIDTH, 4)),
        Input((2, 1, 8, 8)),
    ),
    "stereo_pyramid": (None, *[Input((BATCH, 2, WIDTH, 4))] * 2),
    "stereo_lookup": (
        None,
        *(Input((BATCH, 2, WIDTH, n)) for n in (WIDTH, WIDTH // 2)),
        Input((BATCH, 2, WIDTH, 1), WIDTH / 2, WIDTH / 4),
    ),
    "weighted_sample": (None, IMAGE, _points(20, 30, 2, 3), Input((BATCH, 20, 30, 2, 3))),
    "correlation_at": (None, Input((BATCH, 500, 4)), IMAGE, _points(500, 3)),
    "deformable_attention": (
        partial(ops.deformable_attention, level_sizes=[(HEIGHT, WIDTH), (4, 8)]),
        Input((BATCH, HEIGHT * WIDTH + 32, 2, 2)),
        Input((BATCH, 200, 2, 2, 2, 2), 0.5, 0.25),
        Input((BATCH, 200, 2, 2, 2)),
    ),
    "deform_conv2d": (None, IMAGE, Input((BATCH, 20, 192, 12)), Input((3, 1, 2, 4)), Input((BATCH, 20, 192, 6))),
    "roi_align": (None, IMAGE, BOXES),
    "roi_align_adaptive": (None, IMAGE, BOXES),
    "invert_flow": (None, Input((BATCH, HEIGHT, WIDTH, 2), 3, 0.05)),
    "transform_points": (None, _points(500), PROJECTIVE),
    "transform_flow": (ops.transform_flow, Input((BATCH, HEIGHT, WIDTH, 2)), PROJECTIVE),
    "reproject": (
        lambda x, depth, matrix: ops.sample(x, ops.reproject(depth, matrix)),
        *(IMAGE, Input((BATCH, HEIGHT, WIDTH, 1), 3, 0.3)),
        _matrices([[1, 0, 0, 30], [0, 1, 0, 3], [0, 0, 1, 0.1]], [[0.02] * 4, [0.002] * 4, [1e-5, 1e-5, 0, 0.01]]),
    ),
}


def _stretched(x):
    """Its last free axis is 64 times as long, and the one before that 8 times."""
    free = list(range(1, len(x.shape) - 1) if x.free is None else x.free)
    factors = dict(zip(free[::-1], (64, 8), strict=False))
    return dataclasses.replace(x, shape=tuple(n * factors.get(i, 1) for i, n in enumerate(x.shape)))


def wide_call(name):
    """A function and its inputs, as arrays."""
    function, *specs = OTHERS.get(name, (None, *map(_stretched, CALLS[name].specs)))
    rng = np.random.default_rng(0)
    # Bounded noise, as a few outliers would otherwise set the steps of int8.
    inputs = [np.asarray(x.mean + x.scale * rng.uniform(-2, 2, x.shape), np.float32) for x in specs]
    return function or CALLS[name].function, inputs
