"""Bad arguments are refused by name."""

import numpy as np
import pytest

import tf_warp_ops as ops
from tests.support import assert_refused_at_run_time, every_refusal

X = np.ones((2, 4, 5, 3), np.float32)
REFUSALS = [
    (ValueError, "antialias needs", lambda: ops.resize(X, (2, 2), align="corners", antialias=True)),
    (ValueError, '"area" needs', lambda: ops.resize(X, (2, 2), interpolation="area", align="corners")),
    (ValueError, "must be one of.*lanczos3.*bspline.*'sinc'", lambda: ops.resize(X, (2, 2), interpolation="sinc")),
    (ValueError, "either size or scale_factor; got neither", lambda: ops.resize(X)),
    (ValueError, "either size or scale_factor; got both", lambda: ops.layers.Resize((2, 2), scale_factor=2)),
    (ValueError, "scale_factor must be above 0", lambda: ops.resize(X, scale_factor=float("nan"))),
    (TypeError, "scale_factor must be a number", lambda: ops.resize(X, scale_factor="2")),
    (ValueError, "scale_factor must be a number, or list 2", lambda: ops.resize(X, scale_factor=[2])),
    (ValueError, r"gives the size \[0, 1\]", lambda: ops.resize(X, scale_factor=0.2)),
    (TypeError, "dtype must be uint8 or float32", lambda: ops.resize(np.uint8(X), (2, 2), dtype="int8")),
    (TypeError, "dtype must be a type", lambda: ops.resize(X, (2, 2), dtype="byte-ish")),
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
