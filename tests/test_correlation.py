import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests import reference
from tests.support import (
    FLOATS,
    TOLERANCE,
    assert_adjoint,
    assert_all_close,
    assert_close,
    first,
    last,
    noise,
    value_and_gradients,
    wide,
)

NETWORKS = {
    "pwc": (196, {"window": ((-4, 4), (-4, 4))}),
    "flownetc": (32, {"window": ((-10, 10), (-10, 10)), "dilation": 2}),
    "dispnet": (19, {"window": ((0, 0), (-47, 0))}),
    "gwcnet": (320, {"window": ((0, 0), (-47, 0)), "groups": 40}),
}


def _correlation(window, planes, **options):
    """A function of channels_last maps, which runs on planes if asked."""
    if planes:
        return lambda a, b: last(ops.correlation(first(a), first(b), window, data_format="channels_first", **options))
    return lambda a, b: ops.correlation(a, b, window, **options)


def _check_correlation(rng, shape, dtype, window, planes=False, **options):
    a, b = noise(rng, shape, dtype), noise(rng, shape, dtype)
    function = _correlation(window, planes, **options)
    assert function(a, b).dtype == dtype
    assert_close(function(a, b), reference.correlation(a, b, window, **options))
    assert_adjoint(rng, lambda x: function(x, b), a)
    assert_adjoint(rng, lambda x: function(a, x), b)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("network", NETWORKS)
def test_published_networks(rng, network, dtype):
    channels, options = NETWORKS[network]
    _check_correlation(rng, (2, 9, 70, channels), dtype, normalize="sqrt", **options)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("groups", [1, 2])
def test_groups_too_narrow_for_a_vector(rng, groups, channels, dtype):
    _check_correlation(rng, (2, 9, 41, groups * channels), dtype, ((-3, 3), (-3, 3)), groups=groups, dilation=groups)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("window", [((-4, 4), (-4, 4)), ((-1, 2), (-3, 2)), ((0, 0), (-47, 0))])
def test_rows_that_fill_whole_vectors(rng, window, dtype):
    _check_correlation(rng, (2, 7, 36, 16), dtype, window)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("dilation", [1, 2, 3])
@pytest.mark.parametrize("columns", [(-4, 4), (-3, 2), (-2, 9), (3, 5), (-41, 0)])
def test_half_planes_that_fill_whole_vectors(rng, columns, dilation, dtype):
    """The GPU moves four pixels at once, wherever among them a window starts."""
    rows = (0, 0) if columns[0] < -4 else (-2, 1)
    _check_correlation(rng, (2, 9, 76, 2 * 67), dtype, (rows, columns), True, dilation=dilation, groups=2)


@pytest.mark.parametrize("planes", [False, True])
@pytest.mark.parametrize(
    ("shape", "window", "dilation"),
    [
        ((1, 23, 531, 5), ((-2, 1), (-3, 2)), 1),
        ((2, 40, 270, 3), ((-1, 2), (0, 1)), 3),
        ((1, 5, 300, 6), ((-1, 1), (-2, 2)), 170),
        ((1, 4, 20, 4), ((-6, 6), (18, 23)), 1),
    ],
)
def test_long_rows_and_windows_that_leave_the_image(rng, shape, window, dilation, planes):
    _check_correlation(rng, shape, tf.float32, window, planes, dilation=dilation)


@pytest.mark.parametrize("planes", [False, True])
@pytest.mark.parametrize("width", range(1, 12))
def test_every_width_of_window_on_tall_images(rng, width, planes):
    """The CPU takes rows in threes, and has a loop for each width."""
    _check_correlation(rng, (1, 46 + width % 3, 37, 7), tf.float32, ((-2, 1), (-3, width - 4)), planes)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(
    ("size", "channels", "window", "dilation", "groups"),
    [
        ((14, 275), 9, ((-1, 1), (-2, 3)), 1, 1),
        ((19, 50), 22, ((-3, 2), (-5, 5)), 2, 2),
        ((9, 7), 8, ((-4, 4), (-2, 2)), 1, 1),
        ((6, 40), 10, ((0, 0), (-21, 0)), 1, 2),
    ],
)
def test_gradients_of_planes(rng, size, channels, window, dilation, groups, dtype):
    """The CPU takes tiles of rows and channels, and the ends of a row apart from its middle."""
    a, b = (noise(rng, (2, channels, *size), dtype) for _ in range(2))

    def function(a, b):
        return ops.correlation(a, b, window, dilation=dilation, groups=groups, data_format="channels_first")

    upstream = noise(rng, function(a, b).shape, dtype)
    with ops.portable():
        expected = value_and_gradients(function, [wide(a), wide(b)], wide(upstream))
    assert_all_close(value_and_gradients(function, [a, b], upstream), expected)


@pytest.mark.parametrize("seed", range(40))
def test_correlation_sweep(seed, backend):
    rng = np.random.default_rng(seed)
    groups, longest = int(rng.choice([1, 1, 2, 3])), 30 if backend == "native" else 4
    shape = (
        rng.integers(1, 3),
        rng.integers(1, 14),
        rng.integers(1, 45),
        groups * rng.choice([1, 3, 4, 8, 13, 16, 33, 40]),
    )
    window = [
        (low, low + rng.integers(longest) // (1 + axis % 2)) for axis, low in enumerate(rng.integers(-8, 3, 2), seed)
    ]
    options = {
        "dilation": int(rng.integers(1, 4)),
        "groups": groups,
        "normalize": str(rng.choice(["mean", "sqrt", "sum"])),
    }
    _check_correlation(rng, shape, tf.float32, window, planes=seed % 3 == 0, **options)


@pytest.mark.parametrize("seed", range(24))
def test_correlation_cost_sweep(seed, backend):
    rng = np.random.default_rng(seed)
    options = [
        int(n)
        for n in (rng.choice([1, 3, 5]), rng.integers(4), rng.integers(1, 4), rng.integers(1, 3), rng.integers(6))
    ]
    a, b = (noise(rng, (2, 11, 13, 5)) for _ in range(2))

    def function(a, b):
        if seed % 2:
            return last(ops.correlation_cost(first(a), first(b), *options, "channels_first"))
        return ops.correlation_cost(a, b, *options)

    assert_close(function(a, b), reference.correlation_cost(a, b, *options))
    assert_adjoint(rng, lambda x: function(x, b), a)
    assert_adjoint(rng, lambda x: function(a, x), b)


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.float32), (8, np.float32), (8, np.float16), (64, np.float32)])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("planes", [False, True])
def test_a_non_finite_pixel_stays_in_its_window(planes, poison, channels, dtype):
    a, b = np.ones((2, 1, 6, 24, channels), dtype)
    a[0, 0, 0, 1] = b[0, 3, 12, 2] = poison
    actual = value_and_gradients(_correlation(1, planes), [a, b], tf.ones([1, 6, 24, 9], dtype))
    assert [np.sum(~np.isfinite(x)) for x in actual] == [4 + 9, 9, 4]
    np.testing.assert_array_equal(actual[0][0, 0, 0], [0, 0, 0, 0, poison, poison, 0, poison, poison])


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize(
    ("channels", "radius", "roughness", "order"), [(5, 1, 1, "yx"), (64, 4, 0.5, "xy"), (132, 2, 9, "xy")]
)
def test_lookup(rng, channels, radius, roughness, order, dtype):
    a, b = noise(rng, (2, 7, 11, channels), dtype), noise(rng, (2, 9, 13, channels), dtype)
    coords = np.float32(reference.grid((7, 11)) + roughness * rng.standard_normal((2, 7, 11, 2)))
    function = lambda a, b, c: ops.correlation_lookup(a, b, c, radius, 5, window_order=order)  # noqa: E731
    actual = value_and_gradients(function, [a, b, coords])
    tolerance = TOLERANCE[dtype if dtype.size == 2 else tf.float32] * 2  # Pooled levels are rounded too.
    assert_close(actual[0], reference.correlation_lookup(a, b, coords, radius, 5, order), tolerance)
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, [wide(a), wide(b), wide(coords)]), tolerance)


def test_lookup_at_whole_and_non_finite_coordinates(rng):
    a, b = noise(rng, (1, 4, 5, 3)), noise(rng, (1, 4, 5, 3))
    coords = np.float32(reference.grid((4, 5)))
    coords[0, 0, :3, 0] = np.nan, np.inf, -1e30
    function = lambda a, b, c: ops.correlation_lookup(a, b, c, 2, 2)  # noqa: E731
    actual = value_and_gradients(function, [a, b, coords])
    assert not np.any(actual[0][0, 0, :3])
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, [a, b, coords]))


def test_a_nan_feature_reaches_only_the_pixels_that_it_reads():
    function = lambda b: ops.correlation_lookup(np.full((1, 1, 1, 1), np.nan, np.float32), b, [[[[1.0, 1.0]]]], 0, 1)  # noqa: E731
    gradient = value_and_gradients(function, [tf.ones([1, 3, 3, 1])])[1]
    np.testing.assert_array_equal(gradient[0, ..., 0], [[0, 0, 0], [0, np.nan, 0], [0, 0, 0]])


def test_lookup_takes_a_ready_pyramid_and_channels_first(rng):
    a, b, coords = noise(rng, (2, 6, 8, 4)), noise(rng, (2, 6, 8, 4)), 3 + noise(rng, (1, 6, 8, 2))
    pyramid = [first(b), first(tf.nn.avg_pool2d(b, 2, 2, "VALID"))]
    actual = ops.correlation_lookup(first(a), pyramid, coords, 1, data_format="channels_first")
    assert_close(last(actual), reference.correlation_lookup(a, b, coords, 1, 2))


def test_lookup_in_a_loop_with_unknown_sizes(rng):
    def refine(a, b, loop):
        start = ops.flow_to_coords(tf.zeros_like(a[..., :2]))
        step = lambda i, c: (i + 1, c + 0.1 * ops.correlation_lookup(a, b, c, 1, 3)[..., 3:5])  # noqa: E731
        return loop(lambda i, c: i < 3, step, (0, start))[1]

    inputs = [noise(rng, (2, 7, 9, 4)), noise(rng, (2, 7, 9, 4))]
    unrolled = lambda a, b: refine(a, b, lambda _, step, state: step(*step(*step(*state))))  # noqa: E731
    traced = tf.function(
        lambda a, b: refine(a, b, tf.while_loop), input_signature=[tf.TensorSpec([None, None, None, 4])] * 2
    )
    assert_all_close(value_and_gradients(traced, inputs), value_and_gradients(unrolled, inputs))
