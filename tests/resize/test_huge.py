"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import WIDTH, banded, tail
from tests.support import value_and_gradients


@pytest.mark.huge
def test_huge_resize():
    function = lambda x: ops.resize(x, (2, WIDTH), align="corners")  # noqa: E731
    output, gradient = value_and_gradients(function, [banded(tf.float16)], banded(tf.float16, 2))
    for result in (output, gradient):
        np.testing.assert_array_equal(tail(result, WIDTH), np.arange(WIDTH) % 97 + 2)
