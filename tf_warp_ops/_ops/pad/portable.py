"""The portable path: gathers along one axis at a time."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.shapes import Dim, cast
from tf_warp_ops._core.stock import pad_axis, summable
from tf_warp_ops._core.types import Boundary


def pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
    result = summable(x)
    for axis, (before, after) in enumerate(pairs):
        result = pad_axis(result, axis, before, after, boundary, constant)
    return cast(result, x.dtype)
