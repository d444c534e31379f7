import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.sampling import reference
from tests.support import assert_close, first, last, noise, value_and_gradients, wide

MODES = ["sum", "average", "softmax"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [(9,), (6, 7), (3, 4, 5)])
def test_against_the_definition(rng, backend, size, mode):
    images, flow = noise(rng, (2, *size, 3)), 2 * noise(rng, (2, *size, len(size)))
    weights = np.float32(rng.uniform(0.1, 3, (2, *size, 1)))
    expected = reference.forward_warp(wide(images), wide(flow), mode, weights)
    assert_close(ops.forward_warp(images, flow, mode=mode, weights=weights), expected)
    for layout in (weights, first(weights)):
        channels_first = ops.forward_warp(
            first(images),
            first(flow[..., ::-1]),
            mode=mode,
            weights=layout,
            indexing="ij",
            data_format="channels_first",
        )
        assert_close(last(channels_first), expected)


@pytest.mark.parametrize("whole_pixels", [False, True])
def test_logits_of_any_size(rng, whole_pixels):
    images, flow = noise(rng, (1, 9, 9, 2)), 2 * noise(rng, (1, 9, 9, 2))
    flow = tf.round(flow) if whole_pixels else flow
    logits = np.float32(rng.choice([-1000, 0, 1000], (1, 9, 9, 1)) + rng.standard_normal((1, 9, 9, 1)))
    output, *gradients = value_and_gradients(
        lambda x, f, z: ops.forward_warp(x, f, mode="softmax", weights=z), [images, flow, logits]
    )
    assert_close(output, reference.forward_warp(wide(images), wide(flow), "softmax", logits))
    assert all(np.isfinite(gradient).all() for gradient in gradients)


@pytest.mark.parametrize("mode", MODES)
def test_holes_are_zero_with_finite_gradients(mode):
    flow = np.float32([2, np.nan, 1e30, -4]).reshape(1, 4, 1)
    function = lambda x, f, w: ops.forward_warp(x, f, mode=mode, weights=w)  # noqa: E731
    output, *gradients = value_and_gradients(function, [tf.fill([1, 4, 1], 5.0), flow, tf.ones([1, 4, 1])])
    np.testing.assert_array_equal(output.numpy().ravel(), [0, 0, 5, 0])
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_default_weights_and_half_images(rng):
    images, flow = noise(rng, (2, 5, 6, 2), tf.float16), noise(rng, (1, 5, 6, 2))
    for mode in ("sum", "average"):
        output = ops.forward_warp(images, flow, mode=mode)
        assert output.dtype == tf.float16
        assert_close(
            output, reference.forward_warp(wide(images), np.tile(flow, (2, 1, 1, 1)), mode, np.ones((2, 5, 6, 1)))
        )
