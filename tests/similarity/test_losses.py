"""The Keras losses."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.similarity import reference
from tests.support import assert_close, first, training_losses

CASES = {
    "SSIM": ({"max_val": 2.0, "size": (3, 5), "k2": 0.1}, lambda *x, **o: (1 - reference.ssim(*x, **o)) / 2),
    "LocalNCC": ({"size": 3, "boundary": None}, lambda *x, **o: -(reference.local_ncc(*x, **o) ** 2)),
    "Census": ({"max_val": 99.0, "size": 5}, lambda *x, **o: (reference.census_distance(*x, **o) + 0.01) ** 0.4),
}
every_loss = pytest.mark.parametrize("name", CASES)


@every_loss
def test_a_loss_is_the_mean_over_each_image(rng, name):
    (options, penalty), loss = CASES[name], getattr(ops.losses, name)
    a, b = np.float32(rng.random((2, 3, 7, 8, 3)))
    expected = penalty(a, b, **options).mean((1, 2, 3))
    assert_close(loss(**options, reduction="none")(a, b), expected)
    assert_close(loss(**options)(a, b, sample_weight=tf.constant([0.0, 3, 0])), expected[1])
    tf.keras.backend.set_image_data_format("channels_first")
    try:
        assert_close(loss(**options)(first(a), first(b)), expected.mean())
    finally:
        tf.keras.backend.set_image_data_format("channels_last")


def test_a_tensor_of_rank_3_is_a_batch_of_signals(rng):
    a, b = np.float32(rng.random((2, 3, 20, 2)))
    assert_close(ops.losses.LocalNCC()(a, b), -np.mean(reference.local_ncc(a, b) ** 2))


@every_loss
def test_a_model_trains_under_mixed_precision_and_loads_with_its_loss(rng, tmp_path, mixed_float16, name):
    images = np.float32(rng.random((4, 7, 8, 3)))
    tf.keras.utils.set_random_seed(0)
    model = tf.keras.Sequential([tf.keras.Input((7, 8, 3)), tf.keras.layers.Conv2D(3, 1)])
    loss = getattr(ops.losses, name)(**CASES[name][0])
    model.compile(tf.keras.optimizers.Adam(0.03), loss, auto_scale_loss=False)
    losses = training_losses(model, images, images, epochs=8)
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    loaded = tf.keras.models.load_model(tmp_path / "model.keras")
    assert (type(loaded.loss), loaded.loss.get_config()) == (type(loss), loss.get_config())
    assert_close(loaded.loss(images, loaded(images)), loss(images, model(images)))
