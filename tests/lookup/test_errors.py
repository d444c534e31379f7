"""Bad arguments are refused by name."""

import numpy as np
import pytest

import tf_warp_ops as ops
from tests.support import every_refusal

X, FLOW = np.ones((2, 4, 5, 3), np.float32), np.ones((2, 4, 5, 2), np.float32)
REFUSALS = [
    (ValueError, "radius must be in", lambda: ops.correlation_lookup(X, X, FLOW, -1)),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()
