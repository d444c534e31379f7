import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import FLOATS, every_refusal, noise, wide

# The steps of the wheel at which red, yellow, green, cyan, blue, magenta and red again are pure.
STEPS = [0, 15, 21, 25, 36, 49, 55]
PRIMARIES = [[255, 255, 0, 0, 0, 255, 255], [0, 255, 255, 255, 0, 0, 0], [0, 0, 0, 255, 255, 255, 0]]


def reference(flow, limit=None):
    """The wheel with no rounding. The real one rounds its steps, and then the result, so it is within 2."""
    z = wide(flow) @ [1, 1j]
    radius = (np.abs(z) / (limit or np.abs(z).max((-2, -1), keepdims=True)))[..., None]
    hue = np.stack([np.interp(np.angle(z) % (2 * np.pi) / (2 * np.pi) * 54, STEPS, c) for c in PRIMARIES], -1)
    return np.where(radius <= 1, 255 - radius * (255 - hue), 0.75 * hue)


@pytest.mark.parametrize("limit", [None, 1.5])
@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_against_numpy_with_a_scale_for_each_image(rng, dtype, limit):
    flow = noise(rng, (2, 3, 9, 11, 2), dtype) * tf.cast(tf.reshape([1, 20, 300], [3, 1, 1, 1]), dtype)
    picture = ops.flow_to_color(flow, limit)
    assert picture.dtype == tf.uint8
    np.testing.assert_allclose(picture, reference(flow, limit), atol=2, rtol=0)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
@pytest.mark.parametrize("compiled", [False, True])
def test_the_four_directions_and_unknown_flow(scale, compiled):
    flow = np.float32([[[3, 0], [3, -0.0], [0, 3], [-3, 0], [0, -3], [0, 0], [np.nan, 9], [9, -np.inf]]]) * scale
    draw = tf.function(ops.flow_to_color, jit_compile=compiled, input_signature=[tf.TensorSpec([None] * 3)])
    red, black = [255, 0, 0], [0, 0, 0]
    expected = [[red, red, [255, 229, 0], [0, 209, 255], [88, 0, 255], [255, 255, 255], black, black]]
    np.testing.assert_allclose(draw(flow), expected, atol=1, rtol=0)


def test_still_and_empty_images():
    assert np.all(ops.flow_to_color(np.zeros((2, 2, 2))) == 255)
    assert ops.flow_to_color(np.zeros((3, 0, 4, 2))).shape == (3, 0, 4, 3)


@every_refusal(
    [
        (ValueError, r"H, W, 2\], got \(2, 4, 4\)", lambda: ops.flow_to_color(np.ones((2, 4, 4)))),
        (ValueError, r"H, W, 2\], got \(4, 2\)", lambda: ops.flow_to_color(np.ones((4, 2)))),
        (ValueError, "positive and finite", lambda: ops.flow_to_color(np.ones((4, 4, 2)), 0)),
        (ValueError, "max_magnitude must have shape", lambda: ops.flow_to_color(np.ones((4, 4, 2)), [1, 2])),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()
