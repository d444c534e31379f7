"""Which pixels each point reads, and with what weights, in stock ops."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.exact import FAR, MISSING, Split, Tracked, split
from tf_warp_ops._core.matrices import place
from tf_warp_ops._core.shapes import (
    Dim,
    dims,
    image_shape,
    known,
    positions,
    product,
    reorder,
    reshape,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.stock import (
    blend,
    equal,
    fold,
    gather,
    index_type,
    is_finite,
    linear_weights,
    modulo,
    opaque_zero,
    order_of,
    period,
    scatter_add,
    select,
    unstack,
)
from tf_warp_ops._core.types import Indexing
from tf_warp_ops._ops.sampling.options import Sampling


class Taps(NamedTuple):
    """The K pixels that each of P points reads along one axis. The fields are `[K, N, P]`, where N may be 1."""

    pixel: tf.Tensor
    inside: tf.Tensor
    weight: tf.Tensor
    found: tf.Tensor  # `[N, P]`: whether the point reads any.


# The weight of each tap as a polynomial in the point's fraction, from the constant term up.
_CUBICS = {
    "cubic": np.array([[0, -3, 6, -3], [4, 0, -9, 5], [0, 3, 6, -5], [0, 0, -3, 3]]) / 4,
    "bspline": np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6,
}


def _weights(t: tf.Tensor, interpolation: str, order: int) -> list[tf.Tensor]:
    if interpolation == "linear":
        return linear_weights(t, order)
    if interpolation not in _CUBICS:
        return [tf.maximum(t, 1)]  # One, with a zero gradient rather than None.
    polynomials = np.polynomial.polynomial.polyder(_CUBICS[interpolation], order, axis=1)
    return [functools.reduce(lambda total, c: total * t + c, row[::-1].tolist(), t - t) for row in polynomials]


def _far_remainder(x: tf.Tensor, length: Dim, zero: Dim) -> tf.Tensor:
    """`x % length` for whole floats of any size, as int32."""
    if x.dtype == tf.float64:
        return tf.cast(tf.math.floormod(x, tf.cast(length, tf.float64)), tf.int32)
    # ONNX's remainder of floats is exact only for a power of two, so the float is taken apart into digits.
    base, length = tf.cast(zero + 2**24, x.dtype), tf.cast(length, tf.int64)
    total, power = tf.constant(0, tf.int64), tf.constant(1, tf.int64)
    for _ in range(5):
        total += tf.cast(tf.math.floormod(x, base), tf.int64) * power
        x, power = x // base, tf.math.floormod(power * 2**24, length)
    return tf.cast(modulo(total + tf.cast(x, tf.int64) * power, length), tf.int32)


def _cells(x: Split, size: Dim, options: Sampling, zero: Dim) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether each position along an axis names a pixel, and a cell that shows the same pixels as its own."""
    found = tf.not_equal(x.cell, MISSING)
    if options.boundary in ("constant", "edge"):
        return found, x.cell
    value = tf.stop_gradient(x.value)
    remainder = _far_remainder(value, period(size, options.boundary), zero)
    return found & is_finite(value), tf.where(tf.abs(x.cell) < FAR, x.cell, remainder)


def _taps(found: tf.Tensor, cell: tf.Tensor, t: tf.Tensor, size: Dim, options: Sampling, order: int) -> Taps:
    """The taps along one axis of the points at `cell + t`, which are `[N, P]`."""
    if options.nearest:
        below = cell - tf.cast(t < 0, tf.int32)
        up = tf.cast(below >= 0, tf.int32) if options.interpolation == "nearest_away" else modulo(below, 2)
        cell = tf.where(tf.not_equal(tf.abs(t), 0.5), cell, below + up)
    weights = _weights(t, options.interpolation, order)
    if order:
        n = tf.cast(size, t.dtype)
        unit: Any = {"pixels": 1.0, "negated": -1.0, "edges": n / 2, "corners": (n - 1) / 2}[options.units]
        weights = [weight * unit**order for weight in weights]
    first, reach = cell - int(len(weights) == 4), len(weights) // 2
    pixel = first + np.arange(len(weights), dtype=np.int32).reshape(-1, 1, 1)
    if options.boundary == "constant":
        found &= (first < size) & (cell >= -reach)
        if reach:
            found &= (cell > -reach) | tf.not_equal(t, 0)
        inside = found & (pixel >= 0) & (pixel < size)
    else:
        inside = tf.stack([found] * len(weights))
    return Taps(fold(pixel, size, options.boundary), inside, tf.stack(weights), found)


def _transformed(matrix: tf.Tensor, size: Sequence[Dim], indexing: Indexing, zero: Dim) -> Tracked:
    rank, shape = len(size), [dims(matrix)[0], product(size), dims(matrix)[1]]
    placed = place(Tracked.of(matrix), reorder(positions(size, tf.int32, zero), indexing))
    placed = placed.moved(lambda x: reshape(x, shape))
    if matrix.shape[1] == rank:
        return placed
    top, bottom = placed.moved(lambda x: x[:, :, :rank]), placed.moved(lambda x: x[:, :, rank:])
    if matrix.shape[1] is None:  # If it turns out to be affine, this is a denominator of one.
        bottom = bottom.moved(lambda x: tf.reduce_sum(x, 2, keepdims=True)) + (rank + 1 - shape[2])
    has_horizon = equal(bottom.value, 0)
    quotient = top / bottom.with_value(bottom.value + tf.cast(has_horizon, matrix.dtype))
    # On the horizon, a point is infinitely far or NaN, and has no gradient.
    beyond = tf.stop_gradient(top.value * tf.pow(tf.cast(tf.logical_not(has_horizon), matrix.dtype), -1))
    return quotient.with_value(select(has_horizon, beyond, quotient.value))


def in_pixels(coords: tf.Tensor, size: Sequence[Dim], points: Sequence[Dim], options: Sampling, zero: Dim) -> Tracked:
    """The points of a matrix, or normalised ones, as `[N, P, R]`."""
    if options.source == "matrix":
        return _transformed(coords, points, options.indexing, zero)
    lengths = tf.stack(reorder(size, options.indexing)) + zero
    grid = Tracked.of(coords).moved(lambda x: reshape(x, [dims(coords)[0], product(points), len(size)]))
    return (grid * (lengths - int(options.units == "corners")) + (lengths - 1)) / 2


def pixel_indices(size: Sequence[Dim], indexing: Indexing, zero: Dim) -> list[tf.Tensor]:
    """Integers whose sum is each pixel's own position, `[1, *size, R]`."""
    indices, units = reorder(positions(size, tf.int32, zero), indexing), np.eye(len(size), dtype=np.int32)
    return [tf.expand_dims(index, -1) * unit for index, unit in zip(indices, units, strict=True)]


def points_of(coords: tf.Tensor, size: Sequence[Dim], options: Sampling) -> list[Dim]:
    """The shape of the points, without the batch. `size` is that of the result of a matrix."""
    if coords.shape.rank is None:
        raise ValueError("The portable path needs the rank of coords; set it with tf.ensure_shape.")
    if options.source == "matrix":
        return list(size)
    return spatial(dims(coords), options.data_format if options.source == "flow" else "channels_last")


def _located(coords: tf.Tensor, size: Sequence[Dim], points: Sequence[Dim], options: Sampling, zero: Dim) -> Split:
    """The points, or for a flow their offsets, as `[N, P, R]`."""
    if options.source == "matrix" or options.units in ("edges", "corners"):
        return in_pixels(coords, size, points, options, zero).split(zero, options.nearest)
    layout = options.data_format if options.source == "flow" else "channels_last"
    shape = image_shape(dims(coords)[0], [product(points)], len(size), layout)
    signed = -coords if options.units == "negated" else coords
    return split(signed, lambda x: to_channels_last(reshape(x, shape), layout), options.nearest)


class Footprints:
    """The taps of every point, as indices into a batch of images flattened to `[pixels, C]`.

    `coords` are as a raw op takes them, or are points `[N, P, R]` that have been split. `points` is the size of the
    result when they are a matrix. `anchor` is any tensor of the call that is not likely to be a constant.
    """

    def __init__(
        self,
        coords: tf.Tensor | Split,
        batch: Dim,
        size: Sequence[Dim],
        points: Sequence[Dim],
        options: Sampling,
        anchor: tf.Tensor,
    ) -> None:
        if 0 in known(size):  # There are no points either, unless the boundary is constant.
            options = options._replace(boundary="constant")
        zero = opaque_zero(anchor)
        if isinstance(coords, Split):
            self.points, located = dims(coords.cell)[1:2], coords
        else:
            self.points = points_of(coords, points, options)
            located = _located(coords, size, self.points, options, zero)
        self.axes = []
        for axis, component in enumerate(reorder(range(len(size)), options.indexing)):
            x = located.component(component)
            found, cell = _cells(x, size[axis], options, zero)
            if options.source == "flow":  # The offset is added as an integer, so that its fraction is kept whole.
                shape = dims(cell)
                cell = reshape(reshape(cell, [shape[0], *size]) + positions(size, tf.int32)[axis], shape)
            self.axes.append(_taps(found, cell, x.fraction, size[axis], options, order_of(options.order, component)))
        self.found = functools.reduce(tf.logical_and, [taps.found for taps in self.axes])
        self.pixels = product([batch, *size])
        self._size = size
        self._elements = tf.expand_dims(tf.range(batch, dtype=index_type(self.pixels)), 1)

    def _step(self, axis: int, index: tf.Tensor | None, inside: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """From one tap of the earlier axes, or None, to the K taps of this axis under it."""
        if index is None or inside is None:
            index, inside = self._elements, self._elements >= 0
        taps, length = self.axes[axis], tf.cast(self._size[axis], index.dtype)
        return index * length + cast(taps.pixel, index.dtype), inside & taps.inside

    def read(
        self, table: tf.Tensor, axis: int = 0, index: tf.Tensor | None = None, inside: tf.Tensor | None = None
    ) -> tf.Tensor:
        """`[N, P, C]`, from `table` `[pixels + 1, C]`, whose last row is what lies outside."""
        index, inside = self._step(axis, index, inside)
        if axis + 1 < len(self.axes):
            values = tf.stack(
                [self.read(table, axis + 1, *tap) for tap in zip(unstack(index), unstack(inside), strict=True)]
            )
        else:
            values = gather(table, tf.where(inside, index, tf.cast(self.pixels, index.dtype)))
        return blend(values, tf.expand_dims(self.axes[axis].weight, -1)) if table.dtype.is_floating else values[0]

    def add(
        self, values: tf.Tensor, axis: int = 0, index: tf.Tensor | None = None, inside: tf.Tensor | None = None
    ) -> tf.Tensor:
        """`[pixels, C]`, from `values` `[N, P, C]`: the adjoint of `read`."""
        index, inside = self._step(axis, index, inside)
        shares = select(tf.expand_dims(inside, -1), values, tf.constant(0, values.dtype))
        shares *= tf.expand_dims(self.axes[axis].weight, -1)
        if axis + 1 == len(self.axes):
            return scatter_add(shares, index, inside, self.pixels)
        taps = zip(unstack(shares), unstack(index), unstack(inside), strict=True)
        return tf.add_n([self.add(share, axis + 1, *tap) for share, *tap in taps])

    def corners(self) -> Taps:
        """Every combination of the axes' taps, with indices into the flattened images."""
        index = tf.expand_dims(self._elements, 0)
        inside, weight = index >= 0, None
        for taps, length in zip(self.axes, self._size, strict=True):
            index = tf.expand_dims(index, 1) * tf.cast(length, index.dtype) + cast(taps.pixel, index.dtype)
            inside = tf.expand_dims(inside, 1) & taps.inside
            weight = tf.expand_dims(taps.weight, 0) if weight is None else tf.expand_dims(weight, 1) * taps.weight
            index, inside, weight = (reshape(x, [product(dims(x)[:2]), *dims(x)[2:]]) for x in (index, inside, weight))
        assert weight is not None
        return Taps(index, inside, weight, self.found)

    def weight_outside(self) -> tf.Tensor:
        """`[N, P]`: the weight of the taps on the padding."""
        zero = outside = tf.constant(0, self.axes[0].weight.dtype)
        for taps in self.axes:
            outside = blend(tf.where(taps.inside, outside, zero + 1), taps.weight)
        return outside
