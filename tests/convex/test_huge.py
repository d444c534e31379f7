"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import tail
from tests.support import assert_close, value_and_gradients


@pytest.mark.huge
def test_huge_mask():
    """Only the last pixel's logits are not zero, so that an offset that wrapped around would show."""
    side, logits = 1932, np.float16(np.arange(576) % 7)
    mask = tf.reshape(tf.concat([tf.zeros([(side**2 - 1) * 576], tf.float16), logits], 0), [1, side, side, 576])
    large = value_and_gradients(
        ops.convex_upsample, [tf.ones([1, side, side, 1]), mask], tf.ones([1, *[8 * side] * 2, 1])
    )
    corner = np.float16(tail(mask, 4 * 576)).reshape(1, 2, 2, 576)
    with ops.portable():
        small = value_and_gradients(ops.convex_upsample, [tf.ones([1, 2, 2, 1]), corner], tf.ones([1, 16, 16, 1]))
    for actual, expected, count in zip(large, small, (8, 1, 576), strict=True):
        assert_close(tail(actual, count), tail(expected, count), 1e-3)
