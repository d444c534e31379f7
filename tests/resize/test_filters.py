"""Every filter, integer types, the forms of a size, and the accuracy of sums."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.peer_cases import every_case, replay
from tests.resize import reference
from tests.resize.calls import FILTERS
from tests.support import (
    FLOATS,
    INTEGERS,
    assert_adjoint,
    assert_close,
    assert_rounded,
    first,
    integers,
    last,
    noise,
    op_types,
    value_and_gradients,
    wide,
)


@every_case("blocks.npz", "resize")
def test_recorded_case(case, backend):
    replay(case)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("interpolation", FILTERS[1:])
def test_sweep(interpolation, seed, backend):
    rng = np.random.default_rng([seed, FILTERS.index(interpolation)])
    rank, dtype = 1 + seed % 3, FLOATS[rng.integers(4)]
    old, new = (tuple(rng.integers(1, [90, 40, 12][rank - 1], rank)) for _ in range(2))
    align = "half_pixel" if seed % 2 or interpolation == "area" else rng.choice(["half_pixel", "corners", "asymmetric"])
    how = {"interpolation": interpolation, "antialias": seed % 2 == 1, "align": align}
    # In float32, rounding decides whether a pixel on the Gaussian's rim counts. TensorFlow is the reference for that.
    images = noise(rng, (2, *old, rng.choice([1, 3, 4, 19, 64])), tf.float64 if interpolation == "gaussian" else dtype)
    expected = reference.resize(images, new, **how)
    assert ops.resize(images, new, **how).dtype == images.dtype
    assert_close(ops.resize(images, new, **how), expected)
    assert_close(last(ops.resize(first(images), new, data_format="channels_first", **how)), expected)
    assert_adjoint(rng, lambda x: ops.resize(x, new, **how), images)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("method", ["lanczos3", "lanczos5", "gaussian", "mitchellcubic"])
def test_agrees_with_tensorflow_on_long_axes(rng, backend, method, antialias):
    for old, new in [((1080, 35), (720, 10)), ((7, 500), (6, 1365)), ((21, 1100), (18, 600))]:
        images = noise(rng, (1, *old, 1))
        with tf.device("CPU"):
            expected = tf.image.resize(images, new, method, antialias=antialias)
        assert_close(ops.resize(images, new, interpolation=method, antialias=antialias), expected)


@pytest.mark.parametrize("interpolation", ["cubic", "bspline"])
def test_clamped_filters_are_sampling(rng, interpolation):
    signal, source = noise(rng, (1, 9, 2)), (np.arange(23) + 0.5) * 9 / 23 - 0.5
    sampled = ops.sample(signal, source.reshape(1, -1, 1), interpolation=interpolation, boundary="edge")
    assert_close(ops.resize(signal, [23], interpolation=interpolation), sampled)


@pytest.mark.parametrize("interpolation", ["cubic", "lanczos3", "area"])
def test_the_same_size_is_the_identity_even_with_infinities(backend, interpolation):
    images = np.float32([1, np.inf, 2, np.nan]).reshape(1, 2, 2, 1)
    np.testing.assert_array_equal(ops.resize(images, (2, 2), interpolation=interpolation), images)


FLAT_SIZES = [
    ((2,), (6,)),
    ((20_001,), (7001,)),
    ((1, 2), (1, 6)),
    ((19, 23), (47, 52)),
    ((47, 52), (19, 23)),
    ((5, 16_400), (7, 13)),
    ((5, 7, 9), (11, 17, 20)),
    ((11, 17, 20), (5, 7, 9)),
]


@pytest.mark.parametrize(("old", "new"), FLAT_SIZES)
@pytest.mark.parametrize("dtype", [*FLOATS, tf.uint8, tf.int16, tf.int32])
def test_a_flat_image_stays_exactly_flat(rng, dtype, old, new):
    for channels, align in [(1, "asymmetric"), (3, "corners"), (40, "half_pixel")]:
        levels = tf.cast(rng.uniform(1, 255.9, (2, *[1] * len(old), channels)), dtype)
        resized = ops.resize(tf.broadcast_to(levels, (2, *old, channels)), new, align=align)
        np.testing.assert_array_equal(wide(resized), np.broadcast_to(wide(levels), resized.shape))


@pytest.mark.parametrize(
    ("old", "interpolation"),
    [((20_000_000,), "linear"), ((1_000_000,), "lanczos5"), ((1500, 1500), "area"), ((120, 120, 120), "bspline")],
)
def test_long_sums_keep_their_accuracy(old, interpolation):
    tenths, one = tf.fill([1, *old, 1], 0.1), [1] * len(old)
    np.testing.assert_allclose(ops.resize(tenths, one, interpolation=interpolation, antialias=True), 0.1, rtol=1e-6)
    enlarge = lambda x: ops.resize(x, old, interpolation=interpolation)  # noqa: E731
    gradient = value_and_gradients(enlarge, [tf.ones([1, *one, 1])], tenths)[1]
    np.testing.assert_allclose(gradient, 0.1 * np.prod(old), rtol=1e-6)


@pytest.mark.parametrize("align", ["half_pixel", "corners", "asymmetric"])
@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("new", [(2000, 600), (120, 120)], ids=["in passes", "at once"])
def test_the_gradient_of_a_strong_enlargement(new, interpolation, align):
    enlarge = lambda x: ops.resize(x, new, interpolation=interpolation, align=align)  # noqa: E731
    single, double = (
        value_and_gradients(enlarge, [tf.ones([1, 2, 3, 1], dtype)], tf.cast(tf.fill([1, *new, 1], 0.1), dtype))[1]
        for dtype in (tf.float32, tf.float64)
    )
    np.testing.assert_allclose(np.sum(double), float(np.float32(0.1)) * np.prod(new), rtol=1e-12)
    np.testing.assert_allclose(single, double, rtol=4e-6)


@pytest.mark.parametrize("interpolation", ["linear", "cubic", "lanczos5", "area", "bspline"])
@pytest.mark.parametrize(("old", "new"), [((900, 5), (3, 40)), ((4, 700), (300, 2)), ((40, 50, 3), (2, 3, 9))])
def test_strong_ratios(rng, old, new, interpolation):
    images, how = noise(rng, (2, *old, 3)), {"interpolation": interpolation, "antialias": True}
    assert_close(ops.resize(images, new, **how), reference.resize(images, new, **how))
    assert_adjoint(rng, lambda x: ops.resize(x, new, **how), images)


@pytest.mark.parametrize("channels", [1, 2, 7])
@pytest.mark.parametrize(("old", "new"), [(2205, 800), (800, 2205)])
def test_long_signals(rng, old, new, channels):
    signal = noise(rng, (2, old, channels), tf.float64)
    for how in ({}, {"antialias": True}, {"interpolation": "lanczos3"}):
        assert_close(ops.resize(signal, [new], **how), reference.resize(signal, [new], **how))
        assert_adjoint(rng, lambda x, how=how: ops.resize(x, [new], **how), signal)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("old", "new"),
    [((30,), (17,)), ((9, 20), (37, 28)), ((37, 28), (19, 9)), ((4, 9, 5), (6, 4, 7)), ((300, 3), (2, 4))],
)
def test_integer_images(rng, backend, dtype, old, new):
    images, how = integers(rng, (2, *old, 3), dtype), {"interpolation": "cubic", "antialias": True}
    expected = reference.resize(images, new, **how)
    assert_rounded(ops.resize(images, new, dtype=dtype, **how), expected, dtype)
    assert_close(ops.resize(images, new, **how), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_saturate_at_their_limits(backend, dtype):
    info = np.iinfo(dtype)
    step = np.array([info.min, info.min, info.max, info.max], dtype).reshape(1, 4, 1)
    assert ops.resize(step, [8], interpolation="cubic", dtype=dtype).numpy()[0, [2, 5], 0].tolist() == [
        info.min,
        info.max,
    ]


def test_ties_round_to_even(backend):
    assert ops.resize(np.uint8([[0], [1], [1], [2]]), [2], dtype="uint8").numpy().ravel().tolist() == [0, 2]


@pytest.mark.parametrize("dtype", [tf.uint8, tf.int16])
def test_integer_images_have_no_float_copy(dtype):
    traced = tf.function(lambda x: (ops.resize(x, (3, 4)), ops.resize(x, (3, 4), interpolation="cubic", dtype=dtype)))
    assert "Cast" not in op_types(traced.get_concrete_function(tf.TensorSpec([1, 5, 6, 3], dtype)).graph.as_graph_def())


@pytest.mark.parametrize("factor", [2, 0.5, 1 / 3, 0.29, 0.7, 0.699, 2**0.5, (0.57, 1.5), np.float32([1.25, 3])])
def test_scale_factor(rng, factor):
    images = noise(rng, (1, 100, 30, 2))
    size = np.floor(np.round(np.array([100, 30]) * np.float64(factor), 6)).astype(int)
    for function in (ops.resize, ops.resize_flow):
        scale = lambda x, function=function: function(x, scale_factor=factor)  # noqa: E731
        np.testing.assert_array_equal(scale(images), function(images, size))
        traced = tf.function(scale, input_signature=[tf.TensorSpec([1, None, None, 2])])
        np.testing.assert_array_equal(traced(images), function(images, size))


def test_a_dataset_of_single_images_with_a_run_time_factor(rng):
    images = rng.integers(0, 256, (2, 8, 10, 3), np.uint8)
    dataset = tf.data.Dataset.from_tensor_slices((images, [0.5, 1.5])).map(
        lambda x, f: ops.resize(x, scale_factor=[f, f], interpolation="lanczos3", dtype=x.dtype)
    )
    assert dataset.element_spec == tf.TensorSpec([None, None, 3], tf.uint8)
    for image, size, resized in zip(images, [(4, 5), (12, 15)], dataset, strict=True):
        assert_rounded(resized, reference.resize(image[None], size, interpolation="lanczos3")[0], np.uint8)


@pytest.mark.parametrize("size", [(7,), (7, 3), (2, 7, 3)])
def test_one_image_needs_no_batch_axis(rng, size):
    flow = noise(rng, (1, *[4] * len(size), len(size)))
    for function in (ops.resize, ops.resize_flow):
        expected = function(flow, size)
        np.testing.assert_array_equal(function(flow[0], tf.constant(size)), expected[0])
        assert_close(function(first(flow)[0], size, data_format="channels_first"), first(expected)[0])
    if len(size) < 3:
        np.testing.assert_array_equal(
            ops.resize_flow(flow[0], scale_factor=2), ops.resize_flow(flow, scale_factor=2)[0]
        )


@pytest.mark.parametrize(
    ("old", "factor", "new"),
    [
        (10, np.float32(0.7), 7),
        (49, 16 / 49, 16),
        (10, 0.7 * (1 - 5e-7), 7),
        (10, 0.7 * (1 - 2e-6), 6),
        (1001, 0.9985, 999),
    ],
)
def test_a_product_that_misses_a_whole_number_by_rounding_is_that_number(old, factor, new):
    signal, spec = tf.ones([1, old, 1]), tf.TensorSpec([1, None, 1])
    given = tf.function(lambda x: ops.resize(x, scale_factor=[factor]), input_signature=[spec])
    fed = tf.function(lambda x, f: ops.resize(x, scale_factor=[f]), input_signature=[spec, tf.TensorSpec([])])
    results = [ops.resize(signal, scale_factor=[factor]), given(signal), fed(signal, factor)]
    assert [x.shape[1] for x in results] == [new] * 3


def test_the_layer_has_the_same_options(rng):
    images = rng.integers(0, 256, (2, 8, 10, 3), np.uint8)
    options = {"scale_factor": (0.5, 1.5), "interpolation": "bicubic", "antialias": True}
    layer = ops.layers.Resize.from_config(ops.layers.Resize(**options, output_dtype=np.uint8).get_config())
    symbol = tf.keras.Input((8, 10, 3), dtype="uint8")
    resized = tf.keras.Model(symbol, layer(symbol))(images)
    np.testing.assert_array_equal(resized, ops.resize(images, **options, dtype=tf.uint8), strict=True)
