"""The portable path.

All points of a pixel's window share one fraction, so the window is a bilinear blend of the dot products on a
window of whole pixels that is one wider.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.arguments import MAX_AXIS
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import gathered_dots
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.stock import blend, linear_weights, order_of, select
from tf_warp_ops._ops.lookup.options import Lookup


def _blend_neighbours(dots: tf.Tensor, cells: tf.Tensor, t: tf.Tensor, order: int) -> tf.Tensor:
    """Interpolates `[side, any, P]` along its first axis, whose pixels are `cells` `[side, P]`."""
    mixed = blend(tf.stack([dots[:-1], dots[1:]]), reshape(tf.stack(linear_weights(t, order)), [2, 1, 1, *dims(t)]))
    within = tf.not_equal(cells[:-1], -1) | (t > 0)  # A point at exactly -1 is outside.
    return select(tf.expand_dims(within, 1), mixed, tf.constant(0, dots.dtype))


def _level_dot(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, options: Lookup) -> tf.Tensor:
    (batch, height, width, channels), (_, b_height, b_width, _) = dims(a), dims(b)
    pixels, side = batch * height * width, 2 * options.radius + 2
    centres = reshape(tf.broadcast_to(coords, [batch, height, width, 2]), [pixels, 2]) / 2**options.level
    centres = select(tf.abs(centres) <= MAX_AXIS, centres, tf.constant(-MAX_AXIS, coords.dtype))
    whole = tf.stop_gradient(tf.floor(centres))
    t_x, t_y = tf.unstack(centres - whole, 2, axis=1)
    steps = tf.expand_dims(tf.range(side), 1) - options.radius
    x, y = (cell + steps for cell in tf.unstack(tf.cast(whole, tf.int32), 2, axis=1))

    element = reshape(tf.broadcast_to(tf.expand_dims(tf.range(batch), 1), [batch, height * width]), [pixels])
    index = tf.expand_dims((element * b_height + y) * b_width, 1) + x
    inside = tf.expand_dims((y >= 0) & (y < b_height), 1) & ((x >= 0) & (x < b_width))
    dots = gathered_dots(
        reshape(a, [pixels, channels]),
        reshape(cast(b, coords.dtype), [batch * b_height * b_width, channels]),
        reshape(index, [side * side, pixels]),
        reshape(inside, [side * side, pixels]),
    )
    rows = _blend_neighbours(reshape(dots, [side, side, pixels]), y, t_y, order_of(options.order, 1))
    window = _blend_neighbours(tf.transpose(rows, [1, 0, 2]), x, t_x, order_of(options.order, 0))
    window = tf.transpose(window, [2, 0, 1] if options.window_order == "xy" else [2, 1, 0])
    scale = tf.sqrt(tf.maximum(tf.cast(channels, coords.dtype), 1)) * 2.0 ** (options.level * sum(options.order))
    return reshape(window, [batch, height, width, (side - 1) ** 2]) / scale


def dot(a: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    options = Lookup(**attributes)
    wide = cast(a, coords.dtype)  # Once, so that the levels' gradients are summed in this type.
    levels = [_level_dot(wide, level, coords, options._replace(level=i)) for i, level in enumerate(b, options.level)]
    return cast(tf.concat(levels, -1), a.dtype)


def gather(volume: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    blank = tf.zeros([*dims(volume)[:3], dims(b[0])[3]], volume.dtype)
    return pullback(lambda a: dot(a, b, coords, **attributes), [blank], volume)[0]


def scatter(
    volume: tf.Tensor, a: tf.Tensor, coords: tf.Tensor, sizes: Sequence[Dim], N: int, **attributes: Any
) -> list[tf.Tensor]:
    blanks = [tf.zeros([dims(a)[0], *sizes[2 * i : 2 * i + 2], dims(a)[3]], a.dtype) for i in range(N)]
    return pullback(lambda *b: dot(a, list(b), coords, **attributes), blanks, volume)
