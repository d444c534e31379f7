"""Blur and the three measures, against NumPy, TensorFlow and recorded peers."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.peer_cases import every_case, replay
from tests.similarity import reference
from tests.support import (
    BOUNDARIES,
    assert_adjoint,
    assert_all_close,
    assert_close,
    central_difference,
    check_gradients,
    first,
    last,
    noise,
    value_and_gradients,
    wide,
)

OPTIONS = {
    "blur": {"sigma": 2.0},
    "box": {},
    "ssim": {"max_val": 4.0},
    "box_ssim": {"max_val": 4.0, "sigma": None},
    "local_ncc": {},
    "census_distance": {"max_val": 200.0},
}
NAMES = {"box": "blur", "box_ssim": "ssim"}
every_kind = pytest.mark.parametrize("kind", OPTIONS)


def _both(kind, **options):
    """The function and its reference, and their number of images."""
    name = NAMES.get(kind, kind)
    functions = (functools.partial(getattr(module, name), **OPTIONS[kind] | options) for module in (ops, reference))
    return *functions, 1 if name == "blur" else 2


def _check(rng, kind, shape, dtype=tf.float32, **options):
    """The values against the reference, and each gradient against the reference's central difference."""
    function, expected, count = _both(kind, **options)
    inputs = [noise(rng, shape, dtype) for _ in range(count)]
    wanted = expected(*inputs)
    upstream = noise(rng, wanted.shape, dtype)
    actual, *gradients = value_and_gradients(function, inputs, upstream)
    assert_close(actual, wanted)
    for i, gradient in enumerate(gradients):
        tangents = [rng.standard_normal(shape) * (j == i) for j in range(count)]
        slope = central_difference(expected, [wide(x) for x in inputs], tangents)
        terms = wide(gradient) * tangents[i]
        assert terms.sum() == pytest.approx(np.sum(slope * wide(upstream)), abs=2e-5 * np.linalg.norm(terms) + 1e-8)


@every_kind
@pytest.mark.parametrize("boundary", [*BOUNDARIES, None])
def test_against_the_definition(rng, backend, kind, boundary):
    _check(rng, kind, (2, 9, 21, 3), size=(5, 3), boundary=boundary)
    if kind != "census_distance":
        _check(rng, kind, (2, 23, 2), tf.float64, size=(7,), boundary=boundary)
        _check(rng, kind, (1, 6, 5, 7, 2), size=(3, 5, 3), boundary=boundary)


@pytest.mark.parametrize("kind", ["ssim", "box_ssim", "local_ncc", "census_distance"])
@pytest.mark.parametrize("boundary", [*BOUNDARIES, None])
def test_small_square_windows(rng, kind, boundary):
    """A GPU has kernels of their own for these, which the census takes only for large images."""
    census = kind == "census_distance"
    _check(rng, kind, (2, 365, 367, 1) if census else (2, 37, 101, 3), size=5 if census else 3, boundary=boundary)
    _check(rng, kind, (3, 2 + (boundary is None), 3, 1 if census else 41), size=3, boundary=boundary)


@pytest.mark.parametrize("kind", ["box_ssim", "local_ncc", "census_distance"])
@pytest.mark.parametrize("boundary", [*BOUNDARIES, None])
def test_nan_reaches_the_gradient_of_its_own_windows_alone(rng, kind, boundary):
    function = _both(kind, size=3, boundary=boundary)[0]
    a, b = np.float32(rng.standard_normal((2, 2, 13, 40, 1)))
    a[0, 6, 25] = b[1, 0, 17] = a[0, 12, 39] = np.nan
    for actual in value_and_gradients(function, [a, b])[1:]:
        assert np.isnan(actual[0, 5:8, 24:27]).all()
        assert np.isnan(actual[1, :2, 16:19]).all()
        assert np.isfinite(actual[:, :, 2:15]).all()
        assert np.isfinite(actual[:, :, 28:37]).all()
        assert np.isfinite(actual[0, 2:4]).all()
        assert np.isfinite(actual[1, 3:11]).all()


@every_kind
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_windows_that_are_wider_than_the_image(rng, backend, kind, boundary):
    _check(rng, kind, (1, 4, 5, 1), size=(23, 13), boundary=boundary)
    _check(rng, kind, (2, 5, 1, 3), size=(5, 9), boundary=boundary)


@pytest.mark.parametrize("kind", [kind for kind in OPTIONS if kind != "census_distance"])
@pytest.mark.parametrize("boundary", [*BOUNDARIES, None])
def test_windows_that_are_too_wide_for_tiles(rng, kind, boundary):
    options = {"sigma": 40.0} if kind in ("blur", "ssim") else {}
    _check(rng, kind, (2, 400, 3, 2), size=(141, 3), boundary=boundary, **options)
    _check(rng, kind, (1, 140 if boundary is None else 50, 1), tf.float64, size=(139,), boundary=boundary, **options)


@every_kind
@pytest.mark.parametrize("seed", range(6))
def test_odd_sizes_across_tiles(kind, seed):
    rng = np.random.default_rng(seed)
    census = kind == "census_distance"
    lengths = [(70, 140), (4500,), (29, 30, 70), (9, 11), (55, 401), (5, 40, 9)][0 if census else seed]
    channels = [1, 3][seed % 2] if census else [3, 1, 1, 70, 1, 2][seed]
    size = [int(k) for k in rng.choice([1, 3, 5, 13] if len(lengths) < 3 else [1, 3, 5], len(lengths))]
    size[-1] = max(size[-1], 3)
    _check(rng, kind, (1, *(n + seed for n in lengths), channels), size=size, boundary=[*BOUNDARIES, None][seed])


@every_kind
def test_channels_first_and_one_image(rng, backend, kind):
    function, _, count = _both(kind, size=(3, 5), boundary="reflect")
    inputs = [noise(rng, (2, 6, 7, 3)) for _ in range(count)]
    expected = value_and_gradients(function, inputs)
    planar = value_and_gradients(lambda *xs: last(function(*map(first, xs), data_format="channels_first")), inputs)
    assert_all_close(planar, expected)
    assert_close(function(*(x[1] for x in inputs)), expected[0][1])


@every_kind
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.uint8], ids=lambda dtype: dtype.name)
def test_types(rng, kind, dtype):
    function, expected, count = _both(kind, size=3)
    inputs = [tf.cast(rng.integers(0, 9, (1, 5, 6, 3)), dtype) for _ in range(count)]
    actual = function(*inputs)
    assert actual.dtype == (dtype if count == 1 and dtype.is_floating else tf.float32)
    assert_close(actual, expected(*inputs))


def test_a_prediction_in_a_half_type_beside_a_float32_target(rng):
    a, b = noise(rng, (1, 5, 6, 3)), noise(rng, (1, 5, 6, 3), tf.bfloat16)
    assert_close(ops.local_ncc(a, b, 3), reference.local_ncc(a, b, 3))


@every_case("similarity.npz")
def test_recorded_case(case, backend):
    squared = lambda *xs, **options: ops.local_ncc(*xs, **options) ** 2  # noqa: E731
    replay(case, squared if case["fn"] == "local_ncc" else None)


def test_the_mean_of_ssim_is_tensorflows(rng):
    a = np.float32(rng.uniform(0, 255, (2, 20, 23, 3)))
    b = np.float32(0.7 * a + rng.uniform(0, 70, a.shape))
    actual = value_and_gradients(lambda a, b: 1e4 * tf.reduce_mean(ops.ssim(a, b, 255), [1, 2, 3]), [a, b])
    assert_all_close(actual, value_and_gradients(lambda a, b: 1e4 * tf.image.ssim(a, b, 255), [a, b]), 1e-4)


def test_the_default_size_covers_three_deviations(rng):
    x = noise(rng, (1, 12, 14, 1))
    assert_close(ops.blur(x, (0.5, 1.1)), reference.blur(x, (0.5, 1.1), (5, 9)))
    assert_close(ops.blur(x, 0), x)
    assert_close(ops.blur(x, tf.constant([0.5, 1.1])), ops.blur(x, (0.5, 1.1)))


@pytest.mark.parametrize("brightness", [0, 0.7, 255, 3000, 1e6])
@pytest.mark.parametrize("size", [(9, 9, 9), (3, 1, 141), (1, 3, 3)], ids=str)
def test_ncc_on_flat_tissue(rng, backend, brightness, size):
    """There are regions that are flat, nearly flat and textured, beside a black background and a hot pixel."""
    shape = (1, 12, 14, 40, 1)
    a, b = rng.standard_normal((2, *shape))
    grain = np.repeat([0, 1e-7 * brightness, 1e-3, 1], 10)[:, None]
    a, b = np.float32(brightness + grain * a), np.float32(brightness / 3 + grain * (0.5 * b - a))
    a[:, :2], b[:, :, :3], a[0, 7, 8, 15] = 0, 0, 2 * brightness
    function = functools.partial(ops.local_ncc, size=size, boundary="reflect")
    actual = value_and_gradients(function, [a, b])
    assert_close(actual[0], reference.local_ncc(a, b, size, "reflect"), 1e-4)
    assert np.abs(actual[0]).max() <= 1
    assert_all_close(actual[1:], value_and_gradients(function, [wide(a), wide(b)])[1:], 1e-3)


def test_the_census_of_a_pixel_whose_square_overflows(rng):
    a, b = np.float32(rng.random((2, 1, 5, 6, 1)))
    a[0, 2, 3] = 1e30
    assert_close(ops.census_distance(a, b, 255, size=3), reference.census_distance(a, b, 255, 3))


def test_ncc_of_related_images_stays_within_one(rng, backend):
    a = noise(rng, (1, 30, 40, 2))
    assert 1 - 1e-5 < np.min(ops.local_ncc(a, 3 * a)) <= np.max(ops.local_ncc(a, 3 * a)) <= 1


@every_kind
@pytest.mark.parametrize("size", [(3, 5), (1, 131)], ids=str)
def test_nan_reaches_its_own_windows_alone(rng, kind, size):
    function, expected, count = _both(kind, size=(3, 5) if kind == "census_distance" else size, boundary="reflect")
    inputs = np.float32(rng.standard_normal((count, 1, 11, 300, 1)))
    inputs[0, 0, 5, 170] = np.nan
    assert_close(function(*inputs), expected(*inputs))


@pytest.mark.parametrize("boundary", [*BOUNDARIES, None])
@pytest.mark.parametrize("sigma", [None, 1.3])
def test_the_adjoint_of_blur(rng, boundary, sigma):
    assert_adjoint(rng, lambda x: ops.blur(x, sigma, (7, 3), boundary=boundary), noise(rng, (2, 9, 3, 5), tf.float64))


@pytest.mark.parametrize("sigma", [None, 3e4])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_an_enormous_window_costs_no_more_than_the_image(rng, backend, boundary, sigma):
    """Padded by this window, the image would take 160 GB."""
    size, x = 200_001, 0.7 + noise(rng, (1, 7, 9, 1))
    weights = np.exp(-0.5 * ((np.arange(size) - size // 2) / (sigma or np.inf)) ** 2)

    def matrix(n):
        shown = np.pad(np.arange(1, n + 1), size // 2, boundary)
        return np.stack([np.bincount(shown[i : i + size], weights, n + 1)[1:] for i in range(n)]) / weights.sum()

    expected = np.einsum("iy,jx,nyxc->nijc", matrix(7), matrix(9), wide(x))
    np.testing.assert_allclose(ops.blur(x, sigma, size, boundary=boundary), expected, 1e-4)


@pytest.mark.parametrize("kind", ["ssim", "local_ncc"])
@pytest.mark.parametrize("watched", [[0], [1], [0, 1]], ids=str)
def test_a_graph_keeps_the_slopes_of_one_watched_image(rng, kind, watched):
    function = _both(kind, size=3, boundary=None)[0]
    inputs = [noise(rng, (2, 5, 6, 2), tf.float64) for _ in range(2)]

    def first_order(*varied):
        return value_and_gradients(
            lambda *xs: function(*(xs[watched.index(i)] if i in watched else x for i, x in enumerate(inputs))), varied
        )

    def second_order(*varied):
        return value_and_gradients(lambda *xs: sum(first_order(*xs)[1:]) ** 2, varied)

    varied = [inputs[i] for i in watched]
    traced = tf.function(first_order, autograph=False).get_concrete_function(*varied)
    assert [op.type for op in traced.graph.get_operations()].count("WarpOpsMeasure") == 1
    assert_all_close(traced(*varied), first_order(*varied))
    if len(watched) == 2:
        assert_all_close(tf.function(second_order, autograph=False)(*varied), second_order(*varied))


def test_gradients_of_sigma_and_max_val(rng):
    inputs = [*rng.standard_normal((2, 1, 5, 6, 1)), [0.8, 1.3], 5.0]
    check_gradients(rng, lambda a, b, sigma, top: ops.ssim(a, b, top, size=3, sigma=sigma), inputs)


def test_tensors_as_sigma_and_max_val_in_a_graph(rng):
    a, b = noise(rng, (2, 1, 6, 7, 3))
    traced = tf.function(lambda sigma, top: ops.ssim(a, b, top, size=5, sigma=sigma))
    assert_close(traced(tf.constant(0.9), tf.constant(4)), reference.ssim(a, b, 4, 5, 0.9))
    with pytest.raises(tf.errors.InvalidArgumentError, match="max_val must be finite and positive"):
        traced(tf.constant(0.9), tf.constant(0))
