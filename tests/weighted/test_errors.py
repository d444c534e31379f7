"""Bad arguments are refused by name, at trace time or at run time."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import every_refusal


def ones(*shape):
    return np.ones(shape, np.float32)


X, KERNEL, OFFSETS = ones(2, 4, 5, 6), ones(3, 3, 6, 4), ones(2, 4, 5, 18)
VALUES, LOCATIONS, WEIGHTS = ones(2, 7, 3, 4), ones(2, 5, 3, 2, 4, 2), ones(2, 5, 3, 2, 4)
attention = partial(ops.deformable_attention, level_sizes=[(2, 3), (1, 1)])

# Each is refused both when its shapes are known and when they are not. A message names an argument and two shapes.
MISMATCHES = [
    (
        r"4 groups.*images.*2,? 4,? 5,? 6.*coords.*2, 3, 4, 1, 2",
        ops.weighted_sample,
        [X, ones(2, 3, 4, 1, 2), ones(2, 3, 4, 1)],
    ),
    (r"weights.*2, 3, 2, 1.*2, 3, 2, 5", ops.weighted_sample, [X, ones(2, 3, 2, 1, 2), ones(2, 3, 2, 5)]),
    (r"coords.*3, 3, 2, 1, 2", ops.weighted_sample, [X, ones(3, 3, 2, 1, 2), ones(2, 3, 2, 1)]),
    (r"4 groups.*b of shape.*2, 4, 5, 6", partial(ops.correlation_at, groups=4), [X, X, ones(2, 4, 5, 1, 2)]),
    (r"a must have shape.*2, 4, 3, 6.*2, 4, 5, 6", ops.correlation_at, [X, X, ones(2, 4, 3, 1, 2)]),
    (r"level_sizes.*hold 7 pixels.*values.*2, 8, 3, 4", attention, [ones(2, 8, 3, 4), LOCATIONS, WEIGHTS]),
    (r"locations.*2, 5, 3, 1, 4, 2", attention, [VALUES, LOCATIONS[:, :, :, :1], WEIGHTS[:, :, :, :1]]),
    (
        r"locations.*2, 5, 3, 4, 2",
        partial(attention, points_per_level=[1, 2]),
        [VALUES, LOCATIONS[:, :, :, 0], WEIGHTS[:, :, :, 0]],
    ),
    (r"offsets must.*2,? 4,? 5,? 20.*2,? 4,? 5,? 6", ops.deform_conv2d, [X, ones(2, 4, 5, 20), KERNEL]),
    (r"offsets must.*2,? 4,? 5,? 72", ops.deform_conv2d, [X, ones(2, 4, 5, 72), KERNEL]),
    (r"offsets must.*2,? 5,? 4,? 18", ops.deform_conv2d, [X, ones(2, 5, 4, 18), KERNEL]),
    (r"kernel must.*3,? 3,? 4,? 4.*2,? 4,? 5,? 6", ops.deform_conv2d, [X, OFFSETS, ones(3, 3, 4, 4)]),
    (r"mask must.*2,? 4,? 5,? 9.*2,? 4,? 5,? 18", ops.deform_conv2d, [X, OFFSETS, KERNEL, OFFSETS]),
]


@pytest.mark.parametrize(("message", "function", "inputs"), MISMATCHES, ids=range(len(MISMATCHES)))
def test_mismatched_shapes(message, function, inputs):
    with pytest.raises(ValueError, match=message):
        function(*inputs)
    traced = tf.function(lambda *xs: function(*xs), input_signature=[tf.TensorSpec([None] * x.ndim) for x in inputs])
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        traced(*inputs)


REFUSALS = [
    (
        ValueError,
        r"coords must have shape \[N, ..., G, K, 2\]",
        lambda: ops.weighted_sample(X, ones(2, 3, 2), ones(2, 3)),
    ),
    (TypeError, "a must have the type of b", lambda: ops.correlation_at(tf.ones([2, 6], tf.float64), X, ones(2, 1, 2))),
    (ValueError, "1 to 32 pairs", lambda: ops.deformable_attention(VALUES, LOCATIONS, WEIGHTS, [2, 3])),
    (ValueError, "an entry for each", lambda: attention(VALUES, LOCATIONS, WEIGHTS, points_per_level=[8])),
    (ValueError, "padding must be one of", lambda: ops.deform_conv2d(X, OFFSETS, KERNEL, padding="full")),
    (ValueError, "strides must be in", lambda: ops.deform_conv2d(X, OFFSETS, KERNEL, strides=0)),
    (ValueError, "matrix", lambda: ops.reproject(X, ones(2, 3, 3))),
]


@every_refusal(REFUSALS)
def test_refusal(backend, error, message, call):
    with pytest.raises(error, match=message):
        call()
