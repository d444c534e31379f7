"""Bad arguments are refused by name."""

import numpy as np
import pytest

import tf_warp_ops as ops
from tests.support import assert_refused_at_run_time, every_refusal

X = np.ones((2, 4, 5, 3), np.float32)
REFUSALS = [
    (ValueError, "crop more than", lambda: ops.pad(X, -2)),
    (ValueError, "only the constant mode", lambda: ops.pad(np.ones(0), 1, "edge")),
    (ValueError, "rank 8 at most", lambda: ops.pad(np.ones([1] * 9), 1)),
    (TypeError, "numeric or boolean", lambda: ops.pad(["a"], 1)),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(("message", "function", "inputs"), [("paddings", ops.pad, [X, np.full((4, 2), -3)])])
def test_what_python_cannot_see_is_refused_at_run_time(message, function, inputs):
    assert_refused_at_run_time(message, function, inputs)
