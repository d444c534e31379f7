import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_refused_at_run_time, every_refusal

X = np.ones((2, 6, 8, 3), np.float32)


@every_refusal(
    [
        (ValueError, "Give sigma", lambda: ops.blur(X)),
        (ValueError, "size must be odd", lambda: ops.blur(X, size=(3, 4))),
        (ValueError, "size must be in", lambda: ops.local_ncc(X, X, -1)),
        (TypeError, "size must hold integers", lambda: ops.blur(X, size=3.0)),
        (ValueError, "size must be a number, or have one for each", lambda: ops.blur(X, size=(3,))),
        (ValueError, "sigma must be finite and not negative", lambda: ops.blur(X, -1.0)),
        (ValueError, "sigma must be finite", lambda: ops.blur(X, (1.0, np.nan))),
        (ValueError, "sigma must be at most", lambda: ops.blur(X, 1e30)),
        (ValueError, "size must be given", lambda: tf.function(lambda s: ops.blur(X, s))(tf.constant(1.0))),
        (ValueError, "one image or a batch of 1-D signals", lambda: ops.blur(X[0], 1.0)),
        (ValueError, "boundary must be one of", lambda: ops.blur(X, 1.0, boundary="none")),
        (ValueError, "size .* is larger than the images", lambda: ops.ssim(X, X, 1)),
        (ValueError, "max_val must be finite and positive", lambda: ops.ssim(X, X, 0, size=3)),
        (ValueError, "max_val must be finite and positive, got -1", lambda: ops.census_distance(X, X, tf.constant(-1))),
        (TypeError, "max_val must be a number", lambda: ops.ssim(X, X, None, size=3)),
        (ValueError, "max_val, times k1 or k2, is too large", lambda: ops.ssim(X, X, 1e30, size=3)),
        (ValueError, "k2 must be finite", lambda: ops.ssim(X, X, 1, size=3, k2=-1)),
        (ValueError, "epsilon must be finite and positive", lambda: ops.local_ncc(X, X, epsilon=0)),
        (ValueError, "b must have shape", lambda: ops.local_ncc(X, X[:, :5])),
        (ValueError, "grey or RGB", lambda: ops.census_distance(X[..., :2], X[..., :2], 1)),
        (ValueError, "with 2 spatial axes", lambda: ops.census_distance(X[None], X[None], 1)),
        (ValueError, r"size must be in \[1, 127\]", lambda: ops.census_distance(X, X, 1, size=129)),
        (ValueError, "size must be odd, so", lambda: ops.losses.LocalNCC(8)),
        (ValueError, "max_val must be finite and positive, got -2", lambda: ops.losses.SSIM(-2)),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "function", "inputs"),
    [
        ("larger than the images", lambda x: ops.blur(x, size=7, boundary=None), [X]),
        ("must have shape", lambda a, b: ops.ssim(a, b, 1, size=3), [X, X.reshape(2, 8, 6, 3)]),
        ("must have shape", ops.local_ncc, [X, X[:1]]),
        ("1 or 3 channels", lambda x: ops.census_distance(x, x, 1), [X[..., :2]]),
    ],
)
def test_refusal_at_run_time(backend, message, function, inputs):
    assert_refused_at_run_time(message, function, inputs)
