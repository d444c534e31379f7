"""`roi_align` in exported files, on the boxes that ONNX Runtime and TFLite's quantiser find hard."""

from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_all_close

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")


def _model(*options, size=(3, 5)):
    calls = [partial(ops.roi_align, size=size, spatial_scale=0.3, sampling_ratio=r, aligned=a) for r, a in options]
    return lambda images, boxes: [call(images, boxes) for call in calls]


def _inputs(rng, count=30):
    """Noise of 300 x 500 pixels, and boxes from under a pixel to larger than the image, some of them reversed."""
    corners = rng.uniform(-100, [1600, 950], (2, count, 2))
    sides = np.exp(rng.uniform(0, 7.5, corners.shape)) * rng.choice([1, 1, 1, 1, 1, -1], corners.shape)
    return [np.float32(rng.random((2, 300, 500, 2))), np.float32(np.concatenate([corners, corners + sides], -1))]


def test_onnx_takes_its_own_operator_where_that_gives_our_values(rng, tmp_path):
    model, path = _model((2, True), (3, False), (0, True)), tmp_path / "model.onnx"
    specs = [tf.TensorSpec([2, 300, 500, 2], name="images"), tf.TensorSpec([None, None, 4], name="boxes")]
    ops.export(tf.function(model), path, input_signature=specs)
    assert str(onnx.load(path)).count('op_type: "RoiAlign"') == 3
    assert path.stat().st_size < 2 * 200_000
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    images, boxes = _inputs(rng)
    odd = [[9, 9, 9, 9], [9, 9, -np.inf, 40], [np.nan, 0, 9, 9], [-1e30, 0, -2e30, 9], [90, 90, 20, 20]]
    small = np.concatenate([boxes[..., :2], boxes[..., :2] + rng.uniform(-9, 90, (2, 30, 2))], -1)
    for each in (small, small[:1], [odd], boxes, [[[-1e5, -1e5, 2e5, 1e5], *odd]], small[:, :0]):
        given = {"images": images, "boxes": np.float32(each)}
        assert_all_close(session.run(None, given), model(**given), 1e-4)


@pytest.mark.parametrize("route", ["converter", "export"])
@pytest.mark.parametrize(
    ("quantize", "tolerance", "count", "size"), [("int8", 0.03, 30, (3, 5)), ("float16", 0.01, None, (1, 5))]
)
def test_quantised_tflite_keeps_small_and_large_boxes(rng, tmp_path, route, quantize, tolerance, count, size):
    model, path = _model((2, False), (0, True), size=size), tmp_path / "model.tflite"
    examples = [_inputs(rng) for _ in range(3)]
    specs = [tf.TensorSpec([2, 300, 500, 2], name="images"), tf.TensorSpec([2, count, 4], name="boxes")]
    if route == "export":
        ops.export(tf.function(model), path, examples, input_signature=specs, quantize=quantize)
    else:
        with ops.portable():
            tf.saved_model.save(tf.Module(), str(tmp_path / "saved"), tf.function(model, input_signature=specs))
            converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            if quantize == "int8":
                converter.representative_dataset = lambda: ({"images": x, "boxes": b} for x, b in examples)
            else:
                converter.target_spec.supported_types = [tf.float16]
            path.write_bytes(converter.convert())
    assert path.stat().st_size < 2 * 200_000
    images, boxes = _inputs(rng)
    boxes[0, :3] = [[9, 9, 9, 9], [9, 9, -np.inf, 40], [-1e5, -1e5, 2e5, 1e5]]
    results = tf.lite.Interpreter(str(path)).get_signature_runner()(images=images, boxes=boxes)
    assert_all_close([results["output_0"], results["output_1"]], model(images, boxes), tolerance)
