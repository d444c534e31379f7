import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.pad import reference
from tests.support import BOUNDARIES, FLOATS, assert_close, noise, value_and_gradients, wide


def _check_pad(rng, shape, dtype, paddings, mode, **options):
    x, size = noise(rng, shape, dtype), np.prod(shape)
    sources = reference.pad(np.arange(size).reshape(shape), paddings, mode, -1)
    upstream = noise(rng, sources.shape, dtype)
    output, gradient = value_and_gradients(lambda x: ops.pad(x, paddings, mode, **options), [x], upstream)
    np.testing.assert_array_equal(
        wide(output), reference.pad(wide(x), paddings, mode, options.get("constant_value", 0))
    )
    assert_close(gradient, np.bincount(sources.ravel() + 1, wide(upstream).ravel(), size + 1)[1:].reshape(shape))


@pytest.mark.parametrize("mode", BOUNDARIES)
@pytest.mark.parametrize("seed", range(16))
def test_agrees_with_numpy(seed, mode, backend):
    rng = np.random.default_rng(seed)
    rank, dtype = 1 + seed % 8, FLOATS[seed % 4 if seed < 8 else 2]
    shape = rng.integers(1, max(4, 60 // rank**2 + 3), rank)
    paddings = rng.integers(-(shape // 2), 2 * shape + 2 if rank < 5 else 3, (2, rank)).T * (
        rng.random((rank, 1)) < 0.7
    )
    _check_pad(rng, shape, dtype, paddings, mode, constant_value=1.5)


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.complex64, np.complex128]
)
def test_every_type(rng, backend, dtype):
    x = rng.integers(0, 100, (2, 9, 21, 3)).astype(dtype)
    for mode in ("constant", "edge"):
        np.testing.assert_array_equal(
            ops.pad(x, [[0, 0], [2, 1], [3, 5], [0, 0]], mode, 1),
            reference.pad(x, [[0, 0], [2, 1], [3, 5], [0, 0]], mode, 1),
            strict=True,
        )


@pytest.mark.parametrize(
    "shape",
    [(3, 700, 701, 3), (2, 47, 49, 51, 17), (23, 47, 49, 51, 1)],
    ids=["long rows", "short rows", "one channel"],
)
def test_outputs_larger_than_the_caches(rng, shape):
    paddings = [(0, 0), *[(2, 1)] * (len(shape) - 2), (0, 0)]
    x = rng.random(shape, np.float32)
    np.testing.assert_array_equal(ops.pad(x, paddings, "reflect"), np.pad(x, paddings, "reflect"))
    actual = value_and_gradients(lambda x: ops.pad(x, paddings, "reflect"), [x])[1]
    with tf.device("CPU"), ops.portable():
        assert_close(actual, value_and_gradients(lambda x: ops.pad(x, paddings, "reflect"), [x])[1])


@pytest.mark.parametrize("mode", BOUNDARIES)
@pytest.mark.parametrize(("width", "channels"), [(100, 1), (128, 4), (256, 4), (257, 3), (300, 1), (60, 20), (2, 1100)])
def test_wide_borders(rng, width, channels, mode):
    _check_pad(rng, (3, 290, channels), tf.float32, [(1, 1), (width, width - 1), (0, 0)], mode)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("mode", BOUNDARIES)
@pytest.mark.parametrize(("across", "channels"), [((1, 2), 1), ((-2, 3), 3), ((25, -4), 1), ((2, 1), 5)])
def test_many_short_rows(rng, across, channels, mode, dtype):
    """The CPU takes them in runs."""
    _check_pad(
        rng, (3, 5, 70, 9, channels), dtype, [(0, 0), (2, -1), (11, 3), across, (0, 0)], mode, constant_value=1.5
    )


def test_complex_gradient():
    gradient = value_and_gradients(
        lambda x: ops.pad(x, [[2, 0]], "edge"), [np.complex64([1, 2])], np.complex64([1j, 2, 3j, 4])
    )[1]
    np.testing.assert_array_equal(gradient, [2 + 4j, 4])


def test_forms_of_paddings():
    x = np.arange(24.0).reshape(1, 2, 3, 4)
    for given, meant in [
        (1, 1),
        ((1, 2), (1, 2)),
        ([0, 0, 1, 0, 0, 2, 3, 3], [(0, 0), (1, 0), (0, 2), (3, 3)]),
        (tf.ones([4, 2], tf.int64), 1),
    ]:
        np.testing.assert_array_equal(ops.pad(x, given, "wrap"), np.pad(x, meant, "wrap"))
    with pytest.raises(ValueError, match="PyTorch's order"):
        ops.pad(x, [1, 1, 2, 2])
    assert ops.pad(3.0, 1) == 3


def test_run_time_paddings(backend):
    function = tf.function(
        lambda x, n: ops.pad(x, [[1, 1], [n, -1]], "reflect"),
        input_signature=[tf.TensorSpec([2, None]), tf.TensorSpec([], tf.int32)],
    )
    assert function.get_concrete_function().structured_outputs.shape.as_list() == [4, None]
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    np.testing.assert_array_equal(function(x, 7), reference.pad(x, [[1, 1], [7, -1]], "reflect"))


def test_empty_axes(backend):
    np.testing.assert_array_equal(ops.pad(tf.zeros([0, 2]), 1, constant_value=5), np.full((2, 4), 5))
    output, gradient = value_and_gradients(lambda x: ops.pad(x, [[-1, -2]], "edge"), [tf.ones([3])])
    assert output.shape == (0,)
    np.testing.assert_array_equal(gradient, [0, 0, 0])


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
def test_sampling_reads_the_padded_image(rng, interpolation, boundary):
    images, coords = noise(rng, (2, 4, 3, 2), tf.float64), rng.uniform(-8, 10, (2, 200, 2))
    how = {"interpolation": interpolation, "boundary": boundary}
    padded = ops.pad(images, [[0, 0], [10, 10], [10, 10], [0, 0]], boundary)
    assert_close(ops.sample(images, coords, **how), ops.sample(padded, coords + 10, **how))


@pytest.mark.parametrize("constant", [0, -np.inf])
def test_constant_padding_does_not_spread_nan(backend, constant):
    np.testing.assert_array_equal(
        ops.pad([np.nan, 1], 2, constant_value=constant), [constant, constant, np.nan, 1, constant, constant]
    )


def test_a_pad_wider_than_a_volume(backend):
    x, paddings = np.arange(96.0).reshape(1, 2, 3, 4, 4), [(0, 0), (0, 0), (5, 5), (5, 5), (5, 5)]
    np.testing.assert_array_equal(ops.pad(x, paddings, "reflect"), np.pad(x, paddings, "reflect"))


@pytest.mark.parametrize("mode", BOUNDARIES)
def test_the_gradient_of_an_empty_result_takes_no_time(backend, mode):
    """The second axis is cropped away, so nothing may walk along the first one's padding."""
    x = tf.ones([3, 2])
    result, gradient = value_and_gradients(lambda x: ops.pad(x, [(10**9 - 3, 0), (-2, 0)], mode), [x])
    assert result.shape == (10**9, 0)
    np.testing.assert_array_equal(gradient, np.zeros((3, 2)))


@pytest.mark.parametrize("mode", BOUNDARIES)
@pytest.mark.parametrize(
    ("shape", "paddings"),
    [
        ((2, 2), [(2000, 0), (3000, 0)]),
        ((9,), [(3_000_000, 1)]),
        ((2, 2, 2), [(60, 60)] * 3),
        ((3, 40, 2, 5), [(0, 0), (9000, -1), (1, 2), (0, 0)]),
    ],
    ids=["image", "signal", "volume", "short rows"],
)
def test_many_copies_keep_float32_accuracy(shape, paddings, mode):
    sources = reference.pad(np.arange(np.prod(shape)).reshape(shape), paddings, mode, -1)
    copies = np.bincount(sources.ravel() + 1, minlength=np.prod(shape) + 1) * float(np.float32(0.1))
    _, to_x, to_constant = value_and_gradients(
        lambda x, constant: ops.pad(x, paddings, mode, constant), [tf.ones(shape), 0.0], tf.fill(sources.shape, 0.1)
    )
    np.testing.assert_allclose(to_x, copies[1:].reshape(shape), rtol=4e-6)
    np.testing.assert_allclose(to_constant, copies[0], rtol=4e-6)
