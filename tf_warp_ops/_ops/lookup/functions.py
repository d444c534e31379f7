"""Looking up correlations around coordinates."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, integer
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, from_channels_last, known, reshape, to_channels_last
from tf_warp_ops._core.stock import summable
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, TensorLike
from tf_warp_ops._ops.lookup.options import WINDOW_ORDERS, Lookup, WindowOrder
from tf_warp_ops._ops.lookup.primitives import DOT
from tf_warp_ops._ops.resize.primitives import RESIZE


def _halve(x: tf.Tensor) -> tf.Tensor:
    """2 x 2 average pooling: half-pixel resizing by exactly two, which unlike TensorFlow's pooling takes every type."""
    batch, height, width, channels = dims(x)
    rows, columns = height // 2, width // 2
    even = x[:, : 2 * rows, : 2 * columns]
    if all(known([rows, columns])):
        return RESIZE(even, [rows, columns], out_type=x.dtype)
    # A level may round down to nothing. Resizing needs a pixel, and XLA cannot differentiate an empty slice by twos.
    sums = tf.reduce_sum(reshape(summable(even), [batch * rows, 2, columns, 2, channels]), [1, 3])
    return cast(reshape(sums / 4, [batch, rows, columns, channels]), x.dtype)


@public
def correlation_lookup(
    a: TensorLike,
    b: TensorLike,
    coords: TensorLike,
    radius: int = 4,
    levels: int | None = None,
    *,
    window_order: WindowOrder = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """RAFT's pyramid lookup, computed on demand, in memory linear in the number of pixels.

    Args:
      a: `[N, H, W, C]`.
      b: `[N, H', W', C]`, which is average-pooled 2 x 2 for each further level; or a list of the
        levels, ready-made.
      coords: `[N, H, W, 2]`: the `(x, y)` in `b` that each pixel of `a` looks around.
      radius: Of each level's window.
      levels: Of the pyramid: by default 4, or the length of the list.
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
    count = 4 if levels is None else integer("levels", levels, 1, 31)
    window_order = choice("window_order", window_order, WINDOW_ORDERS)
    a = to_channels_last(args.features("a", a, data_format), data_format)
    given: Sequence[TensorLike] = [b]
    if isinstance(b, list | tuple) and b and args.tensor("b", b[0]).shape.rank in (4, None):
        if levels not in (None, len(b)):
            raise ValueError(f"levels is {levels}, but b is a list of {len(b)}.")
        given, count = b, integer("The length of b", len(b), 1, 31)
    pyramid = [to_channels_last(args.features("b", level, data_format, a), data_format) for level in given]
    batch, height, width, channels = dims(a)
    pyramid = [args.check_shape("b, with channels last,", level, [batch, None, None, channels]) for level in pyramid]
    dtype = a.dtype
    if dtype == tf.float16 and len(pyramid) < count:
        # A pooled pixel's gradient is the sum of those under it, which can overflow float16 when none of them does.
        a, pyramid = cast(a, tf.float32), [cast(level, tf.float32) for level in pyramid]
    while len(pyramid) < count:
        pyramid.append(_halve(pyramid[-1]))
    coords = args.coordinates("coords", coords, a.dtype, pyramid[0].shape.as_list()[1:3])
    coords = args.check_shape("coords", coords, [batch, height, width, 2], shared_batch=True)
    windows = DOT(a, pyramid, coords, **Lookup(radius, 0, window_order)._asdict())
    return from_channels_last(cast(windows, dtype), data_format)
