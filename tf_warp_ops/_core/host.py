"""The sizes and paddings that kernels read on the host.

They are int32 where that holds them: TensorFlow would put int64 ones on the GPU and wait for them.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.shapes import Dim, all_known


def _type_of(values: Sequence[Dim]) -> tf.DType:
    fits = all(abs(n) < 2**31 if isinstance(n, int) else n.dtype == tf.int32 for n in values)
    return tf.int32 if fits else tf.int64


@functools.lru_cache(maxsize=1024)
def _eager_constant(values: tuple[int, ...], shape: tuple[int, ...]) -> tf.Tensor:
    with tf.device("/CPU:0"):
        return tf.constant(values, _type_of(values), shape)


def host_input(sizes: Sequence[Any]) -> tf.Tensor:
    """A list of sizes, or of pairs of them, as one tensor."""
    paired = bool(sizes) and isinstance(sizes[0], (list, tuple))
    values = [n for pair in sizes for n in pair] if paired else sizes
    shape = (len(sizes), 2) if paired else (len(sizes),)
    if tf.executing_eagerly() and all_known(values):
        return _eager_constant(tuple(values), shape)
    if all(isinstance(n, int) for n in values):
        return tf.constant(list(values), _type_of(values), shape)
    dtype = _type_of(values)
    stacked = tf.stack([tf.constant(n, dtype) if isinstance(n, int) else tf.cast(n, dtype) for n in values])
    return tf.reshape(stacked, shape) if paired else stacked
