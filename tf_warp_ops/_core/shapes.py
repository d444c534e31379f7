"""Sizes that are ints where they are known at trace time, and tensors where not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import tensorflow as tf

from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.types import CHANNELS_FIRST, DataFormat, Indexing

Dim: TypeAlias = "int | tf.Tensor"
T = TypeVar("T")


def dims(x: tf.Tensor) -> list[Dim]:
    """The shape of a tensor of known rank."""
    static: list[Any] = x.shape.as_list()
    if None not in static:
        return list(static)
    dynamic = tf.unstack(tf.shape(x), len(static))
    return [dynamic[i] if size is None else size for i, size in enumerate(static)]


def known(sizes: Sequence[Dim]) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in sizes]


def product(sizes: Sequence[Dim]) -> Dim:
    """Spends no op on the sizes that are known."""
    result: Dim = math.prod(n for n in sizes if isinstance(n, int))
    for n in sizes:
        if not isinstance(n, int):
            result = n if isinstance(result, int) and result == 1 else result * n
    return result


def reshape(x: tf.Tensor, shape: Sequence[Dim]) -> tf.Tensor:
    if shape and all(isinstance(size, int) for size in shape):
        return tf.reshape(x, tf.constant(shape))  # Eagerly, a list would take twice as long.
    result = tf.reshape(x, list(shape))
    result.set_shape(known(shape))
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


def positions(size: Sequence[Dim], dtype: tf.DType) -> list[tf.Tensor]:
    """Each pixel's index along each axis, shaped to broadcast to `[1, *size]`."""
    ones: list[Dim] = [1] * len(size)
    return [
        reshape(tf.cast(tf.range(n), dtype), [1, *ones[:axis], n, *ones[axis + 1 :]]) for axis, n in enumerate(size)
    ]


def apply_rows(matrix: tf.Tensor, components: Sequence[tf.Tensor]) -> tf.Tensor:
    """`[N, rows, R + 1]` matrices times `(*components, 1)`, as `[N, *size, rows]`.

    This is written out because a GPU's matrix product rounds float32 to 10 bits.
    """
    shape = [*dims(matrix)[:1], *[1] * len(components), dims(matrix)[1]]
    columns = [reshape(column, shape) for column in tf.unstack(matrix, len(components) + 1, axis=2)]
    total = columns[-1]
    for column, component in zip(columns, components, strict=False):
        total += column * tf.expand_dims(component, -1)
    return total


def with_denominator(matrix: tf.Tensor, rank: int) -> tf.Tensor:
    """Affine or projective matrices as projective ones."""
    last = tf.zeros_like(matrix[:, :1]) + tf.constant([0] * rank + [1], matrix.dtype)
    return tf.concat([matrix, last], 1)[:, : rank + 1]


def sum_type(dtype: tf.DType) -> tf.DType:
    """The type of coordinates and sums for images of `dtype`."""
    return tf.float64 if dtype == tf.float64 else tf.float32


def cast(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """`tf.cast`, without its overhead when there is nothing to do."""
    return x if x.dtype is dtype else tf.cast(x, dtype)


def saturate(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Floats as integers of `dtype`, truncated, and clamped to its range. NaN becomes 0.

    `tf.saturate_cast` will not do: it clamps to a bound that rounds up and out of a wide type's range.
    """
    x = cast(x, sum_type(x.dtype))
    beyond, zero = x >= float(dtype.max + 1), tf.constant(0, x.dtype)
    within = tf.where(x < float(dtype.max + 1), tf.maximum(x, float(dtype.min)), zero)
    return tf.where(beyond, tf.constant(dtype.max, dtype), tf.cast(within, dtype))


def with_batch_of(x: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """`x`, repeated for each batch element of `other` if it has only one. Any other batch is left as it is."""
    if x.shape[0] not in (1, None) or other.shape[0] == 1:
        return x
    (own, *rest), batch = dims(x), dims(other)[0]
    copies: list[Any] = [batch if x.shape[0] == 1 else tf.where(tf.equal(own, 1), batch, 1), *[1] * len(rest)]
    return ensure_shape(tf.tile(x, copies), [other.shape[0] if x.shape[0] == 1 else None, *known(rest)])
