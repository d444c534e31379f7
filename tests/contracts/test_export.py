"""A model traced on the portable path runs where this package is absent."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_close, noise, run_python

SPECS = [
    tf.TensorSpec([1, 10, 12, 4], name="a"),
    tf.TensorSpec([1, 10, 12, 4], name="b"),
    tf.TensorSpec([1, 5, 6, 2], name="flow"),
]


def network(a, b, flow):
    volume = ops.correlation(a, ops.warp(b, ops.resize_flow(flow, (10, 12))), 1)
    return ops.pad(ops.resize(volume, (4, 7), antialias=True), [[0, 0], [1, 2], [3, 0], [0, 0]], "edge")


@pytest.fixture
def inputs(rng):
    return {spec.name: noise(rng, spec.shape).numpy() for spec in SPECS}


@pytest.fixture(scope="module")
def exported():
    module = tf.Module()
    with ops.portable():
        module.run = tf.function(network, input_signature=SPECS)
        module.run.get_concrete_function()
    return module


@pytest.mark.subprocess
def test_saved_model_loads_without_the_package(exported, inputs, tmp_path):
    with ops.portable():
        tf.saved_model.save(exported, str(tmp_path / "model"))
    np.savez(tmp_path / "inputs.npz", **inputs)
    code = """
        import sys, numpy as np, tensorflow as tf
        np.save("output.npy", tf.saved_model.load("model").run(**np.load("inputs.npz")))
        assert "tf_warp_ops" not in sys.modules
    """
    run_python(code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "output.npy"), network(**inputs))


def test_tflite_builtins(exported, inputs):
    converter = tf.lite.TFLiteConverter.from_concrete_functions([exported.run.get_concrete_function()], exported)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    (output,) = tf.lite.Interpreter(model_content=converter.convert()).get_signature_runner()(**inputs).values()
    assert_close(output, network(**inputs))


def test_onnx(exported, inputs):
    import onnxruntime
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(exported.run, SPECS, opset=17)
    (output,) = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"]).run(
        None, inputs
    )
    assert_close(output, network(**inputs))
