import numpy as np
import pytest
import tensorflow as tf
from scipy import interpolate, ndimage

from tests.peer_cases import every_case, replay
from tests.support import assert_all_close, assert_close, check_gradients, value_and_gradients
from tf_warp_ops import addons as tfa

CORNERS = np.float32([[[1, 1], [1, 6], [5, 2], [4, 5]]])


@every_case("blocks.npz", "addons.")
def test_recorded_case(case, backend):
    first_result = lambda *xs, **options: tfa.image.sparse_image_warp(*xs, **options)[0]  # noqa: E731
    replay(case, first_result if case["fn"].endswith("sparse_image_warp") else None)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float64])
@pytest.mark.parametrize(
    ("padding", "mode"), [("REFLECT", "mirror"), ("symmetric", "reflect"), ("CONSTANT", "constant")]
)
@pytest.mark.parametrize("sides", [(3, 5), (2, 4)], ids=str)
def test_filters_against_scipy(rng, sides, padding, mode, dtype):
    image = rng.integers(100, 256, (6, 7)).astype(dtype)
    y, x = (np.arange(side) - (side - 1) // 2 for side in sides)
    weights = np.exp(-(y[:, None] ** 2) / 2 / 1.5**2 - x**2 / 2 / 0.7**2).ravel()
    for actual, summary in [
        (tfa.image.mean_filter2d(image, sides, padding, 9), np.mean),
        (tfa.image.median_filter2d(image, sides, padding, 9), np.median),
        (tfa.image.gaussian_filter2d(image, sides, (1.5, 0.7), padding, 9), lambda v: v @ weights / weights.sum()),
    ]:
        expected = ndimage.generic_filter(np.float64(image), summary, sides, mode=mode, cval=9, origin=sides[0] % 2 - 1)
        assert actual.dtype == dtype
        assert_close(
            actual, np.floor(expected) if actual.dtype.is_integer else expected, 1e-9 if dtype != np.float16 else None
        )


def test_a_flat_image_stays_flat_and_no_sigma_is_no_blur(rng):
    for sigma in (0.3, 1, 2.7):
        np.testing.assert_array_equal(tfa.image.gaussian_filter2d(np.full((9, 9), 255, np.uint8), 7, sigma), 255)
    image = np.float32(rng.random((4, 5)))
    assert_close(tfa.image.gaussian_filter2d(image, sigma=0), image)


@pytest.mark.parametrize("name", ["mean_filter2d", "gaussian_filter2d", "median_filter2d"])
@pytest.mark.parametrize("sides", [[3, 5], [2, 1], 3], ids=str)
def test_a_tensor_as_filter_shape_in_a_graph(rng, name, sides):
    image, function = tf.constant(rng.standard_normal((2, 5, 6, 3)), tf.float32), getattr(tfa.image, name)
    traced = tf.function(lambda x, shape: function(x, shape), autograph=False)
    actual = value_and_gradients(lambda x: traced(x, tf.constant(sides)), [image])
    assert_all_close(actual, value_and_gradients(lambda x: function(x, sides), [image]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="filter_shape must be in"):
        traced(image, 0 * tf.constant(sides))


def test_the_median_of_a_nan_is_nan():
    median = tfa.image.median_filter2d([[1, 3, np.nan], [2, 5, 0], [7, 6, 4]])
    np.testing.assert_array_equal(median, [[3, np.nan, np.nan], [5, np.nan, np.nan], [5, 4, 5]])


def test_gradients_of_the_median_and_of_sigma(rng):
    image = rng.standard_normal((4, 5))
    check_gradients(
        rng,
        lambda x, s: tfa.image.median_filter2d(tfa.image.gaussian_filter2d(x, sigma=s), (3, 2), "CONSTANT"),
        [image, 0.8],
        1,
    )


@pytest.mark.parametrize(("order", "kernel", "sign"), [(1, "linear", -1), (2, "thin_plate_spline", 1), (3, "cubic", 1)])
@pytest.mark.parametrize(("axes", "smoothing"), [(1, 0), (2, 0), (3, 0.5)])
def test_spline_against_scipy_far_from_the_origin(rng, axes, smoothing, order, kernel, sign):
    points, queries = (np.float32(rng.uniform(1000, 3000, (1, n, axes))) for n in (20, 50))
    values = np.float32(rng.standard_normal((1, 20, 2)))
    expected = interpolate.RBFInterpolator(points[0], values[0], kernel=kernel, degree=1, smoothing=sign * smoothing)
    assert_close(tfa.image.interpolate_spline(points, values, queries, order, smoothing)[0], expected(queries[0]), 1e-4)


def test_spline_gradients(rng):
    inputs = [CORNERS + rng.random((2, 4, 2)), rng.standard_normal((2, 4, 1)), rng.uniform(0, 6, (1, 5, 2))]
    check_gradients(rng, lambda *xs: tfa.image.interpolate_spline(*xs, 2), inputs)


@pytest.mark.parametrize("xla", [False, True])
def test_a_sparse_warp_moves_its_control_points_and_pins_the_border(rng, xla):
    image, source = np.float32(rng.random((7, 9))), CORNERS + np.float32([[0, 1], [1, 0], [0, 0], [-1, 1]])
    function = lambda x, points: tfa.image.sparse_image_warp(x, points, CORNERS, num_boundary_points=2)  # noqa: E731
    warped, flow = tf.function(function, jit_compile=xla, autograph=False)(image, source)
    assert (warped.shape, flow.shape) == ((7, 9), (1, 7, 9, 2))
    assert_close(tf.gather_nd(warped, np.int32(CORNERS)), tf.gather_nd(image, np.int32(source)))
    assert_close(tf.gather_nd(flow[0], [[0, 0], [0, 4], [3, 8], [6, 8]]), np.zeros((4, 2)))
    assert np.any(value_and_gradients(lambda x, points: function(x, points)[0], [image, source])[2])


@pytest.mark.parametrize(
    "points",
    [[[1, 1]], [[0.1, 0.3], [0.2, 0.6], [0.7, 2.1], [1.1, 3.3]], [[1, 1], [1, 1], [2, 5], [4, 1]]],
    ids=["too few", "in a line", "coinciding"],
)
def test_singular_control_points(points):
    for function in (tfa.image.sparse_image_warp, tf.function(tfa.image.sparse_image_warp)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="control points are singular"):
            function(tf.ones([6, 7]), tf.constant([points], tf.float32) + 1, tf.constant([points], tf.float32))


def test_regularisation_allows_coinciding_points():
    points = np.float32([[[1, 1], [1, 1], [2, 5], [4, 1]]])
    assert_close(tfa.image.sparse_image_warp(tf.ones([6, 7]), points - 1, points, 2, 0.1)[1], np.ones((1, 6, 7, 2)))


@pytest.mark.parametrize("shape", [None, [None, None, None]], ids=["unknown rank", "unknown sizes"])
def test_in_a_dataset(rng, shape):
    def augment(x):
        x = tfa.image.translate_xy(tfa.image.shear_y(tfa.image.shear_x(x, 0.3, 1), -0.2, 2), [1, 2], 3)
        x = tfa.image.gaussian_filter2d(tfa.image.mean_filter2d(tfa.image.median_filter2d(x)))
        return x if shape is None else tfa.image.sparse_image_warp(x, CORNERS, CORNERS * 1.1, num_boundary_points=1)[0]

    images = [rng.integers(0, 256, size, np.uint8) for size in [(7, 8, 3), (9, 7) if shape is None else (9, 7, 1)]]
    dataset = tf.data.Dataset.from_generator(lambda: iter(images), output_signature=tf.TensorSpec(shape, tf.uint8))
    for image, result in zip(images, dataset.map(augment), strict=True):
        assert_close(result, augment(image), 1e-5)
