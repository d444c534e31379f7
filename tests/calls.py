"""One small call of every differentiable function, for tests of what all of them must do."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops

IMAGE, FLOW, POINTS, MATRIX = (2, 5, 6, 4), (2, 5, 6, 2), (2, 7, 2), (2, 3, 3)
FIRST = {"data_format": "channels_first"}


def _near_identity(matrix):
    return 0.05 * matrix + tf.eye(3, dtype=matrix.dtype)


CALLS = {
    "sample": (lambda x, c: ops.sample(x, 2 * c + 2, boundary="reflect"), [IMAGE, POINTS]),
    "sample_fill": (lambda x, c, f: ops.sample(x, 2 * c + 2, fill_value=f, interpolation="cubic"), [IMAGE, POINTS, ()]),
    "sample_nearest": (lambda x, c: ops.sample(x, 2 * c + 2, interpolation="nearest"), [IMAGE, POINTS]),
    "warp": (ops.warp, [IMAGE, FLOW]),
    "warp_shared": (lambda x, f: ops.warp(x, f, boundary="edge", **FIRST), [IMAGE, (1, 2, 6, 4)]),
    "transform": (lambda x, m: ops.transform(x, _near_identity(m), (4, 3)), [IMAGE, MATRIX]),
    "splat": (lambda v, c: ops.splat(v, 2 * c + 2, (4, 5), boundary="wrap"), [(2, 7, 3), POINTS]),
    "grid_sample": (lambda x, t: ops.grid_sample(x, ops.affine_grid(t, (3, 4))), [IMAGE, (2, 2, 3)]),
    "forward_warp": (lambda x, f, w: ops.forward_warp(x, f, weights=tf.exp(w)), [IMAGE, FLOW, (2, 5, 6, 1)]),
    "softmax_warp": (lambda x, f, w: ops.forward_warp(x, f, mode="softmax", weights=w), [IMAGE, FLOW, (2, 5, 6, 1)]),
    "correlation": (lambda a, b: ops.correlation(a, b, ((0, 1), (-2, 0)), groups=2, dilation=2), [IMAGE, IMAGE]),
    "correlation_cost": (lambda a, b: ops.correlation_cost(a, b, 3, 1, 2, 1, 3, **FIRST), [IMAGE, IMAGE]),
    "correlation_lookup": (lambda a, b, c: ops.correlation_lookup(a, b, 2 * c + 2, 1, 2), [IMAGE, IMAGE, FLOW]),
    "resize": (lambda x: ops.resize(x, (15, 4), antialias=True), [IMAGE]),
    "resize_nearest": (lambda x: ops.resize(x, (7, 3), interpolation="nearest", **FIRST), [IMAGE]),
    "resize_flow": (lambda f: ops.resize_flow(f, (9, 8), align="corners"), [FLOW]),
    "pad": (lambda x: ops.pad(x, [[0, 0], [7, 1], [-1, 2], [0, 0]], "symmetric"), [IMAGE]),
    "pad_constant": (lambda x, c: ops.pad(x, 1, constant_value=c), [IMAGE, ()]),
}

every_call = pytest.mark.parametrize("name", CALLS)


def make_call(name, dtype=np.float32, seed=1):
    function, shapes = CALLS[name]
    rng = np.random.default_rng(seed)
    return function, [tf.constant(np.asarray(rng.standard_normal(shape), dtype)) for shape in shapes]
