"""Times TensorFlow's own ops and a `tf.data` pipeline, with or without `accelerate`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

import tf_warp_ops as ops
from benchmarks.on_tensorflow import Function, select, time_both
from benchmarks.timing import Times
from tf_warp_ops import addons as tfa


class Call(NamedTuple):
    """A call of TensorFlow's, and ours that does the same work. Both take images and the tensors of `extras`."""

    shape: tuple[int, int, int, int]
    stock: Function
    ours: Function
    differentiable: bool = True
    extras: Callable[[tuple[int, ...]], list[tf.Tensor]] = lambda shape: []


def _resize(shape: tuple[int, int, int, int], size: tuple[int, int], method: str, ours: str, **how: Any) -> Call:
    return Call(
        shape,
        lambda x: tf.image.resize(x, size, method, **how),
        lambda x: ops.resize(x, size, interpolation=ours, **how),
        differentiable=method != "area",
    )


def _turns(shape: tuple[int, ...]) -> list[tf.Tensor]:
    """Keras's default rotations, as flat transforms and as our matrices."""
    angles = np.random.default_rng(0).uniform(-0.6, 0.6, shape[0])
    flat = tfa.image.angles_to_projective_transforms(angles, *shape[1:3])
    return [flat, tf.reshape(flat[:, :6], [-1, 2, 3])]


def _rotate(x: tf.Tensor, flat: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    how = {"interpolation": "BILINEAR", "fill_mode": "REFLECT", "fill_value": 0.0}
    return tf.raw_ops.ImageProjectiveTransformV3(images=x, transforms=flat, output_shape=x.shape[1:3], **how)


def _boxes(shape: tuple[int, ...]) -> list[tf.Tensor]:
    """512 boxes for each image, for `crop_and_resize`, and the same points for `sample`."""
    rng = np.random.default_rng(0)
    sides = rng.uniform(0.03, 0.3, (512 * shape[0], 2))
    starts = rng.uniform(0, 1 - sides)
    along = (starts[..., None] + sides[..., None] * np.linspace(0, 1, 14)) * (np.array(shape[1:3])[:, None] - 1)
    points = np.stack(np.broadcast_arrays(along[:, 1, None, :], along[:, 0, :, None]), -1)
    return [
        tf.constant(np.hstack([starts, starts + sides]), tf.float32),
        tf.constant(np.repeat(np.arange(shape[0]), 512), tf.int32),
        tf.constant(points.reshape(shape[0], -1, 14, 2), tf.float32),
    ]


_BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]
_ROTATION = Call(
    (256, 224, 224, 3), _rotate, lambda x, _, matrix: ops.transform(x, matrix, boundary="symmetric"), False, _turns
)
CALLS = {
    "Bilinear by 2": _resize((8, 128, 128, 128), (256, 256), "bilinear", "linear"),
    "Bilinear by 8": _resize((8, 16, 16, 768), (128, 128), "bilinear", "linear"),
    "Bilinear to 224 x 224": _resize((64, 375, 500, 3), (224, 224), "bilinear", "linear"),
    "Nearest by 2": _resize((8, 100, 168, 256), (200, 336), "nearest", "nearest"),
    "Bicubic by 4": _resize((16, 128, 128, 3), (512, 512), "bicubic", "catmull_rom"),
    "Antialiased to 224 x 224": _resize((32, 512, 512, 3), (224, 224), "bilinear", "linear", antialias=True),
    "Area to 128 x 128": _resize((32, 512, 512, 3), (128, 128), "area", "area"),
    "Reflect pad by 1": Call(
        (16, 128, 128, 128), lambda x: tf.pad(x, _BORDER, "REFLECT"), lambda x: ops.pad(x, _BORDER, "reflect")
    ),
    "Rotation": _ROTATION,
    "Rotation by `addons.image.transform`": _ROTATION._replace(
        ours=lambda x, flat, _: tfa.image.transform(x, flat, "bilinear", "reflect")
    ),
    "512 crops of 14 x 14 from each": Call(
        (4, 200, 336, 256),
        lambda x, boxes, indices, _: tf.image.crop_and_resize(x, boxes, indices, (14, 14)),
        lambda x, boxes, indices, points: ops.sample(x, points),
        extras=_boxes,
    ),
}


def _shape(device: str, name: str) -> tuple[int, ...]:
    """The CPU takes an eighth of the batch."""
    batch, *others = CALLS[name].shape
    return (batch if device == "gpu" else math.ceil(batch / 8), *others)


def _start(device: str, accelerated: bool) -> None:
    select(device)
    if accelerated:
        ops.accelerate()


def _time_call(device: str, name: str, ours: bool, xla: bool, calls: int) -> Times:
    """NaN for what does not compile."""
    call, shape = CALLS[name], _shape(device, name)
    tensors = [tf.random.stateless_uniform(shape, [1, 2]), *call.extras(shape)]
    function = call.ours if ours else call.stock
    for sources in ([0], []) if call.differentiable else ([],):
        try:
            return time_both(device, function, tensors, sources, calls, xla, budget=0.05)
        except tf.errors.InvalidArgumentError:
            if not xla:
                raise
    return math.nan, math.nan


def time_calls(device: str, only: list[str], accelerated: bool) -> dict[str, list[Times]]:
    """The stock call in a plain graph and under XLA; once accelerated, then ours in both."""
    _start(device, accelerated)
    rows = {}
    for name in (name for name in CALLS if not only or any(part in name for part in only)):
        # Several calls in a graph keep a GPU busy. TensorFlow would overlap those that it runs on the CPU.
        on_gpu = device == "gpu" and (accelerated or not name.startswith(("Bicubic", "Antialiased", "Area")))
        rows[f"{name}, `{list(_shape(device, name))}`"] = [
            _time_call(device, name, ours, xla, 8 if on_gpu else 1)
            for ours in (False, True)[: 1 + accelerated]
            for xla in (False, True)
        ]
    return rows


def time_pipeline(accelerated: bool, count: int = 64) -> list[float]:
    """CPU seconds for each image, in a pipeline that only decodes JPEGs, and in one that also augments them."""
    _start("cpu", accelerated)
    layers = tf.keras.layers
    smooth = ops.resize(tf.random.stateless_uniform([1, 24, 32, 3], [1, 2], 0, 255), (375, 500))[0]
    files = tf.data.Dataset.from_tensors(tf.io.encode_jpeg(tf.cast(smooth, tf.uint8))).repeat(count)
    decoded = files.map(lambda file: tf.io.decode_jpeg(file, 3))
    augmented = decoded.map(lambda image: tf.image.resize(image, (224, 224), antialias=True)).batch(32, True)
    for layer in (layers.RandomRotation(0.1), layers.RandomZoom(0.2), layers.RandomTranslation(0.1, 0.1)):
        augmented = augmented.map(layer)

    def seconds(dataset: tf.data.Dataset) -> float:
        start = time.process_time()
        for _ in dataset:
            pass
        return (time.process_time() - start) / count

    return [min(seconds(dataset) for _ in range(5)) for dataset in (decoded, augmented)]
