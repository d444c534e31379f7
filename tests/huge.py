"""Helpers of the tests on tensors past 2^31 elements."""

import numpy as np
import tensorflow as tf

from tests.support import wide

HEIGHT, WIDTH = 32769, 65536


def banded(dtype, height=HEIGHT, width=WIDTH, channels=1):
    """Ones, but for a last row that counts up, so that an offset that wrapped around would show."""
    last = tf.cast(tf.range(width * channels) % 97 + 2, dtype)
    return tf.reshape(
        tf.concat([tf.ones([(height - 1) * width * channels], dtype), last], 0), [1, height, width, channels]
    )


def tail(x, count):
    """The last elements of a tensor, without TensorFlow's 32-bit slicing."""
    return wide(np.asarray(x).reshape(-1)[-count:])
