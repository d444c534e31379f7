"""Bad arguments are refused by name."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_refused_at_run_time, every_refusal

X, FLOW = np.ones((2, 4, 5, 3), np.float32), np.ones((2, 4, 5, 2), np.float32)
REFUSALS = [
    (ValueError, "groups must divide the channel count 3", lambda: ops.correlation(X, X, groups=2)),
    (ValueError, "b must have shape", lambda: ops.correlation(X, FLOW)),
    (TypeError, "b must have the type", lambda: ops.correlation(X, tf.cast(X, tf.float16))),
    (ValueError, "lo <= hi", lambda: ops.correlation(X, X, ((0, 0), (0, -47)))),
    (ValueError, "must have 2 ranges", lambda: ops.correlation(X, X, [(0, 1)] * 3)),
    (ValueError, "must have 3 ranges", lambda: ops.correlation(X[None], X[None], [(0, 1)] * 2)),
    (ValueError, "kernel_size must be odd", lambda: ops.correlation_cost(X, X, 2, 1, 1, 1, 1)),
    (ValueError, "No output fits", lambda: ops.correlation_cost(X, X, 1, 4, 1, 1, 0)),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "function", "inputs"),
    [("second feature map", ops.correlation, [X, FLOW]), ("groups", lambda x: ops.correlation(x, x, groups=2), [X])],
)
def test_what_python_cannot_see_is_refused_at_run_time(message, function, inputs):
    assert_refused_at_run_time(message, function, inputs)
