"""Every function and layer, traced inside `portable()` and given to the plain converters, gives the native results."""

import functools
import pickle

import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, make_call
from tests.export_calls import Merged, exports, share
from tests.exporting import Traced, run_file
from tests.forked import run_python
from tests.rows import BATCH, Input
from tests.support import ROOT, assert_all_close, noise, value_and_gradients

SHAPES = ["fixed", "unknown batch", "unknown sizes"]
# A conversion has a fixed cost, and tf2onnx's time grows faster than a model does.
MODELS = 8


def _check_conversions(rng, folder, chosen, shapes):
    merged = Merged(chosen)
    with ops.portable():
        traced = Traced(merged, merged.specs(shapes))
    merged.check(rng, {"TFLite": traced.tflite(folder), "ONNX": traced.onnx()})


@pytest.mark.parametrize("model", range(MODELS))
@pytest.mark.parametrize("shapes", SHAPES)
def test_converted_models_give_the_native_results(rng, tmp_path, shapes, model):
    every = exports()
    _check_conversions(rng, tmp_path, {name: every[name] for name in share(every, model, MODELS)}, shapes)


def test_sizes_whose_clamps_look_like_activations(rng, tmp_path):
    image, points = Input((BATCH, 2, 7, 3)), Input((BATCH, 5, 2), 3, 4, coordinates=True)
    chosen = {
        "sample": (functools.partial(ops.sample, boundary="edge"), [image, points]),
        "pad": (lambda x: ops.pad(x, [(0, 0), (3, 3), (3, 3), (0, 0)], "edge"), [image]),
        "resize": (lambda x: ops.resize(x, (5, 9), interpolation="cubic"), [image]),
    }
    _check_conversions(rng, tmp_path, chosen, "unknown batch")


@pytest.mark.subprocess
def test_a_saved_model_runs_and_trains_without_the_package(tmp_path):
    calls = [make_call(name) for name in ("warp", "forward_warp", "correlation", "resize", "pad")]
    module = tf.Module()

    def traced(function, inputs):
        specs = [tf.TensorSpec([None, *x.shape[1:]]) for x in inputs]
        return tf.function(lambda *xs: function(*xs), input_signature=specs, autograph=False)

    with ops.portable():
        module.runs = [traced(*call) for call in calls]
        tf.saved_model.save(module, str(tmp_path / "model"))
    (tmp_path / "inputs").write_bytes(pickle.dumps([[x.numpy() for x in inputs] for _, inputs in calls]))
    code = """
        import pickle, sys, tensorflow as tf
        results, model = [], tf.saved_model.load("model")
        for run, inputs in zip(model.runs, pickle.load(open("inputs", "rb"))):
            inputs = [tf.constant(x) for x in inputs]
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                output = run(*inputs)
            results.append([x.numpy() for x in [output, *tape.gradient(output, inputs, output)]])
        open("results", "wb").write(pickle.dumps(results))
        assert "tf_warp_ops" not in sys.modules
    """
    run_python(code, cwd=tmp_path)
    for (function, inputs), actual in zip(calls, pickle.loads((tmp_path / "results").read_bytes()), strict=True):
        assert_all_close(actual, value_and_gradients(function, inputs, function(*inputs)))


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if not call.exportable])
def test_what_cannot_be_exported_fails_loudly_and_is_documented(tmp_path, name):
    function, inputs = make_call(name)
    with ops.portable():
        traced = Traced(
            lambda *xs: [function(*xs)], [tf.TensorSpec(x.shape, name=f"x{i}") for i, x in enumerate(inputs)]
        )
    with pytest.raises(RuntimeError, match="neither a custom op nor a flex op"):
        traced.tflite(tmp_path)
    with pytest.raises(Exception, match="No Op registered for"):
        traced.onnx()
    assert name.removeprefix("tfa_") in (ROOT / "docs/deploying.md").read_text()


def test_a_keras_model_by_the_converters_usual_ways(rng, tmp_path):
    import onnxruntime
    import tf2onnx

    symbols = [tf.keras.Input((6, 8, 3), name="images"), tf.keras.Input((6, 8, 2), name="flow")]
    model = tf.keras.Model(symbols, ops.layers.DeformConv2D(2, (1, 2))(ops.resize(ops.layers.Warp()(symbols), (4, 9))))
    inputs = {x.name: noise(rng, (3, *x.shape[1:])).numpy() for x in symbols}
    specs = [tf.TensorSpec(x.shape, name=x.name) for x in symbols]
    with ops.portable():
        model.export(tmp_path / "saved", verbose=False)
        converted, _ = tf2onnx.convert.from_function(tf.function(lambda *xs: model(list(xs))), specs)
    content = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"), ["serving_default"]).convert()
    session = onnxruntime.InferenceSession(converted.SerializeToString(), providers=["CPUExecutionProvider"])
    results = [
        *tf.lite.Interpreter(model_content=content).get_signature_runner()(**inputs).values(),
        *session.run(None, inputs),
    ]
    assert_all_close(results, [model(list(inputs.values()))] * 2)


def test_saving_a_native_trace_inside_the_block_names_export(tmp_path):
    module = tf.Module()
    module.run = tf.function(lambda x: ops.pad(x, 1, "edge"), input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(module, str(tmp_path / "native"))
    with ops.portable(), pytest.raises(ValueError, match=r"Use tf_warp_ops.export"):
        tf.saved_model.save(module, str(tmp_path / "stock"))
    tf.saved_model.save(module, str(tmp_path / "native"))


def test_keras_own_export_to_onnx_needs_no_block(rng, tmp_path):
    images, values = tf.keras.Input((4, 5, 2)), noise(rng, (1, 4, 5, 2))
    model = tf.keras.Model(images, ops.warp(images, images))
    expected = model(values)
    model.export(str(tmp_path / "model.onnx"), format="onnx", verbose=False)
    assert_all_close(run_file(tmp_path / "model.onnx")([values.numpy()]), [expected])
