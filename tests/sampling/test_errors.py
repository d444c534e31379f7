"""Bad arguments are refused by name."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_refused_at_run_time, every_refusal

X, FLOW = np.ones((2, 4, 5, 3), np.float32), np.ones((2, 4, 5, 2), np.float32)
REFUSALS = [
    (ValueError, "images has rank 3.*needs a batch axis", lambda: ops.sample(X[0], FLOW[0])),
    (ValueError, r"fill_value must.*got \[2\]\.$", lambda: ops.warp(X[0], FLOW[0], fill_value=(1, 2))),
    (ValueError, "flow has rank 3.*needs a batch axis", lambda: ops.flow_to_coords(FLOW[0])),
    (ValueError, r"needs a batch axis, as in data\[None\]", lambda: ops.resampler(X[0], FLOW)),
    (ValueError, "boundary must be one of.*'mirror'", lambda: ops.warp(X, FLOW, boundary="mirror")),
    (TypeError, "interpolation must be a string", lambda: ops.warp(X, FLOW, interpolation=1)),
    (ValueError, r"flow must have shape \[2, 4, 5, 2\]", lambda: ops.warp(X, X[..., :1])),
    (ValueError, "coords must have shape.*batch size of 1", lambda: ops.sample(X, np.ones((3, 7, 2)))),
    (ValueError, "images must be .* 1 to 3 spatial axes", lambda: ops.sample(X[0, 0], FLOW)),
    (TypeError, "images must hold real numbers", lambda: ops.warp(np.complex64(X), FLOW)),
    (
        ValueError,
        "fill_value must be a value of type uint8",
        lambda: ops.warp(np.uint8(X), FLOW, interpolation="nearest", fill_value=-1),
    ),
    (ValueError, "fill_value must have shape", lambda: ops.warp(X, FLOW, fill_value=[1, 2])),
    (
        ValueError,
        "fill_value must be a value of type int8",
        lambda: ops.warp(np.int8(X), FLOW, fill_value=[0, 0, 200], dtype="int8"),
    ),
    (TypeError, "dtype must be float32 for float32 images", lambda: ops.warp(X, FLOW, dtype=tf.uint8)),
    (ValueError, "boundary must be one of.*'edge'", lambda: ops.spline_coefficients(X, boundary="edge")),
    (ValueError, "matrix", lambda: ops.transform(X, np.eye(2))),
    (ValueError, "size must list the 2 spatial sizes", lambda: ops.splat(X, FLOW, [4])),
    (ValueError, "needs weights", lambda: ops.forward_warp(X, FLOW, mode="softmax")),
    (ValueError, "weights must have shape", lambda: ops.forward_warp(X, FLOW, weights=FLOW)),
    (ValueError, "theta must have shape", lambda: ops.affine_grid(np.ones((1, 2, 2)), (3, 3))),
    (ValueError, "size must list the 2", lambda: ops.affine_grid(np.ones((1, 2, 3)), (1, 3, 4, 4))),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "function", "inputs"), [("flow", ops.warp, [X, FLOW[:, :3]]), ("coords", ops.sample, [X, X])]
)
def test_what_python_cannot_see_is_refused_at_run_time(message, function, inputs):
    assert_refused_at_run_time(message, function, inputs)
