"""`export` itself: what it takes, what it writes, and how it fails."""

import numpy as np
import onnx
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.exporting import run_file
from tests.forked import run_module, run_python
from tests.support import DATA, assert_all_close, assert_close, every_refusal, noise, op_types
from tf_warp_ops import addons as tfa
from tf_warp_ops._core.private import lite
from tf_warp_ops._export import lowering

SIZE = (24, 320)


@pytest.fixture(scope="module")
def model():
    """Its inputs are not in the order of their names, and its coordinates pass through arithmetic of the user's."""
    tf.keras.utils.set_random_seed(0)
    first, second = tf.keras.Input((*SIZE, 3), name="z_first"), tf.keras.Input((*SIZE, 3), name="a_second")
    flow = tf.keras.layers.Conv2D(2, 3, padding="same")(first)
    features = tf.keras.layers.Conv2D(64, 3, padding="same")(second)
    return tf.keras.Model([first, second], [ops.sample(features, ops.flow_to_coords(flow) + 0.5 * flow), flow])


@pytest.fixture(scope="module")
def example():
    return list(np.random.default_rng(0).random((2, 1, *SIZE, 3), np.float32))


@pytest.fixture(scope="module")
def native_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    model.export(str(folder), verbose=False)
    return folder


def _stored_ops(folder):
    return {node.op for node in lowering.all_nodes(lowering.read(folder))}


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
@pytest.mark.parametrize("source", ["model", "native_folder"])
def test_a_model_or_its_folder_converts(request, model, example, tmp_path, source, suffix):
    path = tmp_path / "new" / f"model.{suffix}"
    assert 0 <= ops.export(request.getfixturevalue(source), path, iter([example])) < 1e-3
    assert_all_close(run_file(path)(example), model(example), 1e-4)
    assert [x.name for x in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize(
    ("quantize", "error", "weights"), [("int8", 0.03, 9), ("float16", 2e-3, 1), ("dynamic", 0.02, 9)]
)
@pytest.mark.parametrize("source", ["model", "native_folder"])
def test_weights_are_quantised_and_geometry_is_not(request, model, example, tmp_path, source, quantize, error, weights):
    path, signature = tmp_path / "model.tflite", [tf.TensorSpec([1, *SIZE, 3])] * 2
    difference = ops.export(
        request.getfixturevalue(source), path, [example], input_signature=signature, quantize=quantize
    )
    actual, expected = run_file(path)(example), model(example)
    assert difference == pytest.approx(
        max(np.abs(x - y).max() for x, y in zip(actual, expected, strict=True)), abs=2e-3
    )
    assert_all_close(actual, expected, error)
    tensors = lite.read(path.read_bytes()).subgraphs[0].tensors
    assert weights in {x.type for x in tensors if x.shape is not None and list(x.shape) == [64, 3, 3, 3]}
    assert path.stat().st_size < 50_000


@pytest.mark.subprocess
def test_a_saved_model_of_stock_ops_runs_and_trains_without_the_package(model, example, native_folder, tmp_path):
    assert ops.export(model, tmp_path / "traced") is None
    assert ops.export(native_folder, tmp_path / "lowered", [example]) < 1e-4
    run_module("tf_warp_ops", "export", DATA / "addons_model", tmp_path / "addons")
    np.save(tmp_path / "example.npy", example)
    code = """
        import sys, numpy as np, tensorflow as tf
        tf.config.experimental.enable_tensor_float_32_execution(False)
        example, results = list(map(tf.constant, np.load("example.npy"))), []
        for name in ("traced", "lowered"):
            loaded = tf.saved_model.load(name)
            with tf.GradientTape() as tape:
                tape.watch(example)
                output = loaded.serve(example)[0]
            results += [output[..., :3], *tape.gradient(output, example)]
        np.save("results.npy", results)
        assert tf.saved_model.load("addons").signatures is not None
        assert "tf_warp_ops" not in sys.modules
    """
    run_python(code, cwd=tmp_path)
    inputs = list(map(tf.constant, example))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = model(inputs)[0]
    assert_all_close(np.load(tmp_path / "results.npy"), [output[..., :3], *tape.gradient(output, inputs)] * 2, 1e-4)


@pytest.mark.parametrize("folder", sorted(DATA.glob("stored*")), ids=lambda folder: folder.name)
def test_stored_graphs_are_lowered_with_their_gradients(folder, tmp_path):
    ops.export(folder / "ops", tmp_path / "stock")
    assert not [name for name in _stored_ops(tmp_path / "stock") if name.startswith("WarpOps")]
    module, numbers = tf.saved_model.load(str(tmp_path / "stock")), np.load(folder / "numbers.npz")
    for name in {key.split("/")[0] for key in numbers if "/" in key}:
        inputs, outputs = (
            [numbers[key] for key in sorted(numbers) if key.startswith(f"{name}/{kind}")]
            for kind in ("input", "output")
        )
        assert_all_close(getattr(module, name)(*inputs), outputs, 1e-4)


def test_earlier_traces_make_no_difference_and_stay_native(rng, tmp_path):
    used, unused = (tf.function(lambda x: ops.resize(x, (6, 8))) for _ in range(2))
    x = noise(rng, (1, 3, 4, 2))
    concrete = used.get_concrete_function(x)
    both = tf.function(lambda x: used(x) + unused(x) + concrete(x))
    for name in ("model.onnx", "model.tflite", "model"):
        assert ops.export(both, tmp_path / name, [[x]]) < 1e-5
    assert "WarpOpsResize" in op_types(unused.get_concrete_function(x).graph.as_graph_def())
    assert_close(both(x), 3 * ops.resize(x, (6, 8)))


def test_dicts_of_inputs_and_outputs_keep_their_names(rng, tmp_path):
    symbols = {name: tf.keras.Input((3, 4, 2), name=name) for name in ("images", "flow")}
    model = tf.keras.Model(symbols, {"warped": ops.warp(**symbols), "big": ops.resize(symbols["flow"], (4, 4))})
    assert ops.export(model, tmp_path / "model.onnx", [{name: noise(rng, (2, 3, 4, 2)) for name in symbols}]) < 1e-5
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert {x.name for x in [*graph.input, *graph.output]} == {"images", "flow", "warped", "big"}


OWN_OPERATORS = {
    "Resize": lambda x: ops.resize(x, (9, 5), interpolation="cubic", antialias=True),
    "Pad": lambda x: ops.pad(x, [[0, 0], [1, 2], [3, 0], [0, 0]], "wrap"),
    "GridSample": lambda x: ops.warp(x, x, boundary="symmetric"),
    "DeformConv": lambda x: ops.deform_conv2d(x, x, tf.ones([1, 1, 2, 3])),
}


@pytest.mark.parametrize("operator", OWN_OPERATORS)
def test_onnx_has_its_own_operator_and_no_gather(rng, tmp_path, operator):
    ops.export(tf.function(OWN_OPERATORS[operator]), tmp_path / "model.onnx", [[noise(rng, (1, 6, 8, 2))]])
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    used = {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert operator in used
    assert "Gather" not in used


def test_tflite_has_its_own_resize_and_pads(rng, tmp_path):
    def function(x):
        x = ops.resize(ops.resize(x, (9, 5)), (4, 7), interpolation="nearest")
        return ops.pad(ops.pad(x, [[0, 0], [1, 2], [3, 0], [0, 0]], "reflect"), 1, constant_value=2)

    ops.export(tf.function(function), tmp_path / "model.tflite", [[noise(rng, (1, 6, 8, 2))]])
    codes = {code.builtinCode for code in lite.read((tmp_path / "model.tflite").read_bytes()).operatorCodes}
    names = ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "MIRROR_PAD", "PADV2")
    assert codes == {getattr(lite.schema.BuiltinOperator, name) for name in names}


POINTS = np.float32([[[0, 0], [0, 4], [3, 1]]])


@pytest.mark.parametrize(
    ("suffix", "function", "dtype", "message"),
    [
        *[
            (suffix, lambda x: tfa.image.interpolate_spline(x, x, x, 2, name="fit"), "f4", "call of interpolate_spline")
            for suffix in ("onnx", "tflite")
        ],
        ("tflite", lambda x: ops.resize(x, [5], interpolation="cubic"), "f8", "call of resize.*float64"),
        ("onnx", lambda x: x + tf.random.normal([2]), "f4", "differs from the model"),
        ("", lambda x: tf.numpy_function(np.sin, [x], tf.float32), "f4", "cannot hold this model"),
    ],
)
def test_a_failure_is_short_and_leaves_the_old_file(tmp_path, suffix, function, dtype, message):
    path = tmp_path / f"model.{suffix}"
    old = path if suffix else path / "saved_model.pb"
    old.parent.mkdir(exist_ok=True)
    old.write_bytes(b"old")
    with pytest.raises(ValueError, match=message) as caught:
        ops.export(tf.function(function), path, [[tf.constant(POINTS.astype(dtype))]])
    assert len(str(caught.value)) < 300
    assert (old.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_other_files_in_the_folder_of_a_saved_model_stay(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    ops.export(model, tmp_path)
    ops.export(tmp_path, tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert tf.saved_model.load(str(tmp_path)).signatures


IDENTITY = tf.function(lambda x: x, input_signature=[tf.TensorSpec([2])])
REFUSALS = [
    (ValueError, "quantize is for TFLite", lambda: ops.export(IDENTITY, "model.onnx", quantize="int8")),
    (ValueError, "quantize must be one of", lambda: ops.export(IDENTITY, "model.tflite", quantize="int4")),
    (ValueError, "needs examples", lambda: ops.export(IDENTITY, "model.tflite", quantize="int8")),
    (ValueError, "give examples or input_signature", lambda: ops.export(tf.function(tf.sin), "model.onnx")),
    (ValueError, "Each example must list", lambda: ops.export(IDENTITY, "model.onnx", [[np.ones(3)]])),
    (ValueError, "not the folder of a SavedModel", lambda: ops.export("missing", "model.onnx")),
    (TypeError, "model must be a Keras model", lambda: ops.export(3, "model.onnx")),
]


@every_refusal(REFUSALS)
def test_refusal(tmp_path, monkeypatch, error, message, call):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        call()
    assert not list(tmp_path.iterdir())
