"""Large batches, many threads, many calls and, with --huge, tensors past 2^31 elements."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests import reference
from tests.calls import CALLS, every_call, make_call
from tests.support import assert_all_close, assert_close, noise, run_python, value_and_gradients, wide

HEIGHT, WIDTH = 32769, 65536


@every_call
def test_a_batch_of_70000(name):
    function, inputs = make_call(name)
    upstream = tf.ones_like(function(*inputs))
    repeat = lambda x: tf.tile(x, [35_000] + [1] * (x.shape.rank - 1)) if x.shape[:1] == [2] else x  # noqa: E731
    if name.startswith("pad"):  # These pad the batch axis too.
        function = lambda x, *_: ops.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]], "edge")  # noqa: E731
        inputs, upstream = inputs[:1], tf.ones([2, 8, 9, 4])
    small, large = (
        value_and_gradients(function, inputs, upstream),
        value_and_gradients(function, list(map(repeat, inputs)), repeat(upstream)),
    )
    assert_all_close([x[-2:] for x in large[:2]], small[:2])


def test_65536_small_images(rng):
    images, coords = noise(rng, (65536, 16, 16, 1)), 8 + 4 * noise(rng, (65536, 3, 2))
    assert_close(ops.sample(images, coords), reference.sample(images, coords))


def test_eight_threads_at_once(rng):
    calls = [(tf.function(function, autograph=False), inputs) for function, inputs in map(make_call, CALLS)]
    # Eager calls too, but none with stock arithmetic, whose eager gradients race on a GPU.
    calls += [make_call(name) for name in ("warp", "correlation", "correlation_cost", "resize", "pad")]
    calls.append((ops.warp, [noise(rng, (1, 200, 200, 2)) for _ in range(2)]))
    calls = [(function, inputs, noise(rng, function(*inputs).shape)) for function, inputs in calls]
    expected = [value_and_gradients(*call) for call in calls]
    with ThreadPoolExecutor(8) as pool:
        for i, actual in enumerate(pool.map(lambda call: value_and_gradients(*call), calls * 8)):
            assert_all_close(actual, expected[i % len(calls)])


@pytest.mark.subprocess
def test_no_growth_over_100000_calls():
    code = """
        import tensorflow as tf, tf_warp_ops as ops
        from tests.support import resident_bytes
        x = tf.ones([1, 4, 4, 2])
        def calls(count):
            for _ in range(count // 5):
                ops.warp(x, x), ops.splat(x, x, (3, 3)), ops.correlation(x, x, 1), ops.resize(x, (3, 5)), ops.pad(x, 1)
            tf.test.experimental.sync_devices()
            return resident_bytes()
        print(-calls(10_000) + calls(100_000))
    """
    assert int(run_python(code)) < 1_000_000  # The smallest allocation, leaked by each call, would be three times this.


def _banded(dtype, height=HEIGHT, width=WIDTH, channels=1):
    """Ones, but for a last row that counts up, so that an offset that wrapped around would show."""
    last = tf.cast(tf.range(width * channels) % 97 + 2, dtype)
    return tf.reshape(
        tf.concat([tf.ones([(height - 1) * width * channels], dtype), last], 0), [1, height, width, channels]
    )


def _tail(x, count):
    """The last elements of a tensor, without TensorFlow's 32-bit slicing."""
    return wide(np.asarray(x).reshape(-1)[-count:])


@pytest.mark.huge
@pytest.mark.parametrize("interpolation", ["nearest", "linear"])
def test_huge_image_at_its_corners(interpolation):
    corners = np.float32([[[0, 0], [WIDTH - 1, 0], [0, HEIGHT - 1], [WIDTH - 1, HEIGHT - 1]]])
    function = lambda x, c: ops.sample(x, c, interpolation=interpolation, boundary="edge")  # noqa: E731
    output, to_image, to_coords = value_and_gradients(
        function, [_banded(tf.float16), corners], np.float16([[[1], [2], [3], [4]]])
    )
    np.testing.assert_array_equal(output[0, :, 0], [1, 1, 2, (WIDTH - 1) % 97 + 2])
    np.testing.assert_array_equal(_tail(to_image, WIDTH)[[0, 1, -1]], [3, 0, 4])
    np.testing.assert_array_equal(to_coords[0, 2], [3 * (interpolation == "linear"), 0])


@pytest.mark.huge
def test_huge_transform():
    turned = ops.transform(_banded(tf.uint8), [[-1, 0, WIDTH - 1], [0, 1, 0]], interpolation="nearest")
    np.testing.assert_array_equal(_tail(turned, WIDTH), (np.arange(WIDTH) % 97 + 2)[::-1])


@pytest.mark.huge
def test_huge_pad():
    output, gradient = value_and_gradients(
        lambda x: ops.pad(x, [[0, 0], [0, 1], [0, 0], [0, 0]], "edge"),
        [_banded(tf.float16)],
        _banded(tf.float16, HEIGHT + 1),
    )
    np.testing.assert_array_equal(_tail(output, 2 * WIDTH), np.tile(np.arange(WIDTH) % 97 + 2, 2))
    np.testing.assert_array_equal(_tail(gradient, WIDTH), np.arange(WIDTH) % 97 + 3)


@pytest.mark.huge
def test_huge_resize():
    function = lambda x: ops.resize(x, (2, WIDTH), align="corners")  # noqa: E731
    output, gradient = value_and_gradients(function, [_banded(tf.float16)], _banded(tf.float16, 2))
    for result in (output, gradient):
        np.testing.assert_array_equal(_tail(result, WIDTH), np.arange(WIDTH) % 97 + 2)


@pytest.mark.huge
def test_huge_correlation():
    features = _banded(tf.float16, HEIGHT, WIDTH // 64, 64)
    row = (np.arange(WIDTH) % 97 + 2).reshape(-1, 64)
    function = lambda x: ops.correlation(x, tf.stop_gradient(x), ((-1, -1), (0, 0)))  # noqa: E731
    output, gradient = value_and_gradients(function, [features], _banded(tf.float16, HEIGHT, WIDTH // 64))
    np.testing.assert_allclose(_tail(output, len(row)), row.mean(1), rtol=1e-3)
    np.testing.assert_array_equal(_tail(gradient, WIDTH), np.repeat(np.arange(len(row)) % 97 + 2, 64) / 64)


@pytest.mark.huge
def test_huge_lookup():
    last = [[[[WIDTH // 64 - 1.0, HEIGHT - 1.0]]]]
    function = lambda a, b: ops.correlation_lookup(a, b, last, 0, 1)  # noqa: E731
    output, to_a, to_b = value_and_gradients(
        function,
        [tf.ones([1, 1, 1, 64], tf.float16), _banded(tf.float16, HEIGHT, WIDTH // 64, 64)],
        tf.ones([1, 1, 1, 1], tf.float16),
    )
    pixel = np.arange(WIDTH - 64, WIDTH) % 97 + 2
    assert_all_close([output[0, 0, 0, 0], to_a[0, 0, 0]], [pixel.sum() / 8, pixel / 8])
    np.testing.assert_array_equal(_tail(to_b, 128), [0] * 64 + [1 / 8] * 64)
