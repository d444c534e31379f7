"""The portable path: sampling as one gather a tap, and splatting as one segment sum a tap."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_warp_ops._core.arguments import MAX_AXIS
from tf_warp_ops._core.shapes import (
    Dim,
    apply_rows,
    cast,
    dims,
    from_channels_last,
    known,
    positions,
    product,
    reorder,
    reshape,
    to_channels_last,
    with_denominator,
)
from tf_warp_ops._core.stock import fold, period
from tf_warp_ops._ops.sampling.options import (
    Sampling,
)


class Tap(NamedTuple):
    pixel: tf.Tensor
    inside: tf.Tensor
    weight: tf.Tensor


def _weights(t: tf.Tensor, interpolation: str) -> list[tf.Tensor]:
    if interpolation == "linear":
        return [1 - t, t]
    if interpolation == "cubic":
        a, u = -0.75, 1 - t
        return [a * t * u * u, ((a + 2) * t - (a + 3)) * t * t + 1, ((a + 2) * u - (a + 3)) * u * u + 1, a * u * t * t]
    return [1 + 0 * t]  # A zero gradient rather than None.


def _locate(x: tf.Tensor, base: tf.Tensor | int, size: Dim, options: Sampling) -> tuple[tf.Tensor, list[Tap]]:
    """Whether `base + x` names a pixel, and its taps."""
    magnitude, zero = tf.abs(x), tf.zeros((), x.dtype)
    near = magnitude <= MAX_AXIS
    found = near
    if options.boundary == "edge":
        found, far = magnitude <= math.inf, tf.where(x < 0, zero - MAX_AXIS - 64, zero + MAX_AXIS + 64)
    elif options.boundary == "constant":
        far = zero
    else:
        found = magnitude <= x.dtype.max
        far = tf.math.floormod(tf.where(found, x, zero), tf.cast(period(size, options.boundary), x.dtype))
    x = tf.where(near, x, far)
    whole = tf.stop_gradient(tf.round(x) if options.nearest else tf.floor(x))
    cell, t = tf.cast(whole, tf.int32) + base, x - whole
    if options.nearest:
        below = cell - tf.cast(t < 0, tf.int32)
        up = tf.cast(below >= 0, tf.int32) if options.interpolation == "nearest_away" else below % 2
        cell = tf.where(tf.equal(tf.abs(t), 0.5), below + up, cell)
    weights = _weights(t, options.interpolation)
    first, reach = cell - int(len(weights) == 4), len(weights) // 2
    if options.boundary != "constant":
        return found, [Tap(fold(first + k, size, options.boundary), found, weight) for k, weight in enumerate(weights)]
    found &= (first < size) & (cell >= -reach)
    if reach:
        found &= (cell > -reach) | (t > 0)
    return found, [
        Tap(fold(first + k, size, "edge"), (first + k >= 0) & (first + k < size), weight)
        for k, weight in enumerate(weights)
    ]


def _pixel_coordinates(
    coords: tf.Tensor, size: Sequence[Dim], points: Sequence[Dim], options: Sampling
) -> list[tf.Tensor]:
    """One `[N, *points]` tensor for each axis, in array order; for a flow, the offsets."""
    rank = len(size)
    if options.source == "flow":
        coords = to_channels_last(coords, options.data_format)
    elif options.source == "matrix":
        affine = coords.shape[1] == rank
        coords = apply_rows(
            coords if affine else with_denominator(coords, rank),
            reorder(positions(points, coords.dtype), options.indexing),
        )
        if not affine:
            top, bottom = coords[..., :rank], coords[..., rank:]
            flat = tf.equal(bottom, 0)
            coords = tf.where(
                flat, tf.stop_gradient(top / bottom), top / tf.where(flat, tf.ones((), top.dtype), bottom)
            )
    axes = reorder(tf.unstack(coords, rank, axis=-1), options.indexing)
    if options.units in ("pixels", "negated"):
        return axes if options.units == "pixels" else [-x for x in axes]
    lengths = [tf.cast(n, coords.dtype) for n in size]
    return [
        x * ((n - 1 if options.units == "corners" else n) / 2) + (n - 1) / 2 for x, n in zip(axes, lengths, strict=True)
    ]


class _Footprints:
    """The taps of every point, as indices into a batch of images flattened to `[pixels, C]`."""

    def __init__(
        self, coords: tf.Tensor, batch: Dim, size: Sequence[Dim], points: Sequence[Dim], options: Sampling
    ) -> None:
        if coords.shape.rank is None:
            raise ValueError("The portable path needs the rank of coords; set it with tf.ensure_shape.")
        if options.boundary != "constant" and 0 in known(size):
            if 0 not in [*coords.shape.as_list()[1:-1], *known(size if options.source == "flow" else points)]:
                raise ValueError(f"Images of size {size} have no pixel; only the constant boundary can sample them.")
            options = options._replace(boundary="constant")  # There are no points either.
        axes = _pixel_coordinates(coords, size, points, options)
        bases: Sequence[Dim] = positions(size, tf.int32) if options.source == "flow" else [0] * len(size)
        found, self._sides = zip(
            *(_locate(x, base, n, options) for x, base, n in zip(axes, bases, size, strict=True)), strict=True
        )
        self.found = found[0]
        for other in found[1:]:
            self.found &= other
        self.pixels = product([batch, *size])
        self._index_type = tf.int64 if isinstance(self.pixels, int) and self.pixels >= 2**31 else tf.int32
        self._batch_index = tf.reshape(tf.range(batch, dtype=self._index_type), [-1] + [1] * (axes[0].shape.rank - 1))
        self._size = size

    def __iter__(self) -> Iterator[Tap]:
        for corner in itertools.product(*self._sides):
            index, inside = self._batch_index, self.found
            for side, length in zip(corner, self._size, strict=True):
                index, inside = index * length + cast(side.pixel, self._index_type), inside & side.inside
            yield Tap(
                index * cast(inside, self._index_type),
                inside[..., tf.newaxis],
                tf.expand_dims(math.prod(side.weight for side in corner), -1),
            )


def sample(images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, size: Sequence[Dim], options: Sampling) -> tf.Tensor:
    dtype = images.dtype
    images = to_channels_last(images, options.data_format)
    batch, *image_size, channels = dims(images)
    taps = _Footprints(coords, batch, image_size, size, options)
    flat = reshape(images, [taps.pixels, channels])
    if 0 in images.shape.as_list()[1:-1]:
        flat = tf.concat([flat, tf.zeros([1, channels], dtype)], 0)  # For the taps outside to read.
    if not dtype.is_floating:
        (tap,) = taps
        return from_channels_last(tf.where(tap.inside, tf.gather(flat, tap.pixel), fill), options.data_format)

    flat, fill, zero = cast(flat, coords.dtype), cast(fill, coords.dtype), tf.zeros((), coords.dtype)
    finite = tf.abs(fill) <= coords.dtype.max
    total, padding = zero, zero
    for tap in taps:
        total += tap.weight * tf.where(tap.inside, tf.gather(flat, tap.pixel), tf.where(finite, fill, zero))
        padding += tf.where(tap.inside, zero, tap.weight)
    # A non-finite constant counts only where it has weight, and has no coordinate gradient.
    total += tf.stop_gradient(tf.where(finite | tf.equal(padding, 0), zero, padding * fill))
    total = tf.where(taps.found[..., tf.newaxis], total, fill if options.boundary == "constant" else zero + math.nan)
    return from_channels_last(cast(total, dtype), options.data_format)


def splat(values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], options: Sampling) -> tf.Tensor:
    dtype = values.dtype
    values = cast(to_channels_last(values, options.data_format), coords.dtype)
    batch, *points, channels = dims(values)
    taps = _Footprints(coords, batch, size, points, options)
    zero = tf.zeros((), values.dtype)
    # The spare segment gives the taps outside an empty image somewhere to add their zeros.
    sums = [
        tf.math.unsorted_segment_sum(tap.weight * tf.where(tap.inside, values, zero), tap.pixel, taps.pixels + 1)
        for tap in taps
    ]
    return from_channels_last(cast(reshape(tf.add_n(sums)[:-1], [batch, *size, channels]), dtype), options.data_format)
