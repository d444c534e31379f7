"""Tensors past 2^31 elements. These need --huge."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.huge import HEIGHT, WIDTH, banded, tail
from tests.support import value_and_gradients


@pytest.mark.huge
@pytest.mark.parametrize("interpolation", ["nearest", "linear"])
def test_huge_image_at_its_corners(interpolation):
    corners = np.float32([[[0, 0], [WIDTH - 1, 0], [0, HEIGHT - 1], [WIDTH - 1, HEIGHT - 1]]])
    function = lambda x, c: ops.sample(x, c, interpolation=interpolation, boundary="edge")  # noqa: E731
    output, to_image, to_coords = value_and_gradients(
        function, [banded(tf.float16), corners], np.float16([[[1], [2], [3], [4]]])
    )
    np.testing.assert_array_equal(output[0, :, 0], [1, 1, 2, (WIDTH - 1) % 97 + 2])
    np.testing.assert_array_equal(tail(to_image, WIDTH)[[0, 1, -1]], [3, 0, 4])
    np.testing.assert_array_equal(to_coords[0, 2], [3 * (interpolation == "linear"), 0])


@pytest.mark.huge
def test_huge_transform():
    turned = ops.transform(banded(tf.uint8), [[-1, 0, WIDTH - 1], [0, 1, 0]], interpolation="nearest")
    np.testing.assert_array_equal(tail(turned, WIDTH), (np.arange(WIDTH) % 97 + 2)[::-1])
