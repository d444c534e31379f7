"""Trains a small PWC-style optical-flow network with `fit`, on scikit-image's photographs under known warps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from matplotlib.colors import hsv_to_rgb
from skimage import data

import tf_warp_ops
from examples import common

layers = tf.keras.layers
SIZE, MOTION = (64, 64), 3.0
FRAMES = ("first", "second")


class Ops(NamedTuple):
    """The layers that compare two frames."""

    warp: Callable[[], Any] = tf_warp_ops.layers.Warp
    correlation: Callable[[int], Any] = tf_warp_ops.layers.Correlation


def _convolutions(widths: Sequence[int], stride: int = 1) -> tf.keras.Model:
    strides = [stride] + [1] * (len(widths) - 1)
    return tf.keras.Sequential(
        [
            layers.Conv2D(width, 3, step, "same", activation="leaky_relu")
            for width, step in zip(widths, strides, strict=True)
        ]
    )


def _doubled(flow: Any) -> Any:
    return 2 * tf_warp_ops.layers.Resize([2 * n for n in flow.shape[1:3]])(flow)


def build(size: Sequence[int], ops: Ops) -> tf.keras.Model:
    """Coarse to fine: warp the second frame's features, correlate them with the first's, and correct the flow."""
    frames = [tf.keras.Input((*size, 3), name=name) for name in FRAMES]
    pyramid = [[frame - 0.5 for frame in frames]]
    for width in (16, 32, 48):
        encoder = _convolutions([width, width], stride=2)
        pyramid.append([encoder(features) for features in pyramid[-1]])
    flow = None
    for level in pyramid[:0:-1]:
        first, second = (layers.LayerNormalization(center=False, scale=False)(features) for features in level)
        if flow is None:
            flow = layers.Conv2D(2, 3, padding="same")(_convolutions([32, 16])(ops.correlation(4)([first, second])))
        else:
            evidence = layers.Concatenate()([ops.correlation(4)([first, ops.warp()([second, flow])]), flow])
            flow = flow + layers.Conv2D(2, 3, padding="same")(_convolutions([32, 16])(evidence))
        flow = _doubled(flow)
    return tf.keras.Model(frames, flow)


def endpoint_error(truth: tf.Tensor, flow: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_sum((truth - flow) ** 2, -1) + 1e-6)


def pairs(photographs: Sequence[Any], batch: int) -> tf.data.Dataset:
    """Random crops, each with a smooth flow such that first[p] = second[p + flow[p]]."""
    images = tf.concat([tf_warp_ops.resize(image[None], (256, 320), antialias=True) / 255 for image in photographs], 0)

    def make(_: tf.Tensor) -> Any:
        chosen = tf.gather(images, tf.random.uniform([batch], 0, len(photographs), tf.int32))
        corner = tf.random.uniform([batch, 1, 1, 2], 8, [320 - SIZE[1] - 8.0, 256 - SIZE[0] - 8.0])
        flow = tf_warp_ops.resize(tf.random.normal([batch, 2, 2, 2], stddev=MOTION), SIZE, align="corners")
        first, second = (
            tf_warp_ops.sample(chosen, tf_warp_ops.flow_to_coords(corner + f), boundary="reflect")
            for f in (flow, 0 * flow)
        )
        return (first, second), flow

    return tf.data.Dataset.range(1).repeat().map(make).prefetch(2)


def _colours(flow: Any) -> Any:
    x, y = np.moveaxis(flow, -1, 0)
    return hsv_to_rgb(
        np.stack(
            [np.arctan2(y, x) / (2 * np.pi) % 1, np.minimum(np.hypot(x, y) / (2 * MOTION), 1), np.ones_like(x)], -1
        )
    )


def _run(path: Path, frames: Sequence[Any]) -> Any:
    """The flow that an exported file gives, in its own runtime."""
    inputs = dict(zip(FRAMES, frames, strict=True))
    if path.suffix == ".onnx":
        import onnxruntime

        return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)[0]
    interpreter: Any = tf.lite.Interpreter(str(path))
    return interpreter.get_signature_runner()(**inputs)["output_0"]


def main() -> None:
    parser = common.parser("flow_network", __doc__, steps=800)
    parser.add_argument("--export", type=Path, metavar="FOLDER", help="also write the network as ONNX and int8 TFLite")
    arguments = parser.parse_args()
    print(common.describe_device())
    tf.keras.utils.set_random_seed(0)
    model = build(SIZE, Ops())
    model.compile(
        tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(3e-3, arguments.steps)), endpoint_error
    )
    frames, truth = next(iter(pairs([data.chelsea()], 32)))  # A photograph that training never sees.
    before = tf.reduce_mean(endpoint_error(truth, model(list(frames))))
    training = pairs([data.astronaut(), data.coffee(), data.stereo_motorcycle()[0]], 8)
    common.fit(model, training, arguments.steps)
    flow = model(list(frames))
    after = tf.reduce_mean(endpoint_error(truth, flow))
    print(f"Held-out endpoint error in pixels: {before:.2f} before, {after:.2f} after")
    if arguments.export:
        calibration = [list(batch) for batch, _ in training.take(16)]
        for name, quantize in (("flow.onnx", None), ("flow.tflite", "int8")):
            path = arguments.export / name
            tf_warp_ops.export(model, path, calibration, quantize=quantize)
            error = tf.reduce_mean(endpoint_error(truth, _run(path, [x.numpy() for x in frames])))
            print(f"{path}, of {path.stat().st_size // 1000} kB: {error:.2f}, beside the model's {after:.2f}")
    panels = {"First": frames[0], "Second": frames[1], "True flow": _colours(truth), "Predicted flow": _colours(flow)}
    common.save_picture(arguments.output, {title: np.concatenate(images[:3]) for title, images in panels.items()}, 4)


if __name__ == "__main__":
    main()
