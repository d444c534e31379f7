"""What the families' portable paths share: stock ops that TFLite and ONNX also have."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from tf_warp_ops._core.shapes import Dim, cast, dims, known, product, reshape, sum_type
from tf_warp_ops._core.types import Boundary


def period(size: Dim, boundary: Boundary) -> Dim:
    if boundary == "reflect":
        return max(2 * size - 2, 1) if isinstance(size, int) else tf.maximum(2 * size - 2, 1)
    return size if boundary == "wrap" else 2 * size


def fold(index: tf.Tensor, size: Dim, boundary: Boundary) -> tf.Tensor:
    """The index that each position of the padded axis shows; the nearest one under `constant`."""
    if boundary in ("constant", "edge"):
        return tf.maximum(tf.minimum(index, size - 1), 0)
    length = period(size, boundary)
    index = tf.math.floormod(index, length)
    return index if boundary == "wrap" else tf.minimum(index, length - index - int(boundary == "symmetric"))


def along(x: tf.Tensor, axis: int, length: Dim, change: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Gives an axis a new length by changing `x` as `[before, axis, after]`, a rank that every runtime handles."""
    shape = dims(x)
    if 0 in known([*shape[:axis], *shape[axis + 1 :]]):  # TensorFlow's gradient of such a gather fails.
        return reshape(x, [*shape[:axis], length, *shape[axis + 1 :]])
    flat = reshape(x, [product(shape[:axis]), shape[axis], product(shape[axis + 1 :])])
    return reshape(change(flat), [*shape[:axis], length, *shape[axis + 1 :]])


def summable(x: tf.Tensor) -> tf.Tensor:
    """Half types are widened, so that their gradients are summed in float32."""
    return cast(x, sum_type(x.dtype)) if x.dtype.is_floating else x


def pad_axis(
    x: tf.Tensor, axis: int, before: Dim, after: Dim, boundary: Boundary = "constant", constant: tf.Tensor | float = 0.0
) -> tf.Tensor:
    if isinstance(before, int) and isinstance(after, int) and before == after == 0:
        return x
    size = dims(x)[axis]
    index = tf.range(size + before + after) - before

    def gather(flat: tf.Tensor) -> tf.Tensor:
        if boundary != "constant":
            return tf.gather(flat, fold(index, size, boundary), axis=1)
        outer, _, inner = dims(flat)
        border = tf.fill([outer, 1, inner], tf.cast(constant, x.dtype))
        return tf.gather(tf.concat([flat, border], 1), tf.where((index >= 0) & (index < size), index, size), axis=1)

    return along(x, axis, size + before + after, gather)
