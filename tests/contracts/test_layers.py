"""The Keras layers. The last test runs the others again under `tf_keras`."""

import importlib
import json
import os
import sys

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import LAYERS
from tests.forked import run_python
from tests.rows import IMAGE
from tests.stored_models import every_layer
from tests.support import HAS_GPU, assert_close, noise, run, training_losses
from tf_warp_ops import layers
from tf_warp_ops._core.layer import OpLayer

LEGACY = bool(os.environ.get("TF_USE_LEGACY_KERAS"))


@pytest.fixture(params=["float32", "mixed_float16", "mixed_bfloat16"])
def policy(request):
    tf.keras.mixed_precision.set_global_policy(request.param)
    yield tf.keras.mixed_precision.global_policy()
    tf.keras.mixed_precision.set_global_policy("float32")


def _packed(tensors):
    return tensors if len(tensors) > 1 else tensors[0]


def test_every_layer_without_weights_has_a_row():
    assert {name for name in layers.__all__ if issubclass(getattr(layers, name), OpLayer)} == set(LAYERS)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_its_function(rng, backend, name):
    function, options, _ = LAYERS[name]
    shapes = [x.shape for x in LAYERS[name].specs]
    tensors = [noise(rng, shape) for shape in shapes]
    expected, layer = function(*tensors, **options), getattr(layers, name)(**options)
    assert_close(layer(_packed(tensors)), expected)
    assert tuple(layer.compute_output_shape(_packed(shapes))) == tuple(expected.shape)
    copy = tf.keras.layers.deserialize(json.loads(json.dumps(tf.keras.layers.serialize(layer))))
    symbols = _packed([tf.keras.Input([None] * (len(shape) - 2) + [shape[-1]]) for shape in shapes])
    assert_close(tf.keras.Model(symbols, copy(symbols))(_packed(tensors)), expected)


def test_coordinates_stay_in_float32(rng, policy):
    images, coords = noise(rng, (1, 2, 3000, 1)), np.float32([[[2900.25, 0.5]]])
    symbols = [tf.keras.Input((2, 3000, 1)), tf.keras.Input((1, 2))]
    result = tf.keras.Model(symbols, layers.Sample()(symbols))([images, tf.constant(coords)])
    np.testing.assert_array_equal(result, ops.sample(images, coords), strict=True)


@pytest.mark.parametrize("how", ["default", "xla"])
def test_fit(rng, policy, how):
    tf.keras.utils.set_random_seed(0)
    model, images = every_layer(), np.float32(rng.random((8, 9, 11, 3)))
    targets = np.zeros((8, *model.output_shape[1:]), np.float32)
    model.compile(tf.keras.optimizers.Adam(0.02), "mse", **({"jit_compile": True} if how == "xla" else {}))
    losses = training_losses(model, images, targets, batch_size=4, epochs=15)
    assert losses[-1] < 0.6 * losses[0]
    assert bool(model.jit_compile) == (how == "xla" or (HAS_GPU and not LEGACY))


def test_sequential_and_subclassed_models(rng):
    class Aligner(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.prepare = tf.keras.Sequential(
                [layers.Pad(1, "edge"), tf.keras.layers.Conv2D(2, 3), layers.Resize((6, 6))]
            )

        def call(self, images):
            return ops.warp(images, self.prepare(images), boundary="edge")

    tf.keras.utils.set_random_seed(0)
    images = ops.resize(noise(rng, (8, 3, 3, 1)), (6, 6)).numpy()
    model = Aligner()
    model.compile(tf.keras.optimizers.Adam(0.05), "mse")
    losses = model.fit(images, np.roll(images, 1, 2), epochs=30, verbose=0).history["loss"]
    assert losses[-1] < 0.8 * losses[0]


def test_integer_images_keep_their_type():
    labels = tf.keras.Input((4, 4, 1), dtype="int32")
    resized = layers.Resize((2, 2), "nearest")(labels)
    assert tf.as_dtype(resized.dtype) == tf.int32
    np.testing.assert_array_equal(
        tf.keras.Model(labels, resized)(np.full((1, 4, 4, 1), 2**30 + 1, np.int32)), 2**30 + 1
    )


def test_a_function_takes_symbolic_tensors(rng):
    symbols, tensors = [tf.keras.Input((4, 4, 2)) for _ in range(2)], [noise(rng, (1, 4, 4, 2)) for _ in range(2)]
    model = tf.keras.Model(symbols, ops.warp(layers.Warp()(symbols), symbols[1], boundary="edge"))
    assert_close(
        tf.keras.models.model_from_json(model.to_json())(tensors),
        ops.warp(ops.warp(*tensors), tensors[1], boundary="edge"),
    )


def test_a_symbolic_tensor_of_the_other_keras_names_the_variable():
    other = importlib.import_module("keras" if LEGACY else "tf_keras")
    symbols = [other.Input((4, 4, 2)) for _ in range(2)]
    for call in (lambda: ops.warp(*symbols), lambda: layers.Warp()(symbols)):
        with pytest.raises(TypeError, match=f"{'Unset' if LEGACY else 'Set'} TF_USE_LEGACY_KERAS=1"):
            call()


def test_another_backend_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(tf.keras.backend, "backend", lambda: "jax")
    with pytest.raises(RuntimeError, match=r"backend is jax.*Set KERAS_BACKEND=tensorflow"):
        layers.Warp()


@pytest.fixture
def channels_first():
    tf.keras.backend.set_image_data_format("channels_first")
    yield
    tf.keras.backend.set_image_data_format("channels_last")


def test_data_format_follows_keras(channels_first):
    def formats(**given):
        made = [
            getattr(layers, name)(**{k: v for k, v in case.options.items() if k != "data_format"}, **given)
            for name, case in LAYERS.items()
        ]
        return {layer.get_config()["data_format"] for layer in [*made, layers.DeformConv2D(1, 1, **given)]}

    assert formats() == formats(data_format=None) == {"channels_first"}
    assert formats(data_format="channels_last") == {"channels_last"}
    images = tf.reshape(tf.range(1920.0), [2, 3, 16, 20])
    assert layers.Resize((8, 10))(images).shape == (2, 3, 8, 10)
    mirror = tf.constant([[-1.0, 0, 0, 0, 1, 0]] * 2)
    assert_close(layers.SpatialTransformer()([images, mirror]), images[..., ::-1])


@pytest.mark.parametrize("name", LAYERS)
def test_only_layers_that_multiply_follow_the_dtype_policy(rng, name):
    function, options, _ = LAYERS[name]
    tensors = [noise(rng, x.shape) for x in LAYERS[name].specs]
    result = getattr(layers, name)(**options, dtype="mixed_bfloat16")(_packed(tensors))
    if name.startswith("Correlation"):
        assert result.dtype == tf.bfloat16
    else:
        assert_close(result, function(*tensors, **options), 1e-6)


def test_labels_pass_through_a_mixed_model_unrounded(policy):
    symbols = [tf.keras.Input((2, 2, 1)), tf.keras.Input((2, 2, 2))]
    model = tf.keras.Model(symbols, layers.Warp("nearest")(symbols))
    np.testing.assert_array_equal(model([tf.fill([1, 2, 2, 1], 2035.0), tf.zeros([1, 2, 2, 2])]), 2035)


def test_a_wrapper_that_knows_only_shapes_can_hold_a_layer_of_integers():
    frames = tf.keras.Input((2, 4, 4, 3), dtype="uint8")
    model = tf.keras.Model(frames, tf.keras.layers.TimeDistributed(layers.Resize((2, 2), output_dtype="uint8"))(frames))
    result = model(tf.fill([1, 2, 4, 4, 3], np.uint8(7)))
    np.testing.assert_array_equal(result, np.full((1, 2, 2, 2, 3), 7, np.uint8), strict=True)


def test_in_a_model_a_tensor_of_rank_3_is_a_batch():
    signals, values = tf.keras.Input((4, 3)), tf.ones([2, 4, 3])
    outputs = [layers.Resize(scale_factor=2)(signals), ops.resize(signals, scale_factor=2)]
    model = tf.keras.Model(signals, [*outputs, ops.spline_coefficients(signals)])
    for each in (model, tf.keras.models.model_from_json(model.to_json())):
        assert [tuple(x.shape) for x in each(values)] == [(2, 8, 3), (2, 8, 3), (2, 4, 3)]
    with pytest.raises(ValueError, match="one image or a batch of 1-D signals"):
        layers.Resize(scale_factor=2)(values)


def test_the_wrong_number_of_tensors():
    with pytest.raises(ValueError, match=r"takes \[images, flow\]"):
        layers.Warp()(tf.ones(IMAGE))


@pytest.mark.subprocess
def test_round_trips_in_a_fresh_process(rng, tmp_path):
    model, image = every_layer(), np.float32(rng.random((2, 9, 11, 3)))
    model.save(tmp_path / "model.keras")
    model.export(str(tmp_path / "saved"))
    np.save(tmp_path / "image.npy", image)
    code = """
        import numpy as np, tensorflow as tf, tf_warp_ops
        tf.config.experimental.enable_tensor_float_32_execution(False)
        image = np.load("image.npy")
        model, saved = tf.keras.models.load_model("model.keras"), tf.saved_model.load("saved")
        np.save("results.npy", [model(image), saved.serve(image)])
    """
    run_python(code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "results.npy"), [model(image)] * 2, 1e-4)


if not LEGACY:

    @pytest.mark.subprocess
    def test_under_tf_keras():
        options = ["-q", "--disable-plugin-autoload", "-p", "no:cacheprovider", "-k", "not (mixed and xla)"]
        assert " passed" in run(sys.executable, "-m", "pytest", *options, __file__, TF_USE_LEGACY_KERAS="1")
