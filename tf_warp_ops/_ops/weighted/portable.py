"""The portable path: the samples of `sample`'s own portable path, weighted or multiplied, and summed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.shapes import Dim, cast, dims, product, reshape
from tf_warp_ops._ops.sampling.options import Sampling
from tf_warp_ops._ops.sampling.portable import sample
from tf_warp_ops._ops.weighted.options import Weighting


def _samples(images: tf.Tensor, coords: tf.Tensor, options: Weighting) -> tf.Tensor:
    how = Sampling(boundary=options.boundary, indexing=options.indexing)
    return sample(images, coords, tf.zeros((), images.dtype), (), how)


def _by_group(x: tf.Tensor, batch: Dim, length: Dim, groups: Dim, rest: Sequence[Dim]) -> tf.Tensor:
    """From `[N or 1, length, G, *rest]` to `[N * G, length, *rest]`."""
    flat = reshape(x, [dims(x)[0], length, groups, product(rest)])
    if x.shape[0] is None or x.shape[0] != batch:
        flat = tf.gather(flat, tf.minimum(tf.range(batch), dims(x)[0] - 1))
    return reshape(tf.transpose(flat, [0, 2, 1, 3]), [batch * groups, length, *rest])


def _weighted_sums(images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, options: Weighting) -> tf.Tensor:
    """`[N, H, W, C]` at `[N, P, K, 2]`, by `[N, P, K]`, as `[N, P, C]`."""
    return tf.reduce_sum(_samples(images, coords, options) * weights[..., tf.newaxis], 2)


def _joined(sums: tf.Tensor, batch: Dim, groups: Dim, points: Sequence[Dim], each: Dim) -> tf.Tensor:
    """From `[N * G, P, each]` to `[N, *points, G * each]`."""
    split = reshape(sums, [batch, groups, product(points), each])
    return reshape(tf.transpose(split, [0, 2, 1, 3]), [batch, *points, groups * each])


def weighted_sample(images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, options: Weighting) -> tf.Tensor:
    batch, height, width, channels = dims(images)
    *points, groups, count = dims(coords)[1:-1]
    length, each = product(points), channels // groups
    planes = _by_group(cast(images, coords.dtype), batch, height * width, groups, [each])
    sums = _weighted_sums(
        reshape(planes, [batch * groups, height, width, each]),
        _by_group(coords, batch, length, groups, [count, 2]),
        _by_group(cast(weights, coords.dtype), batch, length, groups, [count]),
        options,
    )
    return cast(_joined(sums, batch, groups, points, each), images.dtype)


def correlation_at(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, options: Weighting) -> tf.Tensor:
    batch, *points, channels = dims(a)
    length, count, each = product(points), dims(coords)[-2], channels // options.groups
    samples = _samples(cast(b, coords.dtype), reshape(coords, [dims(coords)[0], length, count, 2]), options)
    products = samples * reshape(cast(a, coords.dtype), [batch, length, 1, channels])
    dots = tf.reduce_sum(reshape(products, [batch, length * count, options.groups, each]), -1)
    if options.normalize != "sum":
        size = tf.maximum(tf.cast(each, dots.dtype), 1)
        dots /= size if options.normalize == "mean" else tf.sqrt(size)
    return cast(reshape(dots, [batch, *points, count, options.groups]), a.dtype)


def attention(
    values: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, sizes: Sequence[Sequence[Dim]], options: Weighting
) -> tf.Tensor:
    batch, pixels, heads, each = dims(values)
    queries, dtype = dims(locations)[1], locations.dtype
    counts: Sequence[Dim] = options.points_per_level or [dims(locations)[4]] * len(sizes)
    ends = list(itertools.accumulate(counts))
    planes = _by_group(cast(values, dtype), batch, pixels, heads, [each])
    locations = _by_group(locations, batch, queries, heads, [ends[-1], 2])
    weights = _by_group(cast(weights, dtype), batch, queries, heads, [ends[-1]])
    sums, start = [], 0
    for (height, width), count, end in zip(sizes, counts, ends, strict=True):
        level = reshape(planes[:, start : start + height * width], [batch * heads, height, width, each])
        coords = locations[:, :, end - count : end] * tf.cast(tf.stack([width, height]), dtype) - 0.5
        sums.append(_weighted_sums(level, coords, weights[:, :, end - count : end], options))
        start += height * width
    return cast(_joined(tf.add_n(sums), batch, heads, [queries], each), values.dtype)
