import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.correlation.reference import correlation_cost
from tests.sampling.reference import sample
from tests.support import (
    DATA,
    FLOATS,
    assert_all_close,
    assert_close,
    check_gradients,
    first,
    noise,
    value_and_gradients,
    wide,
)
from tf_warp_ops import addons as tfa
from tf_warp_ops.addons._saved_models import ops as raw

COST = {"kernel_size": 3, "max_displacement": 2, "stride_1": 2, "stride_2": 1, "pad": 3}


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.float16, np.float64])
@pytest.mark.parametrize("shape", [(5, 5), (5, 5, 3), (2, 5, 5, 3)])
def test_images_keep_their_rank_and_type(rng, backend, shape, dtype):
    images, axes = rng.integers(0, 256, shape).astype(dtype), (1, 2) if len(shape) == 4 else (0, 1)
    np.testing.assert_array_equal(tfa.image.rotate(images, np.pi / 2), np.rot90(images, 1, axes), strict=True)
    np.testing.assert_array_equal(
        tfa.image.translate(images, [2, -1], "bilinear", "wrap"), np.roll(images, (-1, 2), axes), strict=True
    )
    unknown = tf.function(lambda x: tfa.image.rotate(x, np.pi), input_signature=[tf.TensorSpec(None, dtype)])
    np.testing.assert_array_equal(unknown(images), np.rot90(images, 2, axes), strict=True)


def test_a_flat_image_stays_flat_in_uint8():
    np.testing.assert_array_equal(tfa.image.rotate(np.full((20, 20), 255, np.uint8), 0.3, "bilinear", "nearest"), 255)


def test_augmenting_in_a_dataset(rng):
    images = [rng.integers(0, 256, (n, n, 3), np.uint8) for n in (4, 7)]
    dataset = tf.data.Dataset.from_generator(
        lambda: iter(images), output_signature=tf.TensorSpec([None, None, 3], tf.uint8)
    )
    turned = dataset.map(lambda x: tfa.image.rotate(x, tf.random.uniform([], 1.57, 1.571)), num_parallel_calls=2)
    assert turned.element_spec == dataset.element_spec
    for image, result in zip(images, turned, strict=True):
        np.testing.assert_array_equal(result, np.rot90(image))


def test_composed_transforms_apply_in_turn(rng):
    images = noise(rng, (1, 7, 7, 1))
    turn, shift = (
        tfa.image.angles_to_projective_transforms(np.pi / 2, 7, 7),
        tfa.image.translations_to_projective_transforms([1, 2]),
    )
    assert_close(
        tfa.image.transform(images, tfa.image.compose_transforms([turn, shift])),
        tfa.image.transform(tfa.image.transform(images, turn), shift),
    )


def test_size_one_axes(backend):
    np.testing.assert_array_equal(tfa.image.dense_image_warp(tf.ones([1, 1, 1, 1]), tf.fill([1, 1, 1, 2], 0.3)), 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_raw_ops(rng, dtype):
    a, b, warp = noise(rng, (2, 6, 7, 3), dtype), noise(rng, (2, 6, 7, 3), dtype), 2 + noise(rng, (2, 9, 2), dtype)
    assert_close(raw.addons_resampler(a, warp), sample(a, wide(warp)))
    assert_all_close(
        value_and_gradients(raw.addons_resampler, [a, warp]), value_and_gradients(ops.resampler, [a, warp])
    )
    expected = value_and_gradients(lambda a, b: first(ops.correlation_cost(a, b, **COST)), [a, b])
    assert_close(expected[0], first(correlation_cost(wide(a), wide(b), **COST)))
    assert_all_close(value_and_gradients(lambda a, b: raw.addons_correlation_cost(a, b, **COST), [a, b]), expected)
    assert_all_close(
        value_and_gradients(
            lambda a, b: raw.addons_correlation_cost(first(a), first(b), **COST, data_format="NCHW"), [a, b]
        ),
        expected,
    )


def _both_raw_ops(a, b, warp):
    return raw.addons_correlation_cost(raw.addons_resampler(a, warp), b, **COST)


def test_raw_ops_to_second_order(rng):
    check_gradients(rng, _both_raw_ops, [rng.standard_normal((1, 4, 5, 2)) for _ in range(3)])


def test_raw_ops_under_xla(rng):
    inputs = [noise(rng, (1, 4, 5, 2)) for _ in range(3)]
    assert_all_close(
        value_and_gradients(tf.function(_both_raw_ops, jit_compile=True), inputs),
        value_and_gradients(_both_raw_ops, inputs),
    )


def test_the_layer_loads_from_an_addons_config(rng):
    config = {"class_name": "Addons>CorrelationCost", "config": COST | {"data_format": "channels_last"}}
    a = noise(rng, (1, 6, 7, 3))
    assert_close(tf.keras.layers.deserialize(config)([a, a]), correlation_cost(a, a, **COST))


def test_addons_saved_model_predicts_and_back_propagates():
    recorded = np.load(DATA / "addons_model.npz")
    model = tf.saved_model.load(str(DATA / "addons_model"))
    inputs = {name: tf.constant(recorded[name]) for name in ("a", "b", "warp")}
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        output = model(*inputs.values())
        loss = tf.reduce_sum(output**2)
    assert_close(output, recorded["out"], 1e-4)
    assert tape.watched_variables()
    assert all(np.any(gradient) for gradient in tape.gradient(loss, tape.watched_variables()))
    for key, gradient in tape.gradient(loss, inputs).items():
        assert_close(gradient, recorded[f"grad_{key}"], 1e-4)
