"""Looking up correlations around coordinates."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, integer
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import cast, dims, from_channels_last, to_channels_last
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, TensorLike
from tf_warp_ops._ops.lookup.backend import backend
from tf_warp_ops._ops.lookup.options import WINDOW_ORDERS, Lookup, WindowOrder
from tf_warp_ops._ops.resize.backend import backend as resize_backend
from tf_warp_ops._ops.resize.options import Resizing


def _halve(x: tf.Tensor) -> tf.Tensor:
    """2 x 2 average pooling: half-pixel resizing by exactly two, which unlike TensorFlow's pooling takes every type."""
    height, width = dims(x)[1:3]
    size = [height // 2, width // 2]
    even = x[:, : 2 * size[0], : 2 * size[1]]
    if all(isinstance(n, int) and n > 0 for n in size):
        return resize_backend().resize(even, size, Resizing("linear", "half_pixel", False, CHANNELS_LAST))
    # Slices also cope with a level that rounds down to nothing.
    return tf.add_n([even[:, i::2, j::2] for i in (0, 1) for j in (0, 1)]) / 4


@public
def correlation_lookup(
    a: TensorLike,
    b: TensorLike,
    coords: TensorLike,
    radius: int = 4,
    levels: int = 4,
    *,
    window_order: WindowOrder = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """RAFT's pyramid lookup, computed on demand, in memory linear in the number of pixels.

    Args:
      a: `[N, H, W, C]`.
      b: `[N, H', W', C]`, which is average-pooled 2 x 2 for each further level; or a list of the
        levels, ready-made, whose length then replaces the default `levels`.
      coords: `[N, H, W, 2]`: the `(x, y)` in `b` that each pixel of `a` looks around.
      radius: Of each level's window.
      levels: Of the pyramid.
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
    radius, levels = integer("radius", radius, 0, 1024), integer("levels", levels, 1, 31)
    window_order = choice("window_order", window_order, WINDOW_ORDERS)
    a = to_channels_last(args.features("a", a, data_format), data_format)
    given: Sequence[TensorLike] = [b]
    if isinstance(b, list | tuple) and b and args.tensor("b", b[0]).shape.rank in (4, None):
        if levels not in (4, len(b)):
            raise ValueError(f"levels is {levels}, but b is a list of {len(b)}.")
        given, levels = b, integer("The length of b", len(b), 1, 31)
    pyramid = [to_channels_last(args.features("b", level, data_format, a), data_format) for level in given]
    batch, height, width, channels = a.shape.as_list()
    pyramid = [args.check_shape("b, with channels last,", level, [batch, None, None, channels]) for level in pyramid]
    dtype = a.dtype
    if dtype == tf.float16 and len(pyramid) < levels:
        # A pooled pixel's gradient is the sum of those under it, which can overflow float16 when none of them does.
        a, pyramid = cast(a, tf.float32), [cast(level, tf.float32) for level in pyramid]
    while len(pyramid) < levels:
        pyramid.append(_halve(pyramid[-1]))
    coords = args.coordinates("coords", coords, a.dtype, pyramid[0].shape.as_list()[1:3])
    coords = args.check_shape("coords", coords, [batch, height, width, 2], shared_batch=True)
    windows = backend().lookup_dot(a, pyramid, coords, Lookup(radius, 0, window_order))
    return from_channels_last(cast(windows, dtype), data_format)
