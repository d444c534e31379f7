import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.resize import reference
from tests.support import FLOATS, ROW, assert_adjoint, assert_close, first, last, noise, value_and_gradients

ALIGNMENTS = {"half_pixel": {"half_pixel_centers": True}, "corners": {"align_corners": True}, "asymmetric": {}}


@pytest.mark.parametrize("seed", range(48))
def test_sweep(seed, backend):
    rng = np.random.default_rng(seed)
    rank, dtype = 1 + seed % 3, FLOATS[seed // 12]
    old, new = (tuple(rng.integers(1, [90, 60, 14][rank - 1], rank)) for _ in range(2))
    how = {"antialias": True} if seed % 4 == 3 else {"align": list(ALIGNMENTS)[seed % 4]}
    images = noise(rng, (2, *old, rng.choice([1, 2, 3, 4, 19, 64, 300])), dtype)
    expected = reference.resize(images, new, **how)
    assert ops.resize(images, new, **how).dtype == dtype
    assert_close(ops.resize(images, new, **how), expected)
    assert_close(last(ops.resize(first(images), new, data_format="channels_first", **how)), expected)
    assert_adjoint(rng, lambda x: ops.resize(x, new, **how), images)
    assert_adjoint(
        rng, lambda x: ops.resize(x, new, interpolation="nearest", align=how.get("align", "corners")), images
    )


@pytest.mark.parametrize("align", ALIGNMENTS)
@pytest.mark.parametrize(
    ("old", "new"), [((1080, 1920), (384, 683)), ((375, 500), (1024, 1365)), ((480, 640), (224, 224))]
)
def test_agrees_with_tensorflow_at_real_sizes(rng, backend, old, new, align):
    images = rng.integers(0, 256, (1, *old, 3), np.uint8)
    with tf.device("CPU"):
        linear = tf.raw_ops.ResizeBilinear(images=images, size=new, **ALIGNMENTS[align])
        nearest = tf.raw_ops.ResizeNearestNeighbor(images=images, size=new, **ALIGNMENTS[align])
        smooth = tf.image.resize(images, new, antialias=True)
    assert_close(ops.resize(images, new, align=align), linear)
    assert_close(ops.resize_bilinear(np.float16(images), new, **ALIGNMENTS[align]), linear)
    np.testing.assert_array_equal(ops.resize(images, new, align=align, interpolation="nearest"), nearest, strict=True)
    if align == "half_pixel":
        assert_close(ops.resize(images, new, antialias=True), smooth)


@pytest.mark.parametrize(("old", "new"), [(100_000, 3), (3, 100_000), (1, 5000), (70_001, 50_000)])
def test_extreme_ratios(rng, old, new):
    signal = noise(rng, (1, old, 2), tf.float64)
    source = (np.arange(new) + 0.5) * old / new - 0.5
    assert_close(
        ops.resize(tf.cast(signal, tf.float32), [new])[0, :, 0], np.interp(source, np.arange(old), signal[0, :, 0])
    )
    for how in ({}, {"antialias": True}, {"align": "corners"}, {"interpolation": "nearest"}):
        assert_adjoint(rng, lambda x, how=how: ops.resize(x, [new], **how), signal)


def test_the_same_size_is_the_identity_even_with_infinities(backend):
    images = np.float32([1, np.inf, 2, np.nan]).reshape(1, 2, 2, 1)
    np.testing.assert_array_equal(ops.resize(images, (2, 2)), images)


def test_nearest_keeps_large_labels(backend):
    labels = np.int64([2**62 + 1, -5]).reshape(1, 2, 1)
    np.testing.assert_array_equal(
        ops.resize(labels, [4], interpolation="nearest"), np.repeat(labels, 2, 1), strict=True
    )


def test_run_time_size_in_a_dataset(rng, backend):
    images = rng.integers(0, 256, (3, 1, 8, 9, 3), np.uint8)
    dataset = tf.data.Dataset.from_tensor_slices((images, [[4, 5], [11, 3], [8, 9]])).map(
        lambda x, size: ops.resize(x, size, antialias=True)
    )
    assert dataset.element_spec == tf.TensorSpec([1, None, None, 3])
    for image, resized in zip(images, dataset, strict=True):
        assert_close(resized, reference.resize(image, resized.shape[1:3], antialias=True))


@pytest.mark.parametrize(
    ("align", "scales"), [("half_pixel", [3, 2]), ("asymmetric", [3, 2]), ("corners", [14 / 4, 5 / 2])]
)
def test_resize_flow(rng, align, scales):
    flow = noise(rng, (2, 3, 5, 2))
    resized = reference.resize(flow, (6, 15), align)
    assert_close(ops.resize_flow(flow, (6, 15), align=align), resized * scales)
    assert_close(
        last(ops.resize_flow(first(flow), (6, 15), align=align, indexing="ij", data_format="channels_first")),
        resized * scales[::-1],
    )


@pytest.mark.parametrize("channels", [1, 19])
def test_outputs_larger_than_the_caches(rng, channels):
    images = noise(rng, (57 // channels, 31, 29, channels))
    assert_close(ops.resize(images, (248, 231)), reference.resize(images, (248, 231)))


@pytest.mark.parametrize("channels", [1, 2, 3, 5, 6])
@pytest.mark.parametrize(
    ("old", "new"), [((17, 5), (37, 11)), ((37, 11), (17, 5)), ((3, 4), (70, 3)), ((3, 5, 7), (7, 9, 6))]
)
def test_rows_do_not_leak_into_each_other(rng, old, new, channels):
    images = noise(rng, (7, *old, channels))
    expected = reference.resize(images, new)
    assert_adjoint(rng, lambda x: ops.resize(x, new), images)
    spoiled = np.array(images)
    spoiled[1::2] = np.nan
    resized = ops.resize(spoiled, new)
    assert_close(resized[::2], expected[::2])
    assert np.isnan(resized[1::2]).all()


def test_resize_has_a_second_gradient(backend):
    def gradient(x):
        return value_and_gradients(lambda x: ops.resize(x, (3, 8)) ** 2, [x], tf.ones([1, 3, 8, 1]))[1]

    # Resizing keeps ones, and each pixel has a total weight of 2.
    assert_close(value_and_gradients(gradient, [ROW], np.ones_like(ROW))[1], np.full(ROW.shape, 4))
