"""`export` gives the native results for every function and layer: quantised, on empty inputs, and in a small file."""

import itertools

import numpy as np
import onnx
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, make_call
from tests.export_calls import Merged, exports, share, spec_of
from tests.exporting import Traced, run_file
from tests.support import assert_all_close, wide
from tests.wide_calls import wide_call
from tf_warp_ops._core.private import lite

EXPORTABLE = [name for name, call in CALLS.items() if call.exportable]
MODELS = 8
OWN_OPERATORS = (
    "pad",
    "resize",
    "roi_align",
    "warp",
    "transform",
    "grid_sample",
    "deform",
    "weighted",
    "correlation_at",
)


def _exported(function, specs, path, examples=None, **options):
    ops.export(tf.function(function, autograph=False), path, examples, input_signature=specs, **options)
    return run_file(path)


@pytest.mark.parametrize("model", range(MODELS))
@pytest.mark.parametrize("shapes", ["fixed", "unknown sizes"])
def test_onnx_files_give_the_native_results(rng, tmp_path, shapes, model):
    """Its own operators serve some options and not others. TFLite's files hold the twins that test_converters tries."""
    every = exports()
    names = (
        list(every) if shapes == "fixed" else [f"{name} {{}}" for name in EXPORTABLE if name.startswith(OWN_OPERATORS)]
    )
    merged = Merged({name: every[name] for name in share(names, model, MODELS)})
    merged.check(rng, {"ONNX": _exported(merged.__call__, merged.specs(shapes), tmp_path / "model.onnx")})


def _side_by_side(calls):
    """Calls as one function, in which each has inputs of its own, and those inputs."""

    def function(*tensors):
        given = iter(tensors)
        return [call(*itertools.islice(given, len(inputs))) for call, inputs in calls]

    return function, [x for _, inputs in calls for x in inputs]


# Of the result's standard deviation, on images of noise, where a position that is off by a tenth of a pixel gives 0.1.
ALLOWED = {"int8": 0.06, "float16": 0.01}
# The plain converter rounds the terms of a quotient, those of a hue, and the small weights of a large bin, whose mean
# varies little. docs/deploying.md says so.
COARSER = {"forward_warp": 0.12, "softmax_warp": 0.12, "flow_to_color": 0.3, "roi_align_adaptive": 0.12}
# The plain converter's int8 holds no variance and no inverse, so docs/losses.md sends these to `export`.
NEED_EXPORT = {"ssim", "local_ncc", "census_distance", "transform_points", "transform_flow", "invert_flow"}
# A table with an entry for each pixel of these images would take more than this, and each call has less code.
LARGEST_CONSTANT, BYTES_FOR_A_CALL = 30_000, 60_000


@pytest.mark.parametrize("model", range(MODELS))
@pytest.mark.parametrize("quantize", ALLOWED)
@pytest.mark.parametrize("route", ["export", "converter"])
def test_quantising_leaves_positions_alone_and_files_small(tmp_path, route, quantize, model):
    names = share(EXPORTABLE, model, MODELS)
    names = [name for name in names if (route, quantize) != ("converter", "int8") or name not in NEED_EXPORT]
    function, inputs = _side_by_side([wide_call(name) for name in names])
    specs = [tf.TensorSpec(x.shape, name=f"x{i}") for i, x in enumerate(inputs)]
    if route == "export":
        run = _exported(function, specs, tmp_path / "model.tflite", [inputs], quantize=quantize)
        content = (tmp_path / "model.tflite").read_bytes()
    else:
        with ops.portable():
            traced = Traced(function, specs)
        run, content = traced.tflite(tmp_path, quantize, inputs), traced.content
    errors = {
        name: np.sqrt(np.mean((wide(actual) - wide(expected)) ** 2)) / wide(expected).std()
        for name, actual, expected in zip(names, run(inputs), function(*map(tf.constant, inputs)), strict=True)
    }
    limits = COARSER if (route, quantize) == ("converter", "int8") else {}
    assert not {name: error for name, error in errors.items() if not error <= limits.get(name, ALLOWED[quantize])}
    assert max(len(buffer.data) for buffer in lite.read(content).buffers if buffer.data is not None) < LARGEST_CONSTANT
    assert len(content) < BYTES_FOR_A_CALL * len(names)


@pytest.mark.parametrize("model", range(MODELS))
def test_onnx_files_are_small(tmp_path, model):
    names = share(EXPORTABLE, model, MODELS)
    function, inputs = _side_by_side([wide_call(name) for name in names])
    _exported(function, [tf.TensorSpec(x.shape) for x in inputs], tmp_path / "model.onnx", [inputs])
    assert max(x.ByteSize() for x in onnx.load(tmp_path / "model.onnx").graph.initializer) < LARGEST_CONSTANT
    assert (tmp_path / "model.onnx").stat().st_size < BYTES_FOR_A_CALL * len(names)


def _without_points(name):
    """The inputs of a row that takes a list of points, boxes or queries, with none in it; or None."""
    (function, inputs), specs = make_call(name), CALLS[name].specs
    counts = [x.shape[1] for x in specs if x.coordinates and spec_of(x, "unknown sizes", "x").shape[1:2] == [None]]
    is_listed = [
        len(x.shape) > 1
        and [x.shape[1]] == counts[:1]
        and x.free != ()
        and (x.coordinates or len(x.shape) != 4 or x.free)
        for x in specs
    ]
    emptied = [x[:, :0] if listed else x for x, listed in zip(inputs, is_listed, strict=True)]
    try:
        return emptied if any(is_listed) and function(*emptied) is not None else None
    except (ValueError, tf.errors.InvalidArgumentError):  # Its coordinates are a flow, which must fit an image.
        return None


@pytest.mark.parametrize("route", ["export", "converter"])
def test_no_points_give_an_empty_result(tmp_path, route):
    emptied = {name: inputs for name in EXPORTABLE if (inputs := _without_points(name))}
    assert {"sample", "splat", "roi_align", "deformable_attention", "weighted_sample"} <= set(emptied)
    calls, inputs = _side_by_side([(CALLS[name].function, inputs) for name, inputs in emptied.items()])
    every_spec = [x for name in emptied for x in CALLS[name].specs]
    specs = [spec_of(x, "unknown sizes", f"x{i}") for i, x in enumerate(every_spec)]

    def function(*tensors):
        """TFLite's Python interpreter cannot hand back an empty tensor, so a shape and a sum stand for each."""
        return [x for y in calls(*tensors) for x in (tf.shape(y), tf.reduce_sum(tf.cast(y, tf.float32)))]

    if route == "export":
        runtimes = [_exported(function, specs, tmp_path / f"model.{suffix}") for suffix in ("onnx", "tflite")]
    else:
        with ops.portable():
            traced = Traced(function, specs)
        runtimes = [traced.onnx(), traced.tflite(tmp_path)]
    for run in runtimes:
        assert_all_close(run([np.asarray(x) for x in inputs]), function(*inputs), 1e-6)
