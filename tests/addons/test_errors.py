"""Bad arguments are refused by name."""

import numpy as np
import pytest

from tests.support import every_refusal
from tf_warp_ops import addons as tfa

X = np.ones((2, 4, 5, 3), np.float32)
REFUSALS = [
    (
        ValueError,
        "output_shape must list the 2",
        lambda: tfa.image.transform(X, np.eye(3).ravel()[:8], output_shape=[4]),
    ),
    (ValueError, "flow must have shape", lambda: tfa.image.dense_image_warp(X, np.ones((2, 2, 5, 2)))),
    (ValueError, "must be 2/3/4D", lambda: tfa.image.mean_filter2d(X[None])),
    (ValueError, "filter_shape must be in", lambda: tfa.image.median_filter2d(X, 0)),
    (ValueError, "tuple of 2 integers", lambda: tfa.image.mean_filter2d(X, (3, 3, 3))),
    (ValueError, "padding must be one of", lambda: tfa.image.mean_filter2d(X, padding="edge")),
    (ValueError, "sigma should be greater", lambda: tfa.image.gaussian_filter2d(X, sigma=(1, -1))),
    (ValueError, "one for each of 3 channels", lambda: tfa.image.shear_x(X, 0.1, [1, 2])),
    (ValueError, "train_values must have shape", lambda: tfa.image.interpolate_spline(X[0], X[0, :, :2], X[0], 2)),
    (ValueError, "transforms must have shape", lambda: tfa.image.transform(X, [1, 0, 0, 0, 1, 0])),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()
