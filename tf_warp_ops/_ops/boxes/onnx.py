"""RoIAlign with ONNX's `RoiAlign`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.dtypes import SHORT_SUM
from tf_warp_ops._core.onnx import operator
from tf_warp_ops._core.shapes import Dim, dims, from_channels_last, known, to_channels_last
from tf_warp_ops._core.stock import is_finite
from tf_warp_ops._core.types import CHANNELS_FIRST
from tf_warp_ops._ops.boxes import portable

# It stands in for a box that gives zeros, which ONNX Runtime would refuse or give NaN for.
_OUTSIDE = [-4.0, -4.0, -3.0, -3.0]


def align(images: tf.Tensor, boxes: tf.Tensor, size: Sequence[Dim], **attributes: Any) -> tf.Tensor | None:
    """ONNX Runtime lists every sample of a box, even outside the image, and adds those of a bin one by one."""
    ratio, aligned = attributes["sampling_ratio"], attributes["aligned"]
    is_plain = images.dtype == tf.float32 and not any(attributes.get("order", ())) and ratio**2 <= SHORT_SUM
    if not is_plain or None in known(size) or 0 in [*images.shape, boxes.shape[1]]:
        return None
    lists = portable.Lists.of(images, boxes)
    corners = lists.flat(boxes) * attributes.get("spatial_scale", 1.0)
    sides = corners[:, 2:] - corners[:, :2]
    has_samples = is_finite(sides) & (sides > 0) if aligned and not ratio else is_finite(sides)
    corners = tf.where(tf.reduce_all(has_samples, 1, keepdims=True), corners, _OUTSIDE)

    def by_operator() -> tf.Tensor:
        means = operator(
            "RoiAlign",
            [from_channels_last(images, CHANNELS_FIRST), corners, tf.cast(lists.items(), tf.int64)],
            [dims(corners)[0], dims(images)[3], *size],
            coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
            output_height=size[0],
            output_width=size[1],
            sampling_ratio=ratio,
        )
        return lists.split(to_channels_last(means, CHANNELS_FIRST), size, dims(images)[3])

    if ratio:
        return by_operator()
    # With an adaptive ratio the boxes decide, so the file holds both ways.
    counts = tf.maximum(corners[:, 2:] - corners[:, :2], 0) / tf.constant(size[::-1], tf.float32) + 1
    is_modest = tf.reduce_max(counts[:, 0] * counts[:, 1]) <= SHORT_SUM
    return tf.cond(is_modest, by_operator, lambda: portable.align(images, boxes, size, **attributes))
