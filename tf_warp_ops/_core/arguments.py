"""Converts and checks what callers pass."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.capabilities import is_portable, is_traced_for_xla
from tf_warp_ops._core.checks import check_shape as check_shape
from tf_warp_ops._core.dtypes import cast, sum_type, to_integers
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.private import eager_context
from tf_warp_ops._core.shapes import Dim, channel_axis
from tf_warp_ops._core.types import CHANNELS_FIRST, Boundary, DataFormat, Indexing, SizeLike, TensorLike

T = TypeVar("T")

MAX_AXIS = 10**9
MAX_ELEMENTS = 2**40
NUMBERS = (int, float, complex)
_ARRAYS = (np.ndarray, np.generic)
# Up to this size a half type rounds a position by an eighth of a pixel at most.
_HALF_REACH = {tf.float16: 512, tf.bfloat16: 64}


def choices(literal: object, **aliases: str) -> dict[str, Any]:
    """The table of a `Literal`'s values for `choice`. Each stands for itself, unless it is one of `aliases`."""
    return {name: aliases.get(name, name) for name in get_args(literal) if name.islower()}


BOUNDARIES: dict[str, Boundary] = choices(Boundary, zeros="constant", border="edge", replicate="edge", circular="wrap")
DATA_FORMATS: dict[str, DataFormat] = choices(DataFormat)
INDEXINGS: dict[str, Indexing] = choices(Indexing)


def choice(name: str, value: str, table: Mapping[str, T]) -> T:
    """What `value` stands for, in any letter case."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, one of {list(table)}; got {value!r}.")
    if (chosen := table.get(value.lower())) is None:
        raise ValueError(f"{name} must be one of {list(table)}; got {value!r}.")
    return chosen


def integer(name: str, value: Any, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}.") from None
    if not low <= number <= high:
        raise ValueError(f"{name} must be in [{low}, {high}], got {number}.")
    return number


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def is_symbolic(value: Any) -> bool:
    """Whether `value` is a symbolic tensor of Keras 3 or of `tf_keras`."""
    return type(value).__name__ == "KerasTensor"


def tensor(name: str, value: Any, hint: tf.DType | None = None) -> tf.Tensor:
    if isinstance(value, tf.Tensor):
        return value
    try:
        return tf.convert_to_tensor(value, dtype_hint=hint)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} is not a tensor, array or nested list of numbers: {error}") from None


def real(name: str, value: TensorLike, hint: tf.DType | None = None) -> tf.Tensor:
    """A tensor of real numbers. An array of a half type keeps it, so that its rounding can be seen."""
    x = tensor(name, value, None if isinstance(value, _ARRAYS) and value.itemsize == 2 else hint)
    if not ((dtype := x.dtype).is_floating or dtype.is_integer or dtype.is_bool):
        raise TypeError(f"{name} must hold real numbers, got {x.dtype.name}.")
    return x


def floats(name: str, value: TensorLike) -> tf.Tensor:
    """A float tensor; integers become float32."""
    if isinstance(value, tf.Tensor) and value.dtype.is_floating:
        return value
    x = real(name, value)
    return x if x.dtype.is_floating else tf.cast(x, tf.float32)


def pinned(x: tf.Tensor) -> tf.Tensor:
    """`x`, such that Grappler's automatic mixed precision leaves the arithmetic that follows in float32.

    That pass carries a half type on from a convolution through sums and products, but stops at a broadcast, and a
    later pass removes one that changes nothing. A converter may not, so the portable path has it only when needed.
    """
    if tf.executing_eagerly() or is_traced_for_xla() or tf.get_static_value(x) is not None:
        return x
    options = tf.config.optimizer.get_experimental_options()
    if is_portable() and not any(is_on for name, is_on in options.items() if name.startswith("auto_mixed_precision")):
        return x
    result = tf.broadcast_to(x, tf.shape(x))
    result.set_shape(x.shape)
    return result


def offsets(name: str, value: TensorLike, images: tf.DType) -> tf.Tensor:
    """A flow or another relative position, in the type that goes with `images`. It may come in a half type."""
    dtype = sum_type(images)
    return pinned(cast(real(name, value, dtype), dtype))


def refuse_half(name: str, x: tf.Tensor, size: Sequence[Dim | float | None]) -> tf.Tensor:
    """`x`, which places points in an image of `size`, unless its type is too coarse for that."""
    if x.dtype.size != 2 or (reach := _HALF_REACH.get(x.dtype)) is None:
        return x
    sizes = [n if isinstance(n, int | float) else None for n in size]
    if any(n is None or n > reach for n in sizes):
        raise TypeError(
            f"{name} is {x.dtype.name}, which is too coarse to place points beyond {reach} pixels, and the size here "
            f"is {'unknown' if None in sizes else sizes}. Keep it in float32: give the layer that makes it "
            'dtype="float32", and a layer or model that passes it on autocast=False. If the rounding is meant, '
            "cast it to float32."
        )
    return x


def coordinates(name: str, value: TensorLike, images: tf.DType, size: Sequence[Dim | float | None]) -> tf.Tensor:
    """Absolute geometry, such as points, boxes or a matrix, for an image of `size` and of the type `images`."""
    dtype = sum_type(images)
    return offsets(name, refuse_half(name, real(name, value, dtype), size), dtype)


def static_shape(value: Any) -> tf.TensorShape:
    """That of a tensor or an array, without converting it. It is unknown for anything else."""
    shape: Any = getattr(value, "shape", None)
    return tf.TensorShape(shape)


def length(value: Any) -> int | None:
    """The number of entries, if `value` is a vector that shows it."""
    if isinstance(value, (list, tuple)):
        return len(value)
    if isinstance(value, tf.TensorShape):
        return value.rank
    shape = static_shape(value)
    return shape[0] if shape.rank == 1 else None


def image(
    name: str, x: tf.Tensor, data_format: DataFormat, axes: int | None = None, only: int | None = None
) -> tf.Tensor:
    """`x`, with a known rank and 1 to 3 spatial axes, or `only` that many.

    `axes` is the number that other arguments imply, for a tensor of unknown rank.
    """
    rank = x.shape.rank
    if rank is None:
        if not (only or axes):
            raise ValueError(f"The rank of {name} is unknown; set it with tf.ensure_shape.")
        x = ensure_shape(x, [None] * ((only or axes or 0) + 2))
        rank = x.shape.rank
    if not (rank == only + 2 if only else 3 <= rank <= 5):
        layout = "[N, C, *spatial]" if data_format == CHANNELS_FIRST else "[N, *spatial, C]"
        hint = f" One image needs a batch axis, as in {name}[None]." if rank < (only or 1) + 2 else ""
        raise ValueError(f"{name} must be {layout} with {only or '1 to 3'} spatial axes, got shape {x.shape}.{hint}")
    return x


def whole_numbers(name: str, value: Any) -> Any:
    """Nested lists of integers, with scalar tensors for those not known at trace time."""
    if isinstance(value, int):
        return value
    if isinstance(value, (list, tuple, tf.TensorShape)):
        return [item if isinstance(item, int) else whole_numbers(name, item) for item in value]
    if tf.is_tensor(value):
        value = tensor(name, value)
        static = tf.get_static_value(value)
        if static is None and value.dtype.is_integer:
            return _unstack(name, value)
        value = value if static is None else static
    if isinstance(value, np.ndarray | np.generic) and (value.dtype.kind in "iu" or value.size == 0):
        return value.tolist()
    raise TypeError(f"{name} must hold integers, got {value!r}.")


def _unstack(name: str, x: tf.Tensor) -> Any:
    if not x.shape.is_fully_defined():
        raise ValueError(f"The shape of {name} is not known; set it with tf.ensure_shape.")
    if x.shape.rank > 0:
        return [_unstack(name, item) for item in tf.unstack(x)]
    static = tf.get_static_value(x)
    if static is not None:
        return int(static)
    # Saturating keeps an enormous entry enormous.
    return (
        tf.cast(tf.clip_by_value(tf.cast(x, tf.int64), -(2**31) + 1, 2**31 - 1), tf.int32) if x.dtype != tf.int32 else x
    )


def size_list(value: SizeLike, axes: int | None = None, least: int = 0, name: str = "size") -> list[Dim]:
    """A spatial `size`, of `axes` entries or else 1 to 3."""
    if isinstance(value, tf.Tensor) and axes and not value.shape.is_fully_defined():
        value = ensure_shape(value, [axes])
    size = whole_numbers(name, value)
    if (
        not isinstance(size, list)
        or not (len(size) == axes if axes else 1 <= len(size) <= 3)
        or list in map(type, size)
    ):
        raise ValueError(f"{name} must list the {axes or '1 to 3'} spatial sizes, got {value!r}.")
    if any(isinstance(n, int) and not least <= n <= MAX_AXIS for n in size):
        raise ValueError(f"Each entry of {name} must be in [{least}, {MAX_AXIS}], got {size}.")
    check_elements(size)
    return size


def check_elements(shape: Sequence[Dim | None]) -> None:
    if math.prod([n for n in shape if isinstance(n, int)]) > MAX_ELEMENTS:
        raise ValueError(f"A result with sizes {list(shape)} is too large: the limit is 2^40 elements.")


def constant(name: str, value: Any, dtype: tf.DType, boundary: Boundary) -> tf.Tensor:
    """The value beyond a `constant` boundary, as a scalar of `dtype`."""
    if not isinstance(value, NUMBERS):
        if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
            value = value.item()
        # Under another boundary the value is unused, though a tensor stays, to get a zero gradient.
        if not isinstance(value, NUMBERS) and (boundary == "constant" or (dtype.is_floating and tf.is_tensor(value))):
            return as_fill(check_shape(name, tensor(name, value), []), dtype)
    if boundary != "constant":
        value = 0
    if tf.executing_eagerly():
        return _cached_scalar(name, value, repr(value), dtype, eager_context().device_name)
    return _scalar(name, value, dtype)


def as_fill(x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """A tensor of fill values in `dtype`. For an integer type they are rounded and saturated, as results are."""
    if x.dtype == dtype or not dtype.is_integer or x.dtype.is_bool:
        return cast(x, dtype)
    return tf.saturate_cast(x, dtype) if x.dtype.is_integer else to_integers(cast(x, sum_type(x.dtype)), dtype)


@functools.lru_cache(maxsize=256)
def _cached_scalar(name: str, value: complex, _spelling: str, dtype: tf.DType, _device: str) -> tf.Tensor:
    """Copying a constant to the GPU would take longer than a small op."""
    return tf.identity(_scalar(name, value, dtype))


def _scalar(name: str, value: Any, dtype: tf.DType) -> tf.Tensor:
    fits = dtype.is_complex or isinstance(value, numbers.Real)
    if fits and (dtype.is_integer or dtype.is_bool):
        low, high = (0, 1) if dtype.is_bool else (dtype.min, dtype.max)
        fits = low <= value <= high and value == int(value)
    if not fits:
        raise ValueError(f"{name} must be a value of type {dtype.name}, got {value!r}.")
    return tf.constant(np.asarray(float(value) if dtype.is_floating else value, dtype.as_numpy_dtype))


def check_components(flow: tf.Tensor, data_format: DataFormat, name: str = "flow") -> tf.Tensor:
    """`flow`, with one component for each of its spatial axes."""
    expected: list[int | None] = [None] * flow.shape.rank
    expected[channel_axis(data_format)] = flow.shape.rank - 2
    return check_shape(name, flow, expected, always=True)


def features(
    name: str, value: TensorLike, data_format: DataFormat, like: tf.Tensor | None = None, axes: int = 2
) -> tf.Tensor:
    """A feature map with `axes` spatial axes, of the type of `like` if that is given."""
    x = floats(name, tensor(name, value, None if like is None else like.dtype))
    if like is not None and x.dtype != like.dtype:
        raise TypeError(f"{name} must have the type of the first feature map, {like.dtype.name}; got {x.dtype.name}.")
    return image(name, x, data_format, only=axes)
