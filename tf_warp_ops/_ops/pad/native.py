"""The native path: one raw op a call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import Dim
from tf_warp_ops._core.types import Boundary


def pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: Boundary) -> tf.Tensor:
    result = ops.warp_ops_pad(x, constant, host_input([n for pair in pairs for n in pair], len(pairs), 2), boundary)
    if not tf.executing_eagerly():  # The shape function sees paddings only when all of them are constant.
        terms: list[list[Any]] = [[size, *pair] for size, pair in zip(x.shape.as_list(), pairs, strict=True)]
        result.set_shape([sum(axis) if all(isinstance(n, int) for n in axis) else None for axis in terms])
    return result
