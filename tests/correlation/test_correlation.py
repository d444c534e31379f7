import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.correlation import reference
from tests.peer_cases import every_case, replay
from tests.support import (
    FLOATS,
    ROW,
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


def _correlation(window, channels_first, **options):
    """A function of channels_last maps, which runs channels_first if asked."""
    if channels_first:
        return lambda a, b: last(ops.correlation(first(a), first(b), window, data_format="channels_first", **options))
    return lambda a, b: ops.correlation(a, b, window, **options)


def _check_correlation(rng, shape, dtype, window, channels_first=False, **options):
    a, b = noise(rng, shape, dtype), noise(rng, shape, dtype)
    function = _correlation(window, channels_first, **options)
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
def test_half_nchw_rows_that_fill_whole_vectors(rng, columns, dilation, dtype):
    """The GPU moves four pixels at once, wherever among them a window starts."""
    rows = (0, 0) if columns[0] < -4 else (-2, 1)
    _check_correlation(rng, (2, 9, 76, 2 * 67), dtype, (rows, columns), True, dilation=dilation, groups=2)


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize(
    ("shape", "window", "dilation"),
    [
        ((1, 23, 531, 5), ((-2, 1), (-3, 2)), 1),
        ((2, 40, 270, 3), ((-1, 2), (0, 1)), 3),
        ((1, 5, 300, 6), ((-1, 1), (-2, 2)), 170),
        ((1, 4, 20, 4), ((-6, 6), (18, 23)), 1),
    ],
)
def test_long_rows_and_windows_that_leave_the_image(rng, shape, window, dilation, channels_first):
    _check_correlation(rng, shape, tf.float32, window, channels_first, dilation=dilation)


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("width", range(1, 12))
def test_every_width_of_window_on_tall_images(rng, width, channels_first):
    """The CPU takes rows in threes, and has a loop for each width."""
    _check_correlation(rng, (1, 46 + width % 3, 37, 7), tf.float32, ((-2, 1), (-3, width - 4)), channels_first)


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
def test_channels_first_gradients(rng, size, channels, window, dilation, groups, dtype):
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
    _check_correlation(rng, shape, tf.float32, window, channels_first=seed % 3 == 0, **options)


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
@pytest.mark.parametrize("channels_first", [False, True])
def test_a_non_finite_pixel_stays_in_its_window(channels_first, poison, channels, dtype):
    a, b = np.ones((2, 1, 6, 24, channels), dtype)
    a[0, 0, 0, 1] = b[0, 3, 12, 2] = poison
    actual = value_and_gradients(_correlation(1, channels_first), [a, b], tf.ones([1, 6, 24, 9], dtype))
    assert [np.sum(~np.isfinite(x)) for x in actual] == [4 + 9, 9, 4]
    np.testing.assert_array_equal(actual[0][0, 0, 0], [0, 0, 0, 0, poison, poison, 0, poison, poison])


def test_a_strided_cost_volume_is_centred(backend):
    ones = tf.ones([1, 8, 8, 1])
    np.testing.assert_array_equal(ops.correlation_cost(ones, ones, 1, 4, 2, 1, 4)[..., 40], np.ones((1, 4, 4)))


def test_the_correlation_gradient_is_the_same_every_run(rng):
    inputs = [noise(rng, (1, 24, 32, 16)) for _ in range(2)]
    runs = [value_and_gradients(lambda a, b: ops.correlation_cost(a, b, 1, 20, 1, 2, 20), inputs) for _ in range(30)]
    assert len({b"".join(x.numpy().tobytes() for x in run) for run in runs}) == 1


def test_bad_correlation_arguments_are_named():
    with pytest.raises(ValueError, match="stride_2"):
        ops.correlation_cost(ROW, ROW, 1, 1, 1, 0, 1)
    with pytest.raises(ValueError, match="input_a"):
        ops.correlation_cost(ROW[0], ROW[0], 1, 1, 1, 1, 1)


def test_unknown_sizes_stay_unknown(backend):
    function = tf.function(lambda x: ops.correlation_cost(x, x, 1, 4, 2, 2, 4))
    assert function.get_concrete_function(tf.TensorSpec([2, None, None, 3])).structured_outputs.shape.as_list() == [
        2,
        None,
        None,
        25,
    ]


@every_case("blocks.npz", "correlation", exact=True)
def test_recorded_volumes(case, backend):
    replay(case)


@pytest.mark.parametrize("seed", range(24))
def test_volumes(seed, backend):
    rng = np.random.default_rng(seed)
    groups = int(rng.choice([1, 1, 2, 3]))
    shape = (2, *rng.integers(1, [6, 7, 40]), groups * rng.choice([1, 3, 4, 8, 13, 16, 40]))
    window = [(low, low + rng.integers(4)) for low in rng.integers(-2, 2, 3)]
    options = {"dilation": int(rng.integers(1, 3)), "groups": groups, "normalize": "sqrt"}
    _check_correlation(rng, shape, FLOATS[seed % 4], window, channels_first=seed % 3 == 0, **options)


def test_a_patchs_gradient_may_exceed_float16_on_the_way(backend):
    """Nine patches of 1e4 meet at each displacement, but the true gradient is 450."""
    a = tf.fill([1, 16, 16, 4], tf.constant(0.01, tf.float16))
    function = lambda a: ops.correlation_cost(a, a, 3, 1, 1, 1, 2)  # noqa: E731
    gradient = value_and_gradients(function, [a], tf.fill(function(a).shape, tf.constant(1e4, tf.float16)))[1]
    assert np.isfinite(gradient).all()
    np.testing.assert_allclose(wide(gradient[0, 8, 8]), 450, rtol=2e-3)
