"""The portable path.

All points of a pixel's window share one fraction, so the window is a bilinear blend of the dot products on a
window of whole pixels that is one wider.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import purpose
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.exact import Split, split
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import gathered_dots
from tf_warp_ops._core.shapes import Dim, dims, maximum, product, reshape, with_batch_of
from tf_warp_ops._core.stock import (
    blend,
    clamp,
    index_type,
    linear_weights,
    norm,
    opaque_range,
    opaque_zero,
    order_of,
    select,
    unstack,
)
from tf_warp_ops._ops.lookup.options import Lookup

# In an exported file, a level with up to this many pairs of pixels multiplies them all, in 256 MB at most. A runtime
# does that several times as fast as it gathers the features of each window.
_MAX_STORED_PAIRS = 2**26


def _blend_neighbours(dots: tf.Tensor, cells: tf.Tensor, t: tf.Tensor, order: int) -> tf.Tensor:
    """Interpolates `[side, any, P]` along its first axis, whose pixels are `cells` `[side, P]`."""
    mixed = blend(tf.stack([dots[:-1], dots[1:]]), reshape(tf.stack(linear_weights(t, order)), [2, 1, 1, *dims(t)]))
    within = tf.not_equal(cells[:-1], -1) | tf.not_equal(t, 0)  # A point at exactly -1 is outside.
    return select(tf.expand_dims(within, 1), mixed, tf.constant(0, dots.dtype))


def _window_dots(a: tf.Tensor, b: tf.Tensor, y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """`[side, side, P]`: each pixel's dot products with the pixels of `b` in its rows `y` and columns `x`."""
    (batch, height, width, channels), (_, b_height, b_width, _) = dims(a), dims(b)
    own, others, side = height * width, b_height * b_width, dims(y)[0]
    pixels, zero = batch * own, opaque_zero(a)
    inside = tf.expand_dims((y >= 0) & (y < b_height), 1) & ((x >= 0) & (x < b_width))
    pairs = product([own, others])
    if purpose() in ("onnx", "tflite") and isinstance(pairs, int) and 0 < pairs <= _MAX_STORED_PAIRS:
        volume = tf.matmul(reshape(a, [batch, own, channels]), reshape(b, [batch, others, channels]), transpose_b=True)
        dtype = index_type(pairs * (a.shape[0] or 2**10))
        rows = opaque_range(pixels, zero, dtype) * others + cast(clamp(y, b_height) * b_width, dtype)
        dots = tf.gather(tf.reshape(volume, [-1]), tf.expand_dims(rows, 1) + cast(clamp(x, b_width), dtype))
        return select(inside, dots, tf.constant(0, a.dtype))
    element = opaque_range(pixels, zero) // maximum(own, 1)
    index = tf.expand_dims((element * b_height + y) * b_width, 1) + x
    return gathered_dots(
        reshape(a, [pixels, channels]),
        reshape(b, [batch * others, channels]),
        reshape(index, [side * side, pixels]),
        reshape(inside, [side * side, pixels]),
    )


def _level_dot(a: tf.Tensor, b: tf.Tensor, centres: Split, options: Lookup) -> tf.Tensor:
    batch, height, width, channels = dims(a)
    pixels, side = batch * height * width, 2 * options.radius + 2
    cells, fractions, _ = centres.halved(options.level)
    t_x, t_y = unstack(fractions, 2, axis=1)
    steps = tf.expand_dims(tf.range(side), 1) - options.radius
    x, y = (cell + steps for cell in unstack(cells, 2, axis=1))
    dots = _window_dots(a, cast(b, a.dtype), y, x)
    rows = _blend_neighbours(reshape(dots, [side, side, pixels]), y, t_y, order_of(options.order, 1))
    window = _blend_neighbours(tf.transpose(rows, [1, 0, 2]), x, t_x, order_of(options.order, 0))
    window = tf.transpose(window, [2, 0, 1] if options.window_order == "xy" else [2, 1, 0])
    scale = norm(channels, "sqrt", a.dtype) * 0.5 ** (options.level * sum(options.order))
    return reshape(window, [batch, height, width, (side - 1) ** 2]) * scale


def dot(a: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    options = Lookup(**attributes)
    wide = cast(a, coords.dtype)  # Once, so that the levels' gradients are summed in this type.
    shape = dims(a)[:3]
    centres = split(coords, lambda x: reshape(with_batch_of(x, a), [product(shape), 2]))
    levels = [_level_dot(wide, level, centres, options._replace(level=i)) for i, level in enumerate(b, options.level)]
    return cast(tf.concat(levels, -1), a.dtype)


def gather(volume: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    blank = tf.zeros([*dims(volume)[:3], dims(b[0])[3]], volume.dtype)
    return pullback(lambda a: dot(a, b, coords, **attributes), [blank], volume)[0]


def scatter(
    volume: tf.Tensor, a: tf.Tensor, coords: tf.Tensor, sizes: Sequence[Dim], N: int, **attributes: Any
) -> list[tf.Tensor]:
    blanks = [tf.zeros([dims(a)[0], *sizes[2 * i : 2 * i + 2], dims(a)[3]], a.dtype) for i in range(N)]
    return pullback(lambda *b: dot(a, list(b), coords, **attributes), blanks, volume)
