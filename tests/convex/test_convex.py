import itertools
import struct

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

import tf_warp_ops as ops
from tests.peer_cases import every_case, replay
from tests.support import (
    BOUNDARIES,
    FLOATS,
    assert_all_close,
    assert_close,
    assert_refused_at_run_time,
    every_refusal,
    noise,
    repeatable,
    value_and_gradients,
    wide,
)

VALUES = np.ones((2, 3, 4, 2), "f4")


def reference(values, mask, factor, boundary):
    batch, height, width, channels = values.shape
    padded = np.pad(wide(values), [(0, 0), (1, 1), (1, 1), (0, 0)], boundary)
    weights = softmax(wide(mask).reshape(batch, height, width, 9, factor, factor), 3)
    result = np.zeros((batch, height * factor, width * factor, channels))
    for i, j, a, b in itertools.product(range(3), range(3), range(factor), range(factor)):
        result[:, a::factor, b::factor] += (
            weights[..., 3 * i + j, a, b, None] * padded[:, i : i + height, j : j + width]
        )
    return result


@every_case("blocks.npz", "convex_upsample")
def test_recorded_case(case, backend):
    replay(case)


@pytest.mark.parametrize(("boundary", "factor"), list(zip(BOUNDARIES, [8, 1, 2, 3, 4], strict=True)))
@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_against_numpy(rng, backend, dtype, boundary, factor):
    values, mask = noise(rng, (2, 3, 5, 3), dtype), 3 * noise(rng, (2, 3, 5, 9 * factor**2), dtype)
    result = ops.convex_upsample(values, mask, boundary=boundary)
    assert result.dtype == dtype
    assert_close(result, reference(values, mask, factor, boundary))


@pytest.mark.parametrize(("channels", "factor"), [(1, 4), (2, 8), (5, 3), (3, 7), (0, 2)])
@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float32], ids=lambda dtype: dtype.name)
def test_gradients_of_any_channel_count(rng, dtype, channels, factor):
    inputs = [noise(rng, (2, 5, 7, channels)), 3 * noise(rng, (2, 5, 7, 9 * factor**2), dtype)]
    upstream = noise(rng, (2, 5 * factor, 7 * factor, channels))
    actual = repeatable(lambda: value_and_gradients(ops.convex_upsample, inputs, upstream), 2)
    with ops.portable():
        assert_all_close(actual, value_and_gradients(ops.convex_upsample, list(map(wide, inputs)), wide(upstream)))


def test_weights_are_accurate_however_small():
    """The result is the weight of the middle neighbour, the only one that is not zero."""
    mask = np.full((1, 1, 1, 9, 1024), -np.inf, "f4")
    mask[..., 0, :], mask[..., 4, :] = 0, np.linspace(-80, 0, 1024)
    result = ops.convex_upsample(tf.ones([1, 1, 1, 1]), mask.reshape(1, 1, 1, -1))
    np.testing.assert_allclose(wide(result).ravel(), softmax(wide(mask), 3)[0, 0, 0, 4], rtol=1e-5)


def test_a_half_mask_with_extreme_logits_leaves_float32_flow_its_precision(rng, backend):
    flow, mask = 300 * noise(rng, VALUES.shape), np.float16(1e4 * rng.standard_normal((2, 3, 4, 36)))
    mask[..., :4] = -np.inf
    assert_close(ops.convex_upsample(flow, mask), reference(flow, mask, 2, "constant"))


@every_refusal(
    [
        (ValueError, r"9 \* factor\^2 channels", lambda: ops.convex_upsample(VALUES, np.ones((2, 3, 4, 64)))),
        (ValueError, "mask must have shape", lambda: ops.convex_upsample(VALUES, np.ones((2, 4, 3, 36)))),
        (ValueError, "values must be", lambda: ops.convex_upsample(VALUES[0], np.ones((3, 4, 36)))),
        (ValueError, "boundary must be", lambda: ops.convex_upsample(VALUES, np.ones((2, 3, 4, 9)), boundary="no")),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("shape", [(2, 3, 4, 37), (1, 3, 4, 36)])
def test_a_mask_that_does_not_fit_is_refused_at_run_time(backend, shape):
    assert_refused_at_run_time("mask must have", ops.convex_upsample, [VALUES, tf.ones(shape).numpy()])


@pytest.mark.skipif(
    int(tf.__version__.split(".")[1]) < 20, reason="earlier custom calls do not show their bytes in hex"
)
def test_no_stray_bytes_go_into_xla():
    """The gaps between the parameters are zero, so the program is the same on every run. The sweep checks every op."""
    upsample = tf.function(lambda *xs: ops.convex_upsample(*xs), jit_compile=True)
    hlo = upsample.experimental_get_compiler_ir(tf.ones([1, 2, 3, 5]), tf.ones([1, 2, 3, 36]))(stage="hlo")
    float32, factor = 2, 2
    assert struct.pack("=i4x4qi4x", float32, 1, 2, 3, 5, factor).hex() in hlo
