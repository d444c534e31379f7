"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import HEIGHT, WIDTH, banded, tail
from tests.support import assert_all_close, value_and_gradients


@pytest.mark.huge
def test_huge_lookup():
    last = [[[[WIDTH // 64 - 1.0, HEIGHT - 1.0]]]]
    function = lambda a, b: ops.correlation_lookup(a, b, last, 0, 1)  # noqa: E731
    output, to_a, to_b = value_and_gradients(
        function,
        [tf.ones([1, 1, 1, 64], tf.float16), banded(tf.float16, HEIGHT, WIDTH // 64, 64)],
        tf.ones([1, 1, 1, 1], tf.float16),
    )
    pixel = np.arange(WIDTH - 64, WIDTH) % 97 + 2
    assert_all_close([output[0, 0, 0, 0], to_a[0, 0, 0]], [pixel.sum() / 8, pixel / 8])
    np.testing.assert_array_equal(tail(to_b, 128), [0] * 64 + [1 / 8] * 64)


@pytest.mark.huge
def test_a_stored_level_past_two_billion_elements():
    level = tf.reshape(banded(tf.float16), [1, HEIGHT, 1, 256, 256])
    a, b = tf.zeros([1, HEIGHT, 1, 1], tf.float16), tf.zeros([1, 256, 256, 1], tf.float16)
    windows = ops.correlation_lookup(a, b, tf.fill([1, HEIGHT, 1, 2], 255.0), 0, pyramid=[level])
    np.testing.assert_array_equal(tail(windows, 2), [1, (WIDTH - 1) % 97 + 2])
