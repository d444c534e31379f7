"""Seeded calls of the ops that `accelerate` takes: every attribute and type, and sizes from one pixel up."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

ALIGNMENTS = [{"align_corners": a, "half_pixel_centers": h} for a, h in ((False, True), (False, False), (True, False))]
KERNELS = ["triangle", "keyscubic", "lanczos1", "lanczos3", "Lanczos5", "gaussian", "box", "mitchellcubic"]


def _pick(rng, choices):
    return choices[rng.integers(len(choices))]


def _type(rng, op, attribute="T"):
    """float32 for a third of the calls, and otherwise any type that the op's definition allows."""
    (allowed,) = (each.allowed_values.list.type for each in op_def_registry.get(op).attr if each.name == attribute)
    return tf.float32 if rng.random() < 1 / 3 else tf.as_dtype(_pick(rng, allowed))


def _size(rng):
    if rng.random() < 0.04:  # Long enough for float32 to round positions coarsely.
        return [int(n) for n in rng.permutation([1, rng.integers(300, 40_000)])]
    return [int(_pick(rng, [1, 2, rng.integers(3, 12), *rng.integers(4, 70, 3)])) for _ in range(2)]


def _sizes(rng):
    """Those of an image and of its result."""
    old, kind = _size(rng), rng.random()
    if kind < 0.2 and max(old) < 100:
        return old, [n * int(rng.integers(1, 4)) for n in old]
    if max(old) > 100:
        return old, [max(1, int(n * rng.uniform(0.05, 3))) if n > 1 else 1 for n in old]
    return old, [min(n, 300) for n in _size(rng)]


def _ends(rng):
    """A batch size and a number of channels."""
    return _pick(rng, [0, *[1, 2, 3] * 7]), _pick(rng, [1, 1, 2, 3, 3, 4, 5, 8, 19, 36])


def _values(rng, shape, dtype, wild=False):
    """With `wild`, a fifth of the float tensors hold NaN or an infinity."""
    if dtype.is_bool or dtype.is_integer:
        low, high = (0, 1) if dtype.is_bool else (max(dtype.min, -30_000), min(dtype.max, 60_000))
        return rng.integers(low, high, shape, endpoint=True).astype(dtype.as_numpy_dtype)
    values = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if dtype.is_complex else 0)
    if wild and values.size and rng.random() < 0.2:
        values.flat[rng.integers(values.size, size=2)] = _pick(rng, [np.nan, np.nan, np.inf, -np.inf])
    return values.astype(dtype.as_numpy_dtype)


def _resize(op, rng):
    (old, new), (batch, channels) = _sizes(rng), _ends(rng)
    how = {"align_corners": bool(rng.integers(2))} if op == "ResizeArea" else _pick(rng, ALIGNMENTS)
    return {"images": _values(rng, [batch, *old, channels], _type(rng, op), True), "size": np.int32(new), **how}


def _resize_grad(op, rng):
    (old, new), (batch, channels), dtype, how = _sizes(rng), _ends(rng), _type(rng, op), _pick(rng, ALIGNMENTS)
    if op == "ResizeNearestNeighborGrad":
        if dtype.size == 2:  # TensorFlow rounds each step of a half sum, so those are kept short.
            new = [min(n, 2 * m) for n, m in zip(new, old, strict=True)]
        how = {key: value or rng.random() < 0.2 for key, value in how.items()}
        return {"grads": _values(rng, [batch, *new, channels], dtype, True), "size": np.int32(old), **how}
    grads = _values(rng, [batch, *new, channels], tf.float32, True)
    return {"grads": grads, "original_image": np.zeros([batch, *old, channels], dtype.as_numpy_dtype), **how}


def _scale_and_translate(op, rng):
    (old, new), (batch, channels) = _sizes(rng), _ends(rng)
    scale, translation = np.float32(new) / np.float32(old), np.zeros(2, np.float32)
    moved = rng.random() < 0.5
    if moved:
        scale *= np.float32([_pick(rng, [1, 0.5, rng.uniform(0.2, 3)]) for _ in range(2)])
        translation += [_pick(rng, [0, 0.5, -2, rng.uniform(-1, 1) * n]) for n in new]
    how = {"kernel_type": _pick(rng, KERNELS), "antialias": bool(rng.integers(2))}
    how |= {"scale": scale, "translation": translation}
    # Beyond the image and in the gradient, TensorFlow reads unrelated pixels with a weight of zero.
    images = _values(rng, [batch, *old, channels], _type(rng, op), not moved)
    if op == "ScaleAndTranslate":
        return {"images": images, "size": np.int32(new), **how}
    return {"grads": _values(rng, [batch, *new, channels], tf.float32), "original_image": images, **how}


def _transform(op, rng):
    (batch, channels), dtype = _ends(rng), _type(rng, op, "dtype")
    old, new = ([min(n, 300) for n in _size(rng)] for _ in range(2))
    old[0] *= rng.random() > 0.03
    spread = np.array([0.4, 0.4, 15, 0.4, 0.4, 15, 0.02, 0.02]) * (rng.random(8) < _pick(rng, [0.2, 0.7, 1]))
    flat = [1, 0, 0, 0, 1, 0, 0, 0] + rng.standard_normal((_pick(rng, [1, batch]), 8)) * spread
    if rng.random() < 0.3:  # Ties, seams and horizons.
        flat = np.round(flat * [4, 4, 2, 4, 4, 2, 50, 50]) / [4, 4, 2, 4, 4, 2, 8, 8]
    if dtype.is_floating and flat.size and rng.random() < 0.1:
        flat[0, rng.integers(8)] = np.nan
    call = {
        "images": _values(rng, [batch, *old, channels], dtype, True),
        "transforms": np.float32(flat),
        "output_shape": np.int32(new),
        "interpolation": _pick(rng, ["NEAREST", "BILINEAR", "BILINEAR"]),
        "fill_mode": _pick(rng, ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]),
    }
    fills = [0, 7.9, 0.1, *([np.nan, -np.inf] if dtype.is_floating else [100])]
    return call | ({"fill_value": np.float32(_pick(rng, fills))} if op.endswith("V3") else {})


def _mirror_pad(op, rng):
    others = [tf.complex64, tf.complex128, tf.int32, tf.uint8, *([tf.bool, tf.int64] if op == "MirrorPad" else [])]
    dtype = _pick(rng, [tf.float32, tf.float32, tf.float16, tf.bfloat16, tf.float64, *others])
    rank, reflects = rng.integers(6), rng.integers(2)
    shape = rng.integers(1, max(60 // max(rank, 1) ** 2, 2) + 3, rank)
    paddings = rng.integers(0, shape + 1 - reflects, (2, rank)).T * (rng.random((rank, 1)) < 0.7)
    if op == "MirrorPadGrad":
        shape = shape + paddings.sum(1)
    return {
        "input": np.asarray(_values(rng, tuple(shape), dtype, rank > 0)),
        "paddings": paddings.astype(_pick(rng, [np.int32, np.int64])),
        "mode": "REFLECT" if reflects else "SYMMETRIC",
    }


def _crop(op, rng):
    (batch, channels), dtype, count = _ends(rng), _type(rng, op), _pick(rng, [0, 1, 1, 3, 3, 7, 7])
    shape = [max(batch, 1), *(min(n, 300) for n in _size(rng)), channels]
    size = [min(n, 30) for n in _size(rng)]
    if op == "CropAndResizeGradImage" and dtype.size == 2:  # TensorFlow rounds each step of a half sum.
        count, size = min(count, 1), [min(n, m) for n, m in zip(size, shape[1:], strict=False)]
    boxes = rng.uniform(-0.2, 1.2, (count, 4))
    boxes = np.where(rng.random((count, 4)) < 0.4, np.round(boxes * 2) / 2, boxes)  # These end on an edge.
    if count and (rng.random() < 0.2 or (op == "CropAndResizeGradImage" and dtype.size == 2)):
        boxes[0] = 0, 0, 1, 1
    call = {"boxes": np.float32(boxes), "box_ind": np.int32(rng.integers(shape[0], size=count))}
    method, grads = _pick(rng, ["bilinear", "bilinear", "nearest"]), [count, *size, channels]
    if op == "CropAndResizeGradBoxes":
        return call | {"grads": _values(rng, grads, tf.float32, True), "image": _values(rng, shape, dtype, True)}
    if op == "CropAndResizeGradImage":
        how = {"image_size": np.int32(shape), "T": dtype, "method": method}
        return call | how | {"grads": _values(rng, grads, tf.float32, True)}
    how = {"crop_size": np.int32(size), "method": method, "extrapolation_value": _pick(rng, [0.0, -3.5, np.nan])}
    return call | how | {"image": _values(rng, shape, dtype, True)}


FAMILIES = {
    _resize: ["ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor", "ResizeArea"],
    _resize_grad: ["ResizeBilinearGrad", "ResizeBicubicGrad", "ResizeNearestNeighborGrad"],
    _scale_and_translate: ["ScaleAndTranslate", "ScaleAndTranslateGrad"],
    _transform: ["ImageProjectiveTransformV2", "ImageProjectiveTransformV3"],
    _mirror_pad: ["MirrorPad", "MirrorPadGrad"],
    _crop: ["CropAndResize", "CropAndResizeGradImage", "CropAndResizeGradBoxes"],
}
CALLS = {op: functools.partial(make, op) for make, ops in FAMILIES.items() for op in ops}
"""For each op, a function from a random generator to its keyword arguments."""


def spoil(rng, call):
    """The call with one argument changed, most often so that it must be refused."""
    name = _pick(rng, [key for key, value in call.items() if isinstance(value, np.ndarray | np.generic | bool)])
    value = call[name]
    if isinstance(value, bool):
        return call | {name: True}
    changes = [lambda x: x[None]]
    if value.ndim:
        axis = rng.integers(value.ndim)
        changes += [lambda x: x.take([], axis), lambda x: np.concatenate([x, x], axis), lambda x: x.reshape(-1)]
    if name in ("size", "crop_size", "image_size", "output_shape", "paddings", "box_ind", "scale"):
        changes += [lambda x: x * 0, lambda x: x * 0 - 1, lambda x: x + 3]
    if name == "boxes" and "crop_size" in call:
        changes += [lambda x: x + np.inf, lambda x: x * np.nan]
    return call | {name: _pick(rng, changes)(value)}
