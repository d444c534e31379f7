"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import HEIGHT, WIDTH, banded, tail
from tests.support import assert_all_close, value_and_gradients


@pytest.mark.huge
def test_huge_images():
    last, pixel = [[[[WIDTH // 64 - 1.0, HEIGHT - 1.0]]] * 2], np.arange(WIDTH - 64, WIDTH) % 97 + 2
    images = banded(tf.float16, HEIGHT, WIDTH // 64, 64)
    function = lambda x, weights: ops.weighted_sample(x, last, weights)  # noqa: E731
    output, to_images, to_weights = value_and_gradients(
        function, [images, [[[2.0], [2.0]]]], tf.ones([1, 64], tf.float16)
    )
    dots = ops.correlation_at(tf.ones([1, 64], tf.float16), images, [last[0][0]])
    assert_all_close(
        [output[0], to_weights[0, :, 0], dots[0, 0, 0]], [2 * pixel, pixel.reshape(2, 32).sum(1), pixel.mean()]
    )
    np.testing.assert_array_equal(tail(to_images, 128), [0] * 64 + [2] * 64)


@pytest.mark.huge
def test_huge_result():
    points, images = 2**22 + 1, tf.ones([1, 2, 2, 512], tf.float16)
    weights = tf.reshape(tf.cast(tf.range(points) == points - 1, tf.float32) * 3, [1, points, 1, 1])
    with tf.GradientTape() as tape:
        tape.watch(images)
        output = ops.weighted_sample(images, tf.zeros([1, points, 1, 1, 2]), weights)
    np.testing.assert_array_equal(tail(output, 1024), [0] * 512 + [3] * 512)
    np.testing.assert_array_equal(tape.gradient(output, images, output)[0, 0, 0], 9)
