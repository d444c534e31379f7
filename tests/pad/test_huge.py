"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import HEIGHT, WIDTH, banded, tail
from tests.support import value_and_gradients


@pytest.mark.huge
def test_huge_pad():
    output, gradient = value_and_gradients(
        lambda x: ops.pad(x, [[0, 0], [0, 1], [0, 0], [0, 0]], "edge"),
        [banded(tf.float16)],
        banded(tf.float16, HEIGHT + 1),
    )
    np.testing.assert_array_equal(tail(output, 2 * WIDTH), np.tile(np.arange(WIDTH) % 97 + 2, 2))
    np.testing.assert_array_equal(tail(gradient, WIDTH), np.arange(WIDTH) % 97 + 3)
