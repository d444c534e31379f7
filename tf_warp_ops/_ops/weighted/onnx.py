"""Weighted sampling with ONNX's `GridSample`, and deformable convolution with its `DeformConv`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.onnx import operator
from tf_warp_ops._core.shapes import Dim, dims, from_channels_last, known, product, reorder, reshape, to_channels_last
from tf_warp_ops._core.stock import is_finite, norm
from tf_warp_ops._core.types import CHANNELS_FIRST
from tf_warp_ops._ops.sampling.onnx import grid_sample, has_grid_sample, normalised, within_a_period
from tf_warp_ops._ops.weighted.options import Weighting
from tf_warp_ops._ops.weighted.portable import by_group, levels

# `GridSample` stores every sample. Beyond this many numbers for a batch element, the composed ops hold less.
_MAX_STORED = 2**26


def _fits(images: tf.Tensor, size: Sequence[Dim], stored: Sequence[Dim], options: Weighting) -> bool:
    is_small = product([n for n in stored if isinstance(n, int)]) <= _MAX_STORED
    return bool(is_small) and not any(options.order) and has_grid_sample(images, size, options.boundary)


def _samples(images: tf.Tensor, coords: tf.Tensor, options: Weighting) -> tf.Tensor:
    """`[N, H, W, C]` at `[N, P, K, 2]`, as `[N, C, P, K]`."""
    lengths = reorder(dims(images)[1:3], options.indexing)
    grid = normalised(within_a_period(coords, lengths, options.boundary), lengths, options.boundary)
    grid = grid if options.indexing == "xy" else tf.reverse(grid, [-1])
    return grid_sample(from_channels_last(images, CHANNELS_FIRST), grid, options.boundary)


def _weighed(samples: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(samples * tf.expand_dims(weights, 1), 3)


def _joined(sums: tf.Tensor, batch: Dim, points: Sequence[Dim], channels: Dim) -> tf.Tensor:
    """From `[N * G, C / G, P]` to `[N, *points, C]`."""
    return reshape(
        tf.transpose(reshape(sums, [batch, channels, product(points)]), [0, 2, 1]), [batch, *points, channels]
    )


def sample(
    images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, sizes: Any, mark_missing: bool = True, **attributes: Any
) -> tf.Tensor | None:
    options, shape = Weighting(**attributes), dims(images)
    if options.layout == "levels":
        if 0 in known(tf.nest.flatten(sizes)) or not _fits(images, [], [*dims(weights)[1:], shape[3]], options):
            return None
        sums = [
            _weighed(grid_sample(from_channels_last(x, CHANNELS_FIRST), 2 * places.value - 1, "constant"), shares)
            for x, places, shares in levels(images, coords, weights, sizes, options)
        ]
        return _joined(functools.reduce(tf.add, sums), shape[0], dims(coords)[1:2], shape[2] * shape[3])
    batch, height, width, channels = shape
    *points, groups, count = dims(coords)[1:-1]
    if options.layout != "groups" or not (
        mark_missing and _fits(images, shape[1:3], [*points, count, channels], options)
    ):
        return None
    each, length = channels // groups, product(points)
    planes = reshape(by_group(images, batch, height * width, groups, [each]), [batch * groups, height, width, each])
    samples = _samples(planes, by_group(coords, batch, length, groups, [count, 2]), options)
    return _joined(_weighed(samples, by_group(weights, batch, length, groups, [count])), batch, points, channels)


def dot(
    images: tf.Tensor,
    coords: tf.Tensor,
    values: tf.Tensor,
    sizes: Any,
    out_type: tf.DType,
    mark_missing: bool = True,
    **attributes: Any,
) -> tf.Tensor | None:
    options, (batch, *size, channels) = Weighting(**attributes), dims(images)
    *points, count = dims(coords)[1:-1]
    if options.layout != "shared" or not (mark_missing and _fits(images, size, [*points, count, channels], options)):
        return None
    each, length = channels // options.groups, product(points)
    own = tf.expand_dims(tf.transpose(reshape(values, [batch, length, channels]), [0, 2, 1]), 3)
    products = _samples(images, reshape(coords, [batch, length, count, 2]), options) * own
    dots = tf.reduce_sum(reshape(products, [batch, options.groups, each, length * count]), 2)
    dots = dots if options.normalize == "sum" else dots * norm(each, options.normalize, dots.dtype)
    return _joined(dots, batch, [*points, count], options.groups)


def deform_conv(
    images: tf.Tensor, offsets: tf.Tensor, kernel: tf.Tensor, mask: tf.Tensor | None, **attributes: Any
) -> tf.Tensor | None:
    """Channels are last. The operator's attributes must be numbers, which padding is not if a size is unknown."""
    if images.dtype != tf.float32 or not all(isinstance(n, int) for n in tf.nest.flatten(attributes)):
        return None
    far = tf.constant(2.0**30)  # ONNX Runtime gives NaN for an offset that is not finite.
    offsets = tf.where(is_finite(offsets), tf.clip_by_value(offsets, -far, far), far)
    images, offsets = (from_channels_last(x, CHANNELS_FIRST) for x in (images, offsets))
    mask = None if mask is None else from_channels_last(mask, CHANNELS_FIRST)
    inputs = [images, tf.transpose(kernel, [3, 2, 0, 1]), offsets, None, mask]
    shape = [dims(images)[0], dims(kernel)[3], *dims(offsets)[2:]]
    return to_channels_last(operator("DeformConv", inputs, shape, **attributes), CHANNELS_FIRST)
