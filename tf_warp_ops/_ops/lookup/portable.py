"""The portable path.

All points of a pixel's window share one fraction, so the window is a bilinear blend of the dot products on a
window of whole pixels that is one wider.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from tf_warp_ops._core.capabilities import purpose
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.exact import Split, split
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.gradients import custom_gradient, pullback
from tf_warp_ops._core.pieces import gathered_dots
from tf_warp_ops._core.shapes import Dim, dims, known, maximum, product, reshape, with_batch_of
from tf_warp_ops._core.stock import (
    blend,
    clamp,
    index_type,
    is_finite,
    linear_weights,
    norm,
    opaque_range,
    opaque_zero,
    order_of,
    select,
    unstack,
    with_spare_row,
)
from tf_warp_ops._ops.lookup.options import Lookup

Dots: TypeAlias = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""Gives `[side, side, P]`: each pixel's dot products with the pixels of a level in its rows and its columns."""

# In an exported file, a level with up to this many pairs of pixels multiplies them all, in 256 MB at most. A runtime
# does that several times as fast as it gathers the features of each window.
_MAX_STORED_PAIRS = 2**26


def _blend_neighbours(dots: tf.Tensor, cells: tf.Tensor, t: tf.Tensor, order: int) -> tf.Tensor:
    """Interpolates `[side, any, P]` along its first axis, whose pixels are `cells` `[side, P]`."""
    mixed = blend(tf.stack([dots[:-1], dots[1:]]), reshape(tf.stack(linear_weights(t, order)), [2, 1, 1, *dims(t)]))
    within = tf.not_equal(cells[:-1], -1) | tf.not_equal(t, 0)  # A point at exactly -1 is outside.
    return select(tf.expand_dims(within, 1), mixed, tf.constant(0, dots.dtype))


def _inside(y: tf.Tensor, x: tf.Tensor, height: Dim, width: Dim) -> tf.Tensor:
    return tf.expand_dims((y >= 0) & (y < height), 1) & ((x >= 0) & (x < width))


def _stored_dots(volume: tf.Tensor, shape: Sequence[Dim], y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """`Dots`, from a volume of all pairs that holds the elements of `shape`, `[N, H, W, H', W']`."""
    (batch, *size), (height, width) = shape[:3], shape[3:]
    pairs = product(shape[1:])
    dtype = index_type(pairs * (batch if isinstance(batch, int) else 2**10)) if isinstance(pairs, int) else tf.int64
    flat = tf.reshape(volume, [-1])
    if not all(known([height, width])):
        flat = tf.reshape(with_spare_row(tf.expand_dims(flat, 1)), [-1])  # An empty level has nothing to read.
    rows = opaque_range(product([batch, *size]), opaque_zero(flat), dtype) * tf.cast(height * width, dtype)
    index = tf.expand_dims(rows + cast(clamp(y, height) * width, dtype), 1) + cast(clamp(x, width), dtype)
    dots = cast(tf.gather(flat, index), sum_type(volume.dtype))
    return select(_inside(y, x, height, width), dots, tf.constant(0, dots.dtype))


def _window_dots(a: tf.Tensor, b: tf.Tensor, y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """`Dots`, from the features."""
    (batch, height, width, channels), (_, b_height, b_width, _) = dims(a), dims(b)
    own, others, side = height * width, b_height * b_width, dims(y)[0]
    pairs = product([own, others])
    if purpose() in ("onnx", "tflite") and isinstance(pairs, int) and 0 < pairs <= _MAX_STORED_PAIRS:
        volume = tf.matmul(reshape(a, [batch, own, channels]), reshape(b, [batch, others, channels]), transpose_b=True)
        return _stored_dots(volume, [batch, height, width, b_height, b_width], y, x)
    pixels, zero, inside = batch * own, opaque_zero(a), _inside(y, x, b_height, b_width)
    element = opaque_range(pixels, zero) // maximum(own, 1)
    index = tf.expand_dims((element * b_height + y) * b_width, 1) + x
    return gathered_dots(
        reshape(a, [pixels, channels]),
        reshape(b, [batch * others, channels]),
        reshape(index, [side * side, pixels]),
        reshape(inside, [side * side, pixels]),
    )


def _level_windows(dots_at: Dots, shape: Sequence[Dim], centres: Split, options: Lookup) -> tf.Tensor:
    """The windows of one level, for pixels of `shape`, `[N, H, W]`."""
    pixels, side = product(shape), 2 * options.radius + 2
    cells, fractions, _ = centres.halved(options.level)
    t_x, t_y = unstack(fractions, 2, axis=1)
    steps = tf.expand_dims(tf.range(side), 1) - options.radius
    x, y = (cell + steps for cell in unstack(cells, 2, axis=1))
    rows = _blend_neighbours(reshape(dots_at(y, x), [side, side, pixels]), y, t_y, order_of(options.order, 1))
    window = _blend_neighbours(tf.transpose(rows, [1, 0, 2]), x, t_x, order_of(options.order, 0))
    window = tf.transpose(window, [2, 0, 1] if options.window_order == "xy" else [2, 1, 0])
    window = reshape(window, [*shape, (side - 1) ** 2])
    return window * 0.5 ** (options.level * sum(options.order)) if any(options.order) else window


def _windows(levels: Sequence[Dots], like: tf.Tensor, coords: tf.Tensor, options: Lookup) -> tf.Tensor:
    shape = dims(like)[:3]
    centres = split(coords, lambda x: reshape(with_batch_of(x, like), [product(shape), 2]))
    numbered = enumerate(levels, options.level)
    return tf.concat([_level_windows(level, shape, centres, options._replace(level=i)) for i, level in numbered], -1)


def dot(a: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    wide = cast(a, coords.dtype)  # Once, so that the levels' gradients are summed in this type.
    levels = [functools.partial(_window_dots, wide, cast(level, wide.dtype)) for level in b]
    return cast(_windows(levels, a, coords, Lookup(**attributes)) * norm(dims(a)[3], "sqrt", wide.dtype), a.dtype)


def read(a: tf.Tensor, b: list[tf.Tensor], pyramid: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    """The values in `pyramid`, with the gradient of `dot`."""
    levels = [functools.partial(_stored_dots, tf.stop_gradient(level), dims(level)) for level in pyramid]
    values = cast(_windows(levels, a, tf.stop_gradient(coords), Lookup(**attributes)), pyramid[0].dtype)

    def multiplied(a: tf.Tensor, coords: tf.Tensor, *b: tf.Tensor) -> tf.Tensor:
        return cast(dot(a, list(b), coords, **attributes), values.dtype)

    if purpose() == "stored_graph" or has_tangents(a, coords, *b):  # Neither can take a custom gradient.
        products = multiplied(a, coords, *b)
        products = select(is_finite(products), products, tf.constant(0, values.dtype))
        return values + (products - tf.stop_gradient(products))

    @custom_gradient
    def given(values: tf.Tensor, *inputs: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return tf.identity(values), lambda upstream: [None, *pullback(multiplied, inputs, upstream)]

    return given(values, a, coords, *b)


def gradients(
    volumes: list[tf.Tensor], a: tf.Tensor, b: list[tf.Tensor], coords: list[tf.Tensor], **attributes: Any
) -> tuple[list[tf.Tensor], tf.Tensor]:
    to_a, *to_b = pullback(lambda a, *b: [dot(a, list(b), each, **attributes) for each in coords], [a, *b], volumes)
    return to_b, to_a


def gather(volume: tf.Tensor, b: list[tf.Tensor], coords: tf.Tensor, **attributes: Any) -> tf.Tensor:
    blank = tf.zeros([*dims(volume)[:3], dims(b[0])[3]], volume.dtype)
    return pullback(lambda a: dot(a, b, coords, **attributes), [blank], volume)[0]


def scatter(
    volume: tf.Tensor, a: tf.Tensor, coords: tf.Tensor, sizes: Sequence[Dim], N: int, **attributes: Any
) -> list[tf.Tensor]:
    blanks = [tf.zeros([dims(a)[0], *sizes[2 * i : 2 * i + 2], dims(a)[3]], a.dtype) for i in range(N)]
    return pullback(lambda *b: dot(a, list(b), coords, **attributes), blanks, volume)
