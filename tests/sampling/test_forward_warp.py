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


@pytest.mark.parametrize("mode", ["average", "softmax"])
@pytest.mark.parametrize("tiny", [1e-6, 1e-9, 1e-20, 1e-37])
@pytest.mark.parametrize("rank", [1, 2])
def test_rounding_is_not_divided_by_a_vanishing_weight(rng, backend, rank, tiny, mode):
    """The first pixel alone lands, and a sliver of it is all that the second gets, so nothing depends on how much."""
    size = (1, 2)[-rank:]
    images, flow = np.float32(rng.uniform(0.1, 3, (9, *size, 2))), np.zeros((9, *size, rank), np.float32)
    flow[..., 0] = tiny, 5
    function = lambda x, f, w: ops.forward_warp(x, f, mode=mode, weights=w)  # noqa: E731
    for weights in (rng.uniform(1, 2, (9, *size, 1)), np.full((9, *size, 1), max(tiny, 1e-15))):
        *_, to_flow, to_weights = value_and_gradients(
            function, [images, flow, np.float32(weights)], 1e4 * np.ones_like(images)
        )
        np.testing.assert_array_equal(np.concatenate([to_flow, to_weights], -1), 0)


def test_two_slivers_keep_their_true_gradient(backend):
    inputs = [np.float32([[[1], [5], [3]]]), np.float32([[[1e-9], [9], [-(2.0**-23)]]])]
    gradient = value_and_gradients(ops.forward_warp, inputs, np.float32([[[0], [1], [0]]]))[2]
    left, right = 1e-9, 2.0**-23
    np.testing.assert_allclose(gradient[0, :, 0], np.array([-2 * right, 0, -2 * left]) / (left + right) ** 2, 1e-4)


def test_a_nan_logit_stays_in_its_image(backend):
    logits = np.zeros((2, 8, 8, 1), np.float32)
    logits[0, 0, 0] = np.nan
    function = lambda x, f, w: ops.forward_warp(x, f, mode="softmax", weights=w)  # noqa: E731
    results = value_and_gradients(function, [tf.ones([2, 8, 8, 1]), tf.fill([2, 8, 8, 2], 0.25), logits])
    assert all(np.isfinite(x[1]).all() for x in results)
