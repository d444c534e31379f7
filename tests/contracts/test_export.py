"""Every function and layer, traced on the portable path, gives the native results in TFLite and in ONNX Runtime."""

import functools
import pickle

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, LAYERS, make_call
from tests.exporting import Traced
from tests.forked import run_python
from tests.rows import BATCH, Input
from tests.support import ROOT, assert_all_close, assert_close, noise, value_and_gradients

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")
SHAPES = ["fixed", "unknown batch", "unknown sizes"]
# A conversion has a fixed cost, and tf2onnx's time grows faster than a model does.
MODELS = 8


def _exports():
    """By name: a function, and the `Input` of each of its tensors."""
    exports = {}
    for name, call in CALLS.items():
        for options in [{}, *call.variants] if call.exportable else []:
            exports[f"{name} {options}"] = functools.partial(call.function, **options), call.specs
    for name, case in LAYERS.items():
        layer = getattr(ops.layers, name)(**case.options)
        exports[name] = lambda *xs, layer=layer: layer(list(xs) if len(xs) > 1 else xs[0]), case.specs
    return exports


def _spec(x, shapes, name):
    free = range(1, len(x.shape) - 1) if x.free is None else x.free
    unknown = {"fixed": [], "unknown batch": [], "unknown sizes": free}[shapes]
    batched = shapes != "fixed" and x.shape[:1] == (BATCH,)
    return tf.TensorSpec(
        [None if i in unknown or (i == 0 and batched) else n for i, n in enumerate(x.shape)], name=name
    )


def _draw(x, rng, kind):
    values = x.mean + x.scale * rng.standard_normal(x.shape)
    if x.coordinates and kind == "whole":
        values = np.round(values)
    elif x.coordinates and kind == "negative":  # Some are whole, or ties. Sixteenths leave nothing to rounding.
        values = np.round(16 * values - rng.integers(0, 200, x.shape)) / 16
    elif x.coordinates and kind == "far" and x.free != ():  # Not a matrix, whose far products would be rounded.
        far = rng.choice([-40.25, 1000.5, -123456.0, 3e9, -7e12, 1e30, np.inf, np.nan], x.shape)
        values = np.where(rng.random(x.shape) < 0.2, far, values)
    return np.asarray(values, np.float32)


def _check_conversions(rng, folder, exports, shapes):
    """Converts all of `exports` as one model, in which equal inputs are one."""
    inputs = {repr((j, x)): x for _, specs in exports.values() for j, x in enumerate(specs)}

    def run(*tensors):
        given = dict(zip(inputs, tensors, strict=True))
        return [function(*(given[repr(each)] for each in enumerate(specs))) for function, specs in exports.values()]

    with ops.portable():
        traced = Traced(run, [_spec(x, shapes, f"x{i}") for i, x in enumerate(inputs.values())])
    runtimes, wrong = {"TFLite": traced.tflite(folder), "ONNX": traced.onnx()}, {}
    for kind in ("plain", "whole", "negative", "far"):
        values = [_draw(x, rng, kind) for x in inputs.values()]
        expected = run(*map(tf.constant, values))
        for runtime, converted in runtimes.items():
            for name, actual, native in zip(exports, converted(values), expected, strict=True):
                try:
                    assert actual.dtype == native.numpy().dtype
                    assert_close(actual, native, 1e-4)
                except AssertionError as error:
                    wrong.setdefault(f"{name} in {runtime}", f"{kind} coordinates: {str(error)[:400]}")
    assert not wrong, "\n".join(f"{name}, on {error}" for name, error in wrong.items())


@pytest.mark.parametrize("model", range(MODELS))
@pytest.mark.parametrize("shapes", SHAPES)
def test_converted_models_give_the_native_results(rng, tmp_path, shapes, model):
    exports = _exports()
    names = np.array_split(list(exports), MODELS)[model]
    _check_conversions(rng, tmp_path, {name: exports[name] for name in names}, shapes)


def test_sizes_whose_clamps_look_like_activations(rng, tmp_path):
    image, points = Input((BATCH, 2, 7, 3)), Input((BATCH, 5, 2), 3, 4, coordinates=True)
    exports = {
        "sample": (functools.partial(ops.sample, boundary="edge"), [image, points]),
        "pad": (lambda x: ops.pad(x, [(0, 0), (3, 3), (3, 3), (0, 0)], "edge"), [image]),
        "resize": (lambda x: ops.resize(x, (5, 9), interpolation="cubic"), [image]),
    }
    _check_conversions(rng, tmp_path, exports, "unknown batch")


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
    assert name.removeprefix("tfa_") in (ROOT / "docs/api.md").read_text().partition("## Export")[2]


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
