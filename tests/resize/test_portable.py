"""The accuracy of the portable path."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.resize import reference
from tests.support import assert_close, value_and_gradients


@pytest.fixture(autouse=True)
def _portable():
    with ops.portable():
        yield


@pytest.mark.parametrize("options", [{}, {"align": "corners"}, {"align": "asymmetric"}, {"antialias": True}], ids=str)
def test_a_flat_image_stays_exactly_flat(options):
    for value in (np.uint8(255), np.float32(0.1)):
        for size in [(1, 6), (11, 3)]:
            np.testing.assert_array_equal(ops.resize(np.full((1, 7, 2, 1), value), size, **options), value)


def test_long_sums_keep_float32_accuracy(rng):
    signal = np.float32(rng.uniform(0.1, 0.2, (1, 2 * 10**6, 2)))
    assert_close(10 * ops.resize(signal, [1], antialias=True), 10 * reference.resize(signal, [1], antialias=True), 1e-6)
    gradient = value_and_gradients(lambda x: ops.resize(x, [2 * 10**6]), [tf.ones([1, 1, 2])], signal)[1]
    assert_close(gradient, signal.sum(1, np.float64, keepdims=True))
