import numpy as np
import pytest
import tensorflow as tf
from scipy import linalg

import tf_warp_ops as ops
from tests.peer_cases import every_case, replay
from tests.sampling import reference
from tests.support import FLOATS, assert_close, every_refusal, first, last, noise, wide

SIZES = [(9,), (6, 7), (4, 5, 6)]
PLANES = {"data_format": "channels_first"}


@every_case("blocks.npz", "compose_flows", "integrate_flow", "jacobian_determinant")
def test_recorded_case(case, backend):
    replay(case)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("size", "indexing", "boundary"), list(zip(SIZES, ["xy", "ij", "xy"], ["wrap", "edge", "constant"], strict=True))
)
def test_compose(rng, size, indexing, boundary, dtype):
    a, b = (noise(rng, (2, *size, len(size)), dtype) for _ in range(2))
    how = {"indexing": indexing, "boundary": boundary}
    expected = wide(a) + reference.sample(wide(b), reference.grid(size, indexing) + wide(a), **how)
    assert ops.compose_flows(a, b, **how).dtype == dtype
    assert_close(ops.compose_flows(a, b, **how), expected)
    assert_close(last(ops.compose_flows(first(a), first(b), **how, **PLANES)), expected)


def test_either_flow_may_serve_the_whole_batch(rng):
    many, one = noise(rng, (3, 4, 5, 2)), noise(rng, (1, 4, 5, 2))
    traced = tf.function(ops.compose_flows).get_concrete_function(*[tf.TensorSpec([None, 4, 5, 2])] * 2)
    for function in (ops.compose_flows, traced):
        assert_close(function(many, one), ops.compose_flows(many, tf.repeat(one, 3, 0)))
        assert_close(function(one, many), ops.compose_flows(tf.repeat(one, 3, 0), many))


def test_a_linear_velocity_integrates_to_the_matrix_exponential():
    generator, points = np.array([[0.1, -0.4], [0.3, -0.2]]), reference.grid((41, 41)) - 20
    flow = ops.integrate_flow(points @ generator.T, steps=16)
    middle = np.s_[:, 14:27, 14:27]
    assert_close(flow[middle], (points @ linalg.expm(generator).T - points)[middle], 1e-4)
    assert_close(ops.jacobian_determinant(flow)[middle], np.full((1, 13, 13), np.exp(np.trace(generator))), 1e-4)


def test_integration_does_not_fold_and_has_an_inverse(rng):
    velocity = ops.resize(noise(rng, (1, 6, 6, 2)) * 9, (64, 64), interpolation="bspline")
    flow, inverse = (ops.integrate_flow(v, boundary="edge") for v in (velocity, -velocity))
    assert np.min(ops.jacobian_determinant(velocity)) < 0 < np.min(ops.jacobian_determinant(flow))
    assert np.abs(ops.compose_flows(flow, inverse)[:, 16:-16, 16:-16]).mean() < 0.02 * np.abs(flow).mean()


@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_half_types_are_integrated_in_float32(rng, dtype):
    velocity = noise(rng, (1, 6, 7, 2), dtype)
    assert ops.integrate_flow(velocity, 20).dtype == dtype
    assert_close(ops.integrate_flow(velocity, 20), ops.integrate_flow(wide(velocity), 20))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [*SIZES, (2, 2)])
def test_jacobian_determinant(rng, size, dtype):
    flow, rank = noise(rng, (2, *size, len(size)), dtype), len(size)
    expected = np.linalg.det(np.eye(rank) + np.stack([np.gradient(wide(flow), axis=1 + k) for k in range(rank)], -1))
    assert_close(ops.jacobian_determinant(flow, indexing="ij"), expected)
    assert_close(ops.jacobian_determinant(first(flow[..., ::-1]), **PLANES), expected)


def test_a_volume_of_one_slice_has_the_determinant_of_its_image(rng):
    flow = noise(rng, (1, 1, 4, 5, 3))
    assert_close(ops.jacobian_determinant(flow)[:, 0], ops.jacobian_determinant(flow[:, 0, ..., :2]))


FLOW = np.ones((2, 4, 5, 2), np.float32)


@every_refusal(
    [
        (ValueError, "second must have shape", lambda: ops.compose_flows(FLOW, FLOW[:, :3])),
        (ValueError, "first must have shape", lambda: ops.compose_flows(FLOW[..., :1], FLOW)),
        (ValueError, "batch size", lambda: ops.compose_flows(np.ones((3, 4, 5, 2)), FLOW)),
        (ValueError, "velocity must have shape", lambda: ops.integrate_flow(FLOW[..., :1])),
        (ValueError, r"steps must be in \[0, 64\]", lambda: ops.integrate_flow(FLOW, -1)),
        (TypeError, "steps must be an integer", lambda: ops.integrate_flow(FLOW, 2.5)),
        (ValueError, "flow must have shape", lambda: ops.jacobian_determinant(FLOW[..., :1])),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()
