"""The portable path: the taps of `sample`'s own portable path, gathered a few at a time."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.exact import Split, Tracked, split
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.pieces import gathered_dots, gathered_sums
from tf_warp_ops._core.shapes import Dim, dims, product, reshape
from tf_warp_ops._core.stock import blend, nan_unless, norm, opaque_zero, order_of, select
from tf_warp_ops._ops.sampling.footprints import Footprints
from tf_warp_ops._ops.sampling.options import Sampling
from tf_warp_ops._ops.weighted.options import Weighting

CORNERS = 4


class _Samples:
    """The taps of `coords` `[N, P, K, 2]` in `images` `[N, H, W, C]`, as `[4, K, N * P]`."""

    def __init__(self, images: tf.Tensor, coords: Split, options: Weighting, mark_missing: bool) -> None:
        batch, *size, channels = dims(images)
        _, points, self.count, _ = dims(coords.cell)
        self.rows = batch * points
        how = Sampling(boundary=options.boundary, indexing=options.indexing, order=options.order)
        footprints = Footprints(
            coords.moved(lambda x: reshape(x, [batch, points * self.count, 2])), batch, size, (), how, images
        )
        self.table = reshape(images, [footprints.pixels, channels])
        self.index, self.inside, self.weight = (self._by_sample(x, CORNERS) for x in footprints.corners()[:3])
        # `[K, N * P]`: NaN for a sample that names no pixel. It is added, so that other samples keep their gradients.
        self.missing = None
        if mark_missing and options.boundary != "constant":
            self.missing = self._by_sample(nan_unless(footprints.found, images.dtype), 1)[0]

    def _by_sample(self, x: tf.Tensor, taps: int) -> tf.Tensor:
        return tf.transpose(reshape(x, [taps, self.rows, self.count]), [0, 2, 1])

    def flat(self, x: tf.Tensor) -> tf.Tensor:
        return reshape(x, [CORNERS * self.count, self.rows])


def by_group(x: tf.Tensor, batch: Dim, length: Dim, groups: Dim, rest: Sequence[Dim]) -> tf.Tensor:
    """From `[N, length, G, *rest]` to `[N * G, length, *rest]`."""
    flat = reshape(x, [batch, length, groups, product(rest)])
    return reshape(tf.transpose(flat, [0, 2, 1, 3]), [batch * groups, length, *rest])


def _weighted_sums(
    images: tf.Tensor, coords: Split, weights: tf.Tensor, options: Weighting, mark_missing: bool
) -> tf.Tensor:
    """`[N, H, W, C]` at `[N, P, K, 2]`, by `[N, P, K]`, as `[N * P, C]`."""
    taps = _Samples(images, coords, options, mark_missing)
    weights = tf.transpose(reshape(weights, [taps.rows, taps.count]))
    weights = select(taps.inside, weights, tf.constant(0, weights.dtype)) * taps.weight
    sums = gathered_sums(taps.table, *map(taps.flat, (taps.index, taps.inside, weights)))
    return sums if taps.missing is None else sums + tf.expand_dims(tf.reduce_sum(taps.missing, 0), -1)


def _joined(sums: tf.Tensor, batch: Dim, groups: Dim, points: Sequence[Dim], each: Dim) -> tf.Tensor:
    """From `[N * G * P, each]` to `[N, *points, G * each]`."""
    split = reshape(sums, [batch, groups, product(points), each])
    return reshape(tf.transpose(split, [0, 2, 1, 3]), [batch, *points, groups * each])


def _sum_groups(
    images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, options: Weighting, mark_missing: bool
) -> tf.Tensor:
    batch, height, width, channels = dims(images)
    *points, groups, count = dims(coords)[1:-1]
    length, each = product(points), channels // groups
    planes = by_group(cast(images, coords.dtype), batch, height * width, groups, [each])
    sums = _weighted_sums(
        reshape(planes, [batch * groups, height, width, each]),
        split(coords, lambda x: by_group(x, batch, length, groups, [count, 2])),
        by_group(cast(weights, coords.dtype), batch, length, groups, [count]),
        options,
        mark_missing,
    )
    return cast(_joined(sums, batch, groups, points, each), images.dtype)


def _correlate(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, options: Weighting, mark_missing: bool) -> tf.Tensor:
    batch, *points, channels = dims(a)
    length, count, each = product(points), dims(coords)[-2], channels // options.groups
    placed = split(coords, lambda x: reshape(x, [batch, length, count, 2]))
    taps = _Samples(cast(b, coords.dtype), placed, options, mark_missing)
    rows = reshape(cast(a, coords.dtype), [taps.rows, channels])
    dots = gathered_dots(rows, taps.table, taps.flat(taps.index), taps.flat(taps.inside), options.groups)
    dots = blend(reshape(dots, [CORNERS, count, taps.rows, options.groups]), tf.expand_dims(taps.weight, -1))
    dots = tf.transpose(dots if taps.missing is None else dots + tf.expand_dims(taps.missing, -1), [1, 0, 2])
    if options.normalize != "sum":
        dots *= norm(each, options.normalize, dots.dtype)
    return reshape(dots, [batch, *points, count, options.groups])


class Level(NamedTuple):
    """One level of attention, with the heads in the batch."""

    images: tf.Tensor  # `[N * heads, H, W, C]`
    locations: Tracked  # `[N * heads, Q, P, 2]`
    weights: tf.Tensor  # `[N * heads, Q, P]`


def levels(
    values: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, sizes: Sequence[Sequence[Dim]], options: Weighting
) -> Iterator[Level]:
    batch, pixels, heads, each = dims(values)
    queries, dtype = dims(locations)[1], locations.dtype
    counts: Sequence[Dim] = options.points_per_level or [dims(locations)[4]] * len(sizes)
    total = sum(counts)
    images = tf.split(by_group(cast(values, dtype), batch, pixels, heads, [each]), [h * w for h, w in sizes], 1)
    places = Tracked.of(locations).moved(lambda x: by_group(x, batch, queries, heads, [total, 2]))
    shares = tf.split(by_group(cast(weights, dtype), batch, queries, heads, [total]), list(counts), 2)
    for i, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        start, shape = [0, 0, sum(counts[:i]), 0], [batch * heads, queries, count, 2]
        own = places.moved(functools.partial(_part, start=start, shape=shape))
        yield Level(reshape(images[i], [batch * heads, *size, each]), own, shares[i])


def _part(x: tf.Tensor, start: Sequence[Dim], shape: Sequence[Dim]) -> tf.Tensor:
    return reshape(tf.slice(x, list(start), list(shape)), shape)


def _sum_levels(
    values: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, sizes: Sequence[Sequence[Dim]], options: Weighting
) -> tf.Tensor:
    (batch, _, heads, each), zero, sums = dims(values), opaque_zero(values), []
    for images, places, shares in levels(values, locations, weights, sizes, options):
        lengths = dims(images)[2:0:-1]
        for component, length in enumerate(lengths):
            if order := order_of(options.order, component):
                shares *= tf.cast(length, shares.dtype) ** order
        coords = (places * (tf.stack(lengths) + zero) - 0.5).split(zero)
        sums.append(_weighted_sums(images, coords, shares, options, mark_missing=False))
    return cast(_joined(functools.reduce(tf.add, sums), batch, heads, dims(locations)[1:2], each), values.dtype)


def sample(
    images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, sizes: Any, mark_missing: bool = True, **attributes: Any
) -> tf.Tensor:
    """Each point's weighted sum of its samples. `sizes` lists the `(H, W)` of each level, in the layout `"levels"`."""
    options = Weighting(**attributes)
    if options.layout == "levels":
        return _sum_levels(images, coords, weights, sizes, options)
    if options.layout == "groups":
        return _sum_groups(images, coords, weights, options, mark_missing)
    blank = tf.zeros([*dims(coords)[:-2], dims(images)[3]], images.dtype)
    return pullback(lambda a: _correlate(a, images, coords, options, False), [blank], cast(weights, coords.dtype))[0]


def dot(
    images: tf.Tensor,
    coords: tf.Tensor,
    values: tf.Tensor,
    sizes: Any,
    out_type: tf.DType,
    mark_missing: bool = True,
    **attributes: Any,
) -> tf.Tensor:
    """Each sample's product with the values of its point."""
    options = Weighting(**attributes)
    if options.layout == "shared":
        return cast(_correlate(values, images, coords, options, mark_missing), out_type)
    blank = tf.zeros(dims(coords)[:-1], out_type)
    return pullback(lambda weights: sample(images, coords, weights, sizes, False, **attributes), [blank], values)[0]


def gradients(
    images: tf.Tensor,
    coords: tf.Tensor,
    weights: tf.Tensor,
    values: tf.Tensor,
    sizes: Any,
    in_images: bool,
    in_coords: bool,
    in_weights: bool,
    **attributes: Any,
) -> list[tf.Tensor]:
    """The gradients of `sum(values * sample)`. One that is not asked for is `[N, 0]`."""
    found = pullback(lambda x, at, by: sample(x, at, by, sizes, False, **attributes), [images, coords, weights], values)
    asked = zip(found, (in_images, in_coords, in_weights), strict=True)
    return [x if is_asked else tf.zeros([dims(images)[0], 0], x.dtype) for x, is_asked in asked]
