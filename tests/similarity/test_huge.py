"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import WIDTH, banded, tail
from tests.support import assert_close


@pytest.mark.huge
def test_blur_past_two_billion_elements():
    blurred = ops.blur(banded(tf.float16), size=3, boundary="edge")
    last = np.pad(np.arange(WIDTH) % 97 + 2, 1, "edge")
    assert_close(tail(blurred, 200), ((1 + 2 * np.convolve(last, np.ones(3) / 3, "valid")) / 3)[-200:], 1e-3)
