"""Bad arguments are refused by name, and sizes that cannot exist are refused at once."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import run_python
from tf_warp_ops import addons as tfa

X, FLOW = np.ones((2, 4, 5, 3), np.float32), np.ones((2, 4, 5, 2), np.float32)
REFUSALS = [
    (ValueError, "boundary must be one of.*'mirror'", lambda: ops.warp(X, FLOW, boundary="mirror")),
    (TypeError, "interpolation must be a string", lambda: ops.warp(X, FLOW, interpolation=1)),
    (ValueError, r"flow must have shape \[2, 4, 5, 2\]", lambda: ops.warp(X, X)),
    (ValueError, "coords must have shape.*batch size of 1", lambda: ops.sample(X, np.ones((3, 7, 2)))),
    (ValueError, "images must be .* 1 to 3 spatial axes", lambda: ops.sample(X[0, 0], FLOW)),
    (TypeError, "images must hold real numbers", lambda: ops.warp(np.complex64(X), FLOW)),
    (
        ValueError,
        "fill_value must be a value of type uint8",
        lambda: ops.warp(np.uint8(X), FLOW, interpolation="nearest", fill_value=-1),
    ),
    (ValueError, "fill_value must have shape", lambda: ops.warp(X, FLOW, fill_value=[1, 2, 3])),
    (ValueError, "matrix", lambda: ops.transform(X, np.eye(2))),
    (ValueError, "size must list the 2 spatial sizes", lambda: ops.splat(X, FLOW, [4])),
    (ValueError, "needs weights", lambda: ops.forward_warp(X, FLOW, mode="softmax")),
    (ValueError, "weights must have shape", lambda: ops.forward_warp(X, FLOW, weights=FLOW)),
    (ValueError, "theta must have shape", lambda: ops.affine_grid(np.ones((1, 2, 2)), (3, 3))),
    (ValueError, "size must list the 2", lambda: ops.affine_grid(np.ones((1, 2, 3)), (1, 3, 4, 4))),
    (ValueError, "groups must divide the channel count 3", lambda: ops.correlation(X, X, groups=2)),
    (ValueError, "b must have shape", lambda: ops.correlation(X, FLOW)),
    (TypeError, "b must have the type", lambda: ops.correlation(X, tf.cast(X, tf.float16))),
    (ValueError, "lo <= hi", lambda: ops.correlation(X, X, ((0, 0), (0, -47)))),
    (ValueError, "kernel_size must be odd", lambda: ops.correlation_cost(X, X, 2, 1, 1, 1, 1)),
    (ValueError, "No output fits", lambda: ops.correlation_cost(X, X, 1, 4, 1, 1, 0)),
    (ValueError, "radius must be in", lambda: ops.correlation_lookup(X, X, FLOW, -1)),
    (ValueError, "antialias needs", lambda: ops.resize(X, (2, 2), align="corners", antialias=True)),
    (TypeError, "size must hold integers", lambda: ops.resize(X, (2.5, 2))),
    (ValueError, r"size must be in \[1,", lambda: ops.resize(X, (0, 2))),
    (ValueError, "flow must have shape", lambda: ops.resize_flow(X, (2, 2))),
    (ValueError, "crop more than", lambda: ops.pad(X, -2)),
    (ValueError, "only the constant mode", lambda: ops.pad(np.ones(0), 1, "edge")),
    (ValueError, "rank 8 at most", lambda: ops.pad(np.ones([1] * 9), 1)),
    (TypeError, "numeric or boolean", lambda: ops.pad(["a"], 1)),
    (ValueError, "transforms must have shape", lambda: tfa.image.transform(X, [1, 0, 0, 0, 1, 0])),
]


@pytest.mark.parametrize(("error", "message", "call"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "function", "inputs"),
    [
        ("flow", ops.warp, [X, FLOW[:, :3]]),
        ("coords", ops.sample, [X, X]),
        ("second feature map", ops.correlation, [X, FLOW]),
        ("groups", lambda x: ops.correlation(x, x, groups=2), [X]),
        ("size", lambda x, size: ops.resize(x, size), [X, np.int32([-1, 2])]),
        ("paddings", ops.pad, [X, np.full((4, 2), -3)]),
    ],
)
def test_what_python_cannot_see_is_refused_at_run_time(message, function, inputs):
    traced = tf.function(function, input_signature=[tf.TensorSpec([None] * x.ndim, x.dtype) for x in inputs])
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"\b{message}\b"):
        traced(*inputs)


@pytest.mark.subprocess
def test_enormous_results_are_refused_within_a_second_under_a_memory_cap():
    code = """
        import json, resource, time, tensorflow as tf, tf_warp_ops as ops
        x, flow = tf.ones([1, 40, 40, 2]), tf.ones([1, 40, 40, 2])
        ops.warp(x, flow)
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
        outcomes = []
        for n in (30_000, 400_000, 10**9):
            size = (n, min(30 * n, 10**9))
            for call in (
                lambda: ops.resize(x, size),
                lambda: ops.transform(x, tf.eye(3), size),
                lambda: ops.splat(x, flow, size),
                lambda: ops.pad(x, [[0, 0], [0, size[0]], [0, size[1]], [0, 0]]),
                lambda: ops.correlation(x, x, n // 10),
                lambda: ops.correlation_lookup(tf.tile(x, [9, 1, 1, 1]), tf.tile(x, [9, 1, 1, 1]), flow, n // 30),
            ):
                start = time.perf_counter()
                try:
                    outcome = str(call().shape)
                except (ValueError, tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError):
                    outcome = "refused"
                outcomes.append([outcome, time.perf_counter() - start < 1])
        print(json.dumps(outcomes))
    """
    assert json.loads(run_python(code)) == [["refused", True]] * 18
