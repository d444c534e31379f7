"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import HEIGHT, WIDTH, banded, tail
from tests.support import value_and_gradients


@pytest.mark.huge
def test_huge_correlation():
    features = banded(tf.float16, HEIGHT, WIDTH // 64, 64)
    row = (np.arange(WIDTH) % 97 + 2).reshape(-1, 64)
    function = lambda x: ops.correlation(x, tf.stop_gradient(x), ((-1, -1), (0, 0)))  # noqa: E731
    output, gradient = value_and_gradients(function, [features], banded(tf.float16, HEIGHT, WIDTH // 64))
    np.testing.assert_allclose(tail(output, len(row)), row.mean(1), rtol=1e-3)
    np.testing.assert_array_equal(tail(gradient, WIDTH), np.repeat(np.arange(len(row)) % 97 + 2, 64) / 64)


@pytest.mark.huge
def test_huge_volumes():
    volumes = tf.reshape(banded(tf.float16), [1, HEIGHT, 32, 32, 64])
    costs = ops.correlation(volumes, volumes, [(-1, -1), (0, 0), (0, 0)])
    np.testing.assert_allclose(tail(costs, 1), np.mean(np.arange(WIDTH - 64, WIDTH) % 97 + 2), rtol=1e-3)
