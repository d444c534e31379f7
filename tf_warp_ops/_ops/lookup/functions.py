"""Looking up correlations around coordinates, and storing those of all pairs."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, integer
from tf_warp_ops._core.capabilities import is_bound_for_gpu, is_portable, is_traced_for_xla
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.joining import once_in_graph
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, from_channels_last, known, reshape, to_channels_last
from tf_warp_ops._core.stock import multipliable, norm, summable
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, TensorLike
from tf_warp_ops._ops.lookup.options import WINDOW_ORDERS, Lookup, WindowOrder
from tf_warp_ops._ops.lookup.primitives import DOT, READ, with_one_product
from tf_warp_ops._ops.resize.primitives import RESIZE


def _halve(x: tf.Tensor) -> tf.Tensor:
    """2 x 2 average pooling: half-pixel resizing by exactly two, which unlike TensorFlow's pooling takes every type."""
    batch, height, width, channels = dims(x)
    rows, columns = height // 2, width // 2
    even = x[:, : 2 * rows, : 2 * columns]
    # XLA fuses the gradient of stock ops into the sum of all iterations' gradients, which is as large.
    if all(known([rows, columns])) and not is_traced_for_xla():
        return RESIZE(even, [rows, columns], out_type=x.dtype)
    # A level may round down to nothing. Resizing needs a pixel, and XLA cannot differentiate an empty slice by twos.
    sums = tf.reduce_sum(reshape(summable(even), [batch * rows, 2, columns, 2, channels]), [1, 3])
    return cast(reshape(sums / 4, [batch, rows, columns, channels]), x.dtype)


def _feature_maps(
    a: TensorLike, b: TensorLike, levels: int | None, data_format: DataFormat, default: int = 4
) -> tuple[tf.Tensor, list[tf.Tensor], tf.DType]:
    """`a` and every level of `b`, with channels last, and the type of the result."""
    count = default if levels is None else integer("levels", levels, 1, 31)
    a = to_channels_last(args.features("a", a, data_format), data_format)
    given: Sequence[TensorLike] = [b]
    if isinstance(b, list | tuple) and b and args.tensor("b", b[0]).shape.rank in (4, None):
        if levels not in (None, len(b)):
            raise ValueError(f"levels is {levels}, but b is a list of {len(b)}.")
        given, count = b, integer("The length of b", len(b), 1, 31)
    pooled = [to_channels_last(args.features("b", level, data_format, a), data_format) for level in given]
    batch, _, _, channels = dims(a)
    pooled = [args.check_shape("b, with channels last,", level, [batch, None, None, channels]) for level in pooled]
    dtype = a.dtype
    if dtype == tf.float16 and len(pooled) < count:
        # A pooled pixel's gradient is the sum of those under it, which can overflow float16 when none of them does.
        a, pooled = cast(a, tf.float32), [cast(level, tf.float32) for level in pooled]
    while len(pooled) < count:
        pooled.append(_halve(pooled[-1]))
    return a, pooled, dtype


def _shared_feature_maps(
    a: TensorLike, b: TensorLike, levels: int | None, data_format: DataFormat, default: int
) -> tuple[tf.Tensor, list[tf.Tensor], tf.DType]:
    """`_feature_maps`. In a graph, all lookups in the same two get the same tensors, so that they share a gradient."""

    def make() -> list[tf.Tensor]:
        first, pooled, _ = _feature_maps(a, b, levels, data_format, default)
        return with_one_product(*pooled, first)

    is_list = isinstance(b, list | tuple)
    given = [a, *b] if isinstance(b, list | tuple) else [a, b]
    count = None if levels is None else integer("levels", levels, 1, 31)
    shared = once_in_graph(("lookup", is_list, count, data_format, default), given, make)
    if shared is None:
        return _feature_maps(a, b, levels, data_format, default)
    return shared[-1], shared[:-1], args.floats("a", a).dtype


def _stored_levels(pyramid: Sequence[TensorLike], a: tf.Tensor, b: list[tf.Tensor], dtype: tf.DType) -> list[tf.Tensor]:
    if len(pyramid) != len(b):
        raise ValueError(f"pyramid has {len(pyramid)} levels, but the call asks for {len(b)}.")
    levels = []
    for i, (given, features) in enumerate(zip(pyramid, b, strict=True)):
        level = args.floats(f"pyramid[{i}]", args.tensor(f"pyramid[{i}]", given, dtype))
        if level.dtype != dtype:
            raise TypeError(
                f"pyramid[{i}] must have the type of the feature maps, {dtype.name}; got {level.dtype.name}."
            )
        levels.append(args.check_shape(f"pyramid[{i}]", level, [*dims(a)[:3], *dims(features)[1:3]]))
    return levels


@public
def correlation_pyramid(
    a: TensorLike,
    b: TensorLike,
    levels: int | None = None,
    *,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> list[tf.Tensor]:
    """RAFT's pyramid of the correlations of all pairs of pixels, for `correlation_lookup` to read.

    It is a matrix product, so on a GPU it follows TensorFlow's TF32 switch.

    Args:
      a: `[N, H, W, C]`.
      b: `[N, H', W', C]`, which is average-pooled 2 x 2 for each further level; or a list of the
        levels, ready-made.
      levels: Of the pyramid: by default 4, or the length of the list.
      data_format: `"channels_first"` for feature maps of `[N, C, H, W]`. The result is the same.
      name: A name for the operation.

    Returns:
      A list of `[N, H, W, H_l, W_l]`, which hold `a[p] . b_l[q] / sqrt(C)`.

    >>> x = tf.ones([1, 6, 9, 4])
    >>> [level.shape.as_list() for level in tf_warp_ops.correlation_pyramid(x, x, 2)]
    [[1, 6, 9, 6, 9], [1, 6, 9, 3, 4]]
    """
    a, pooled, dtype = _feature_maps(a, b, levels, choice("data_format", data_format, args.DATA_FORMATS))
    batch, height, width, channels = dims(a)
    sizes = [dims(level)[1:3] for level in pooled]
    args.check_elements([batch, height, width, *sizes[0]])
    longest = max((n for n in known([channels, height * width, sizes[0][0] * sizes[0][1]]) if n), default=0)
    # Stock half-precision products on a CPU also add in half precision. In float16, the gradient in the scaled `a`
    # could overflow where that in `a` does not.
    wide = sum_type(dtype)
    product_type = dtype if dtype == tf.bfloat16 and is_bound_for_gpu() and not is_portable() else wide

    def factor(x: tf.Tensor) -> tf.Tensor:
        shape = dims(x)
        return multipliable(reshape(cast(x, product_type), [batch, shape[1] * shape[2], channels]), longest)

    scaled = factor(cast(a, wide) * norm(channels, "sqrt", wide))
    # The check is always made, because a product would broadcast a batch of one.
    pooled = [args.check_shape("b", level, [batch, None, None, channels], always=True) for level in pooled]
    return [
        reshape(cast(tf.matmul(scaled, factor(level), transpose_b=True), dtype), [batch, height, width, *size])
        for level, size in zip(pooled, sizes, strict=True)
    ]


@public
def correlation_lookup(
    a: TensorLike,
    b: TensorLike,
    coords: TensorLike,
    radius: int = 4,
    levels: int | None = None,
    *,
    pyramid: Sequence[TensorLike] | None = None,
    window_order: WindowOrder = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """RAFT's pyramid lookup. Without `pyramid` it is computed on demand, in memory linear in the number of pixels.

    On a GPU its products, and those of its gradients, follow TensorFlow's TF32 switch.

    Args:
      a: `[N, H, W, C]`.
      b: `[N, H', W', C]`, which is average-pooled 2 x 2 for each further level; or a list of the
        levels, ready-made.
      coords: `[N, H, W, 2]`: the `(x, y)` in `b` that each pixel of `a` looks around.
      radius: Of each level's window.
      levels: Of the pyramid: by default 4, or the length of either list.
      pyramid: `correlation_pyramid(a, b)`, to read the values from, which is faster for many lookups. The
        gradients still go straight to `a` and `b`, and none goes to the pyramid.
      window_order: `"xy"` if x varies slowest in a window (RAFT), or `"yx"` (SMURF).
      data_format: `"channels_first"` for feature maps and a result of `[N, C, H, W]`.
      name: A name for the operation.

    Returns:
      `[N, H, W, levels * (2 radius + 1)^2]`, level by level: for each offset d,
      `a[p] . sample(b_l, coords[p] / 2^l + d) / sqrt(C)`.

    >>> x = tf.ones([1, 16, 16, 4])
    >>> coords = tf_warp_ops.flow_to_coords(tf.zeros([1, 16, 16, 2]))
    >>> tf_warp_ops.correlation_lookup(x, x, coords).shape.as_list()
    [1, 16, 16, 324]
    """
    data_format = choice("data_format", data_format, args.DATA_FORMATS)
    radius = integer("radius", radius, 0, 1024)
    options = Lookup(radius, 0, choice("window_order", window_order, WINDOW_ORDERS))._asdict()
    if not isinstance(pyramid, list | tuple | None):
        raise TypeError(f"pyramid must be a list, as correlation_pyramid returns; got {type(pyramid).__name__}.")
    count = 4 if pyramid is None else integer("The length of pyramid", len(pyramid), 1, 31)
    a, pooled, dtype = _shared_feature_maps(a, b, levels, data_format, count)
    coords = args.coordinates("coords", coords, a.dtype, pooled[0].shape.as_list()[1:3])
    coords = args.check_shape("coords", coords, [*dims(a)[:3], 2], shared_batch=True)
    if pyramid is None:
        windows = DOT(a, pooled, coords, **options)
    else:
        windows = READ(a, pooled, _stored_levels(pyramid, a, pooled, dtype), coords, **options)
    return from_channels_last(cast(windows, dtype), data_format)
