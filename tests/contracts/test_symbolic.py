"""Every public function takes symbolic Keras tensors."""

import json
import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, every_row, make_call
from tests.forked import run_python
from tests.rows import BATCH
from tests.stored_models import some_functions
from tests.support import assert_all_close, noise, training_losses, wide
from tf_warp_ops import addons as tfa
from tf_warp_ops._core.registry import FUNCTIONS


def _symbols(tensors):
    return [
        tf.keras.Input(batch_shape=(None, *x.shape[1:]) if x.shape[:1] == [BATCH] else tuple(x.shape)) for x in tensors
    ]


@pytest.fixture(scope="module")
def every_function():
    """A model of every row, and its inputs."""
    calls = [make_call(name) for name in CALLS]
    symbols = [_symbols(inputs) for _, inputs in calls]
    outputs = [function(*some) for (function, _), some in zip(calls, symbols, strict=True)]
    return tf.keras.Model(tf.nest.flatten(symbols), outputs), [x for _, inputs in calls for x in inputs]


@every_row
def test_shape_and_type_are_inferred(every_function, name):
    function, inputs = make_call(name)
    expected, output = function(*inputs), every_function[0].outputs[list(CALLS).index(name)]
    assert (output.shape[1:], output.dtype) == (tuple(expected.shape[1:]), expected.dtype.name)


def test_every_public_function_has_a_row(every_function):
    called = {getattr(layer, "function", "") for layer in every_function[0].layers}
    public = set(FUNCTIONS)
    assert len(public) > 30
    assert not public - called


@pytest.mark.subprocess
def test_the_model_loads_in_a_fresh_process_in_safe_mode(every_function, tmp_path):
    model, inputs = every_function
    model.save(tmp_path / "model.keras")
    assert "tf_warp_ops._" not in zipfile.ZipFile(tmp_path / "model.keras").read("config.json").decode()
    np.savez(tmp_path / "inputs.npz", *inputs)
    code = """
        import numpy as np, tensorflow as tf, tf_warp_ops
        tf.config.experimental.enable_tensor_float_32_execution(False)
        model = tf.keras.models.load_model("model.keras", safe_mode=True)
        np.savez("results.npz", *model([tf.constant(x) for x in np.load("inputs.npz").values()]))
    """
    run_python(code, cwd=tmp_path)
    expected = [function(*inputs) for function, inputs in map(make_call, CALLS)]
    assert_all_close(map(wide, np.load(tmp_path / "results.npz").values()), expected, 1e-5)


def test_training_under_xla_and_mixed_precision(rng, mixed_float16):
    tf.keras.utils.set_random_seed(0)
    model, images = some_functions((9, 11)), np.float32(rng.random((4, 9, 11, 3)))
    assert model.outputs[0].dtype == "float16"
    model.compile(tf.keras.optimizers.Adam(0.02), "mse", jit_compile=True)
    losses = training_losses(model, images, np.zeros((4, *model.output_shape[1:])), epochs=25)
    assert model.jit_compile
    assert losses[-1] < 0.6 * losses[0]


def test_coordinates_stay_in_float32(rng, mixed_float16):
    images, coords = noise(rng, (1, 2, 3000, 1), tf.float16), tf.constant([[[2900.25, 0.5]]])
    symbols = [tf.keras.Input((2, 3000, 1), dtype="float16"), tf.keras.Input((1, 2))]
    result = tf.keras.Model(symbols, ops.sample(*symbols))([images, coords])
    np.testing.assert_array_equal(result, ops.sample(images, coords), strict=True)


def test_constants_lists_and_several_results_survive_a_config(rng):
    points, coords = np.float32([[[0, 0], [0, 4], [3, 1]]]), 2 + noise(rng, (1, 4, 5, 2))

    def network(x, size):
        warped, flow = tfa.image.sparse_image_warp(x, points, tf.constant(points * 1.1), name="moved/image")
        volume = ops.correlation_lookup(warped, [x, ops.resize(x, tf.TensorShape([2, 2]))], coords, np.int64(1))
        padded = ops.pad(flow, ((0, 0), (1, 0), (0, 0), (0, 0)), constant_value=-np.inf, name="moved/image")
        return [volume, padded, ops.resize(x, (size[0, 0], 3))]

    symbols = [tf.keras.Input((4, 5, 3)), tf.keras.Input((1,), dtype="int32")]
    config = json.loads(tf.keras.Model(symbols, network(*symbols)).to_json())
    inputs = [noise(rng, (1, 4, 5, 3)), tf.constant([[7]])]
    assert_all_close(tf.keras.layers.deserialize(config)(inputs), network(*inputs))


def test_a_bad_argument_is_refused_as_the_model_is_built():
    with pytest.raises(ValueError, match="flow must have shape"):
        ops.warp(tf.keras.Input((4, 4, 1)), tf.keras.Input((4, 4, 5)))


@pytest.mark.parametrize("function", ["os.system", "tf_warp_ops.build_info", "tf_warp_ops.io.write_flow"])
def test_a_stored_model_can_name_only_functions_on_tensors(function):
    config = {"class_name": "tf_warp_ops>FunctionCall", "config": {"function": function, "arguments": {}}}
    with pytest.raises((TypeError, ValueError), match="is not a function of this version"):
        tf.keras.layers.deserialize(config)
