"""Moving points and flows by a matrix, and inverting flows."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import tf_warp_ops as ops
from tests.support import assert_close, every_refusal, first, last, value_and_gradients, wide, with_unknown_sizes

SIZES = {1: (40,), 2: (30, 40), 3: (12, 14, 16)}


def _pixels(size):
    """`[1, *size, R]`, with x first."""
    return np.stack(np.meshgrid(*map(np.arange, size), indexing="ij")[::-1], -1)[None].astype(np.float64)


def _matrices(rng, count, rank, projective=True):
    matrix = np.eye(rank + 1) + 0.1 * rng.standard_normal((count, rank + 1, rank + 1))
    matrix[:, rank] = np.eye(rank + 1)[rank] + 1e-3 * projective * rng.standard_normal((count, rank + 1))
    return matrix


def _applied(matrix, points):
    moved = np.einsum("nij,n...j->n...i", matrix, np.concatenate([points, np.ones_like(points[..., :1])], -1))
    return moved[..., :-1] / moved[..., -1:]


@pytest.mark.parametrize("rank", SIZES)
@pytest.mark.parametrize("projective", [False, True])
def test_transform_points_applies_the_inverse(rng, backend, rank, projective):
    matrix, points = _matrices(rng, 2, rank, projective), rng.uniform(0, 50, (2, 3, 4, rank))
    given = matrix if projective else matrix[:, :rank]
    assert_close(ops.transform_points(points, given), _applied(np.linalg.inv(matrix), points))
    assert_close(ops.transform_points(np.float32(points), given), _applied(np.linalg.inv(matrix), points))
    assert_close(
        with_unknown_sizes(ops.transform_points, [points, given])(points, given),
        _applied(np.linalg.inv(matrix), points),
    )
    for alone in (points[0, 0], points[0, 0, 0]):
        assert_close(ops.transform_points(alone, given[0]), _applied(np.linalg.inv(matrix[:1]), alone[None])[0])


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_a_point_lands_where_its_pixel_does(indexing):
    image, matrix = np.zeros((9, 12, 1), np.float32), [[0, 0.5, 1], [-1, 0, 8]]
    image[3, 4] = 1
    moved = ops.transform(image, matrix, (14, 14), indexing=indexing)[..., 0]
    point = wide(ops.transform_points([4, 3] if indexing == "xy" else [3, 4], matrix, indexing=indexing))
    assert moved[tuple(int(x) for x in (point[::-1] if indexing == "xy" else point))] == 1


@pytest.mark.parametrize("singular", [[[1, 2, 3], [2, 4, 5]], [[0.1, 0.7, 3], [0.3, 2.1, 5]], [[0, 0, 0], [0, 0, 0]]])
def test_a_singular_matrix_gives_nan_for_its_own_element(backend, singular):
    matrix = np.float32([singular, [[1e-4, 0, 500], [0, 1e-4, 0]]])
    for function, x in [(ops.transform_points, tf.ones((2, 3, 2))), (ops.transform_flow, tf.ones((2, 3, 4, 2)))]:
        results = value_and_gradients(function, [x, matrix])
        assert np.isnan(results[0][0]).all()
        assert all(np.isfinite(each[1]).all() for each in results)


@pytest.mark.parametrize("rank", SIZES)
def test_transform_flow_of_an_affine_motion(rng, backend, rank):
    """Such a flow is sampled exactly, so the result is that of the matrices' product."""
    motion, matrix, second = _matrices(rng, 2, rank, False), _matrices(rng, 2, rank), _matrices(rng, 2, rank)
    pixels, size = np.repeat(_pixels(SIZES[rank]), 2, 0), [n - 3 for n in SIZES[rank]]
    flow, new = _applied(motion, pixels) - pixels, np.repeat(_pixels(size), 2, 0)
    inside = ops.inside_mask(_applied(matrix, new), SIZES[rank], tolerance=0).numpy()
    assert inside.mean() > 0.3
    for other, given in [(second, second), (matrix, None)]:
        expected = _applied(np.linalg.inv(other) @ motion @ matrix, new) - new
        assert_close(ops.transform_flow(flow, matrix, size, second=given)[inside], expected[inside], 1e-10)


def test_transform_flow_in_other_layouts(rng):
    flow, matrix = np.float32(rng.standard_normal((2, 5, 6, 2))), _matrices(rng, 2, 2)
    expected = ops.transform_flow(flow, matrix, boundary="edge")
    assert_close(last(ops.transform_flow(first(flow), matrix, boundary="edge", data_format="channels_first")), expected)
    assert_close(ops.transform_flow(flow[1], matrix[1], boundary="edge"), expected[1])
    swapped = matrix[:, [1, 0, 2]][:, :, [1, 0, 2]]
    assert_close(ops.transform_flow(flow[..., ::-1], swapped, boundary="edge", indexing="ij")[..., ::-1], expected)
    assert ops.transform_flow(tf.cast(flow, tf.float16), matrix).dtype == tf.float16


def _turned(points, centre, angle, zoom=1):
    offsets = (points[..., 0] - centre[0] + 1j * (points[..., 1] - centre[1])) * zoom * np.exp(1j * angle)
    return np.stack([offsets.real + centre[0], offsets.imag + centre[1]], -1)


def _swirled(points, turn):
    centre = np.array([60, 45])
    return _turned(points, centre, turn * np.exp(-np.sum((points - centre) ** 2, -1) / 2 / 18**2))


MAPS = {
    "shift": ((90, 120), lambda p: p + np.array([70.5, -30])),
    "zoom in": ((90, 120), lambda p: _turned(p, (50, 40), 0, 6)),
    "zoom out": ((90, 120), lambda p: _turned(p, (50, 40), 0.3, 0.15)),
    "quarter turn": ((90, 120), lambda p: _turned(p, (60, 45), np.pi / 2)),
    "half turn": ((90, 120), lambda p: _turned(p, (70, 45), np.pi, 1.3)),
    "swirl": ((90, 120), lambda p: _swirled(p, 4)),
    "waves": ((90, 120), lambda p: p + 9.5 * np.sin(p / 10) + 25),
    "shears": ((90, 120), lambda p: (q := p + [20, 0] * np.sin(p[..., 1:] / 9)) + [0, 15] * np.sin(q[..., :1] / 11)),
    "perspective": ((90, 120), lambda p: 3 * p / (1 + p @ [[0.02], [0.01]])),
    "signal": ((500,), lambda p: p + 49 * np.sin(p / 50)),
    "volume": ((20, 24, 28), lambda p: np.roll(1.4 * p + 3 * np.sin(p / 3), 1, -1)),
}


@pytest.mark.parametrize("name", MAPS)
def test_invert_flow(name):
    size, function = MAPS[name]
    pixels = _pixels(size)
    flow = np.float32(function(pixels) - pixels)
    inverse = ops.invert_flow(flow)
    inside = ops.inside_mask(pixels + inverse, size).numpy()
    assert np.isfinite(inverse).all()
    assert np.abs(ops.compose_flows(inverse, flow)[inside]).max() < 0.01
    # No pixel that something lands on was sent outside instead.
    landed = np.round(function(pixels)[(0, *[slice(8, -8)] * len(size))]).reshape(-1, len(size)).astype(int)[:, ::-1]
    assert inside[(0, *landed[np.all((landed >= 0) & (landed < size), 1)].T)].all()


@pytest.mark.parametrize(("sigma", "speed"), [(6, 20), (25, 80)])
def test_invert_flows_that_nearly_fold(sigma, speed):
    """They enlarge some parts twentyfold, and squeeze others into curved lines."""
    noise = np.random.default_rng(1).standard_normal((40, 90, 120, 2))
    velocity = ndimage.gaussian_filter(noise, (0, sigma, sigma, 0), mode="wrap")
    flows = ops.integrate_flow(np.float32(speed * velocity / np.abs(velocity).max((1, 2, 3), keepdims=True)), steps=8)
    moved = _pixels((90, 120)) + flows.numpy()
    across, down = np.diff(moved, axis=2), np.diff(moved, axis=1)
    corners = [np.stack([a, b], -1) for a in (across[:, 1:], across[:, :-1]) for b in (down[:, :, 1:], down[:, :, :-1])]
    flows = flows[np.linalg.det(corners).min((0, 2, 3)) > 0]
    assert len(flows) >= 5
    inverse = ops.invert_flow(flows)
    inside = ops.inside_mask(_pixels((90, 120)) + inverse, (90, 120))
    assert np.abs(ops.compose_flows(inverse, flows)[inside]).max() < 0.01


def test_invert_flow_in_other_layouts(rng, backend):
    flow = ops.blur(np.float32(4 * rng.standard_normal((2, 9, 11, 2))), 2.0)
    expected = ops.invert_flow(flow, iterations=5)
    assert_close(last(ops.invert_flow(first(flow), iterations=5, data_format="channels_first")), expected)
    assert_close(ops.invert_flow(flow[1, ..., ::-1], iterations=5, indexing="ij")[..., ::-1], expected[1])


def test_the_inverse_of_a_flow_that_folds_is_finite(rng):
    flows = np.float32([30 * rng.standard_normal((9, 11, 2)), 3 - _pixels((9, 11))[0]])
    assert all(np.isfinite(x).all() for x in value_and_gradients(ops.invert_flow, [flows]))


FLOW, EYE = np.zeros((2, 4, 5, 2), np.float32), np.eye(3, dtype=np.float32)


@every_refusal(
    [
        (ValueError, "points must have shape", lambda: ops.transform_points(np.zeros((2, 5, 4)), EYE)),
        (ValueError, "matrix must have shape", lambda: ops.transform_points(FLOW, [EYE] * 3)),
        (TypeError, "points is float16", lambda: ops.transform_points(np.float16(FLOW), EYE)),
        (TypeError, "matrix is float16", lambda: ops.transform_points(FLOW, np.float16(EYE))),
        (ValueError, "second must have shape", lambda: ops.transform_flow(FLOW, EYE, second=np.eye(4))),
        (ValueError, "flow must have shape", lambda: ops.transform_flow(np.zeros((2, 4, 5, 3)), EYE)),
        (ValueError, "validity channel", lambda: ops.invert_flow(np.zeros((2, 4, 5, 3)))),
        (ValueError, "iterations must be in", lambda: ops.invert_flow(FLOW, iterations=-1)),
    ]
)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()
