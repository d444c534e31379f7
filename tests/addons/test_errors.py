"""Bad arguments are refused by name."""

import numpy as np
import pytest

from tests.support import every_refusal
from tf_warp_ops import addons as tfa

X = np.ones((2, 4, 5, 3), np.float32)
REFUSALS = [
    (ValueError, "transforms must have shape", lambda: tfa.image.transform(X, [1, 0, 0, 0, 1, 0])),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()
