"""Bad arguments are refused by name."""

import numpy as np
import pytest

import tf_warp_ops as ops
from tests.support import assert_refused_at_run_time, every_refusal

X = np.ones((2, 4, 5, 3), np.float32)
REFUSALS = [
    (ValueError, "antialias needs", lambda: ops.resize(X, (2, 2), align="corners", antialias=True)),
    (TypeError, "size must hold integers", lambda: ops.resize(X, (2.5, 2))),
    (ValueError, r"size must be in \[1,", lambda: ops.resize(X, (0, 2))),
    (ValueError, "flow must have shape", lambda: ops.resize_flow(X, (2, 2))),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "function", "inputs"), [("size", lambda x, size: ops.resize(x, size), [X, np.int32([-1, 2])])]
)
def test_what_python_cannot_see_is_refused_at_run_time(message, function, inputs):
    assert_refused_at_run_time(message, function, inputs)
