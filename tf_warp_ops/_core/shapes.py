"""Sizes that are ints where they are known at trace time, and tensors where not."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_left_to_converters
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.types import CHANNELS_FIRST, DataFormat, Indexing

Dim: TypeAlias = "int | tf.Tensor"
T = TypeVar("T")


def dims(x: tf.Tensor) -> list[Dim]:
    """The shape of a tensor of known rank."""
    static: list[Any] = x.shape.as_list()
    if None not in static:
        return static
    dynamic = tf.unstack(tf.shape(x), len(static))
    return [dynamic[i] if size is None else size for i, size in enumerate(static)]


def known(sizes: Sequence[Dim | None]) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in sizes]


def all_known(sizes: Iterable[Dim | None]) -> bool:
    return set(map(type, sizes)) <= {int, bool}


def product(sizes: Sequence[Dim]) -> Dim:
    """Spends no op on the sizes that are known."""
    result: Dim = math.prod(n for n in sizes if isinstance(n, int))
    for n in sizes:
        if not isinstance(n, int):
            result = n if isinstance(result, int) and result == 1 else result * n
    return result


def minimum(n: Dim, m: Dim) -> Dim:
    return min(n, m) if isinstance(n, int) and isinstance(m, int) else tf.minimum(n, m)


def maximum(n: Dim, m: Dim) -> Dim:
    return max(n, m) if isinstance(n, int) and isinstance(m, int) else tf.maximum(n, m)


def _with_last_inferred(shape: Sequence[Dim]) -> list[Dim]:
    """tf2onnx's reshape takes 0 for "as in the input". So the last unknown size becomes -1 if it alone is 0."""
    *others, last = (i for i, n in enumerate(shape) if not isinstance(n, int))
    size = (
        -1
        if not others
        else shape[last] - tf.cast(shape[last] < minimum(product([shape[i] for i in others]), 1), tf.int32)
    )
    return [*shape[:last], size, *shape[last + 1 :]]


def reshape(x: tf.Tensor, shape: Sequence[Dim]) -> tf.Tensor:
    if shape and all(isinstance(size, int) for size in shape):
        return tf.reshape(x, tf.constant(shape))  # Eagerly, a list would take twice as long.
    static = known(shape)
    if None in static and 0 not in static and is_left_to_converters():
        shape = _with_last_inferred(shape)
    result = tf.reshape(x, list(shape))
    result.set_shape(static)
    return result


def spatial(shape: Sequence[T], data_format: DataFormat) -> list[T]:
    return list(shape[2:] if data_format == CHANNELS_FIRST else shape[1:-1])


def image_shape(batch: T, size: Sequence[T], channels: T, data_format: DataFormat) -> list[T]:
    return [batch, channels, *size] if data_format == CHANNELS_FIRST else [batch, *size, channels]


def channel_axis(data_format: DataFormat) -> int:
    return 1 if data_format == CHANNELS_FIRST else -1


def to_channels_last(x: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    return tf.transpose(x, [0, *range(2, x.shape.rank), 1]) if data_format == CHANNELS_FIRST else x


def from_channels_last(x: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    return tf.transpose(x, [0, x.shape.rank - 1, *range(1, x.shape.rank - 1)]) if data_format == CHANNELS_FIRST else x


def reorder(items: Sequence[T], indexing: Indexing) -> list[T]:
    """From array order to the order of a coordinate's components, or back."""
    return list(items[::-1] if indexing == "xy" else items)


def positions(size: Sequence[Dim], dtype: tf.DType, zero: Dim = 0) -> list[tf.Tensor]:
    """Each pixel's index along each axis, shaped to broadcast to `[1, *size]`. `zero` is from `opaque_zero`."""
    ones: list[Dim] = [1] * len(size)
    ranges = [tf.range(n) if isinstance(zero, int) else tf.range(n) + zero for n in size]
    return [
        tf.cast(reshape(ranges[axis], [1, *ones[:axis], n, *ones[axis + 1 :]]), dtype) for axis, n in enumerate(size)
    ]


def with_batch_of(x: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """`x`, repeated for each batch element of `other` if it has only one. Any other batch is left as it is."""
    if x.shape[0] not in (1, None) or other.shape[0] == 1:
        return x
    (own, *rest), batch = dims(x), dims(other)[0]
    copies: list[Any] = [batch if x.shape[0] == 1 else tf.where(tf.equal(own, 1), batch, 1), *[1] * len(rest)]
    return ensure_shape(tf.tile(x, copies), [other.shape[0] if x.shape[0] == 1 else None, *known(rest)])
