"""The portable path: sampling as gathers, and splatting as segment sums, blended along one axis at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.arguments import MAX_AXIS
from tf_warp_ops._core.dtypes import cast, to_integers
from tf_warp_ops._core.gradients import differentiated
from tf_warp_ops._core.matrices import apply_rows, with_denominator
from tf_warp_ops._core.shapes import (
    Dim,
    channel_axis,
    dims,
    from_channels_last,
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
    fold,
    gather,
    index_type,
    is_finite,
    linear_weights,
    modulo,
    order_of,
    period,
    scatter_add,
    select,
    with_spare_row,
)
from tf_warp_ops._ops.sampling.options import Sampling


class Taps(NamedTuple):
    """The K pixels that each of P points reads along one axis. Each field is `[K, N, P]`, where N may be 1."""

    pixel: tf.Tensor
    inside: tf.Tensor
    weight: tf.Tensor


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


def _far_remainder(whole: tf.Tensor, length: Dim) -> tf.Tensor:
    """`whole % length` for whole floats of any size, as int32."""
    if whole.dtype == tf.float64:
        return tf.cast(tf.math.floormod(whole, tf.cast(length, tf.float64)), tf.int32)
    # ONNX's remainder of floats is inexact, so the float is split into an integer and two powers of two.
    exponent = tf.cast(tf.math.log(tf.maximum(tf.abs(whole), 2.0**27)) / math.log(2), tf.int32) - 26
    remainder = tf.cast(whole * tf.gather(np.float32(0.5 ** np.arange(104)), exponent), tf.int64)
    length = tf.cast(length, tf.int64)
    powers = tf.math.floormod(tf.constant(2 ** np.arange(53), tf.int64), length)
    for part in (exponent // 2, exponent - exponent // 2):
        remainder = tf.math.floormod(remainder * tf.gather(powers, part), length)
    return tf.cast(remainder, tf.int32)


def _locate(x: tf.Tensor, base: tf.Tensor | None, size: Dim, options: Sampling, order: int) -> tuple[tf.Tensor, Taps]:
    """Whether each point names a pixel, as `[N, P]`, and its taps.

    `x` is `[N, P]`, or else a flow's component `[N, *spatial]`, which is added to `base` as an integer.
    """
    magnitude, periodic = tf.abs(x), options.boundary not in ("constant", "edge")
    found = tf.equal(x, x) if options.boundary == "edge" else magnitude <= (x.dtype.max if periodic else MAX_AXIS)
    x = select(found, x, tf.constant(0, x.dtype))
    if options.boundary == "edge":
        x = tf.maximum(tf.minimum(x, MAX_AXIS + 64), -MAX_AXIS - 64)
    whole = tf.stop_gradient(tf.round(x) if options.nearest else tf.floor(x))
    cell, t = tf.cast(whole, tf.int32), x - whole
    if periodic:
        cell = tf.where(magnitude <= MAX_AXIS, cell, _far_remainder(whole, period(size, options.boundary)))
    if base is not None:
        batch, *points = dims(x)
        found, cell, t = (reshape(each, [batch, product(points)]) for each in (found, cell + base, t))
    if options.nearest:
        below = cell - tf.cast(t < 0, tf.int32)
        up = tf.cast(below >= 0, tf.int32) if options.interpolation == "nearest_away" else modulo(below, 2)
        cell = tf.where(tf.equal(tf.abs(t), 0.5), below + up, cell)
    weights = _weights(t, options.interpolation, order)
    if order:
        n = tf.cast(size, t.dtype)
        unit: Any = {"pixels": 1.0, "negated": -1.0, "edges": n / 2, "corners": (n - 1) / 2}[options.units]
        weights = [weight * unit**order for weight in weights]
    first, reach = cell - int(len(weights) == 4), len(weights) // 2
    pixel = first + np.arange(len(weights), dtype=np.int32).reshape(-1, 1, 1)
    shown = fold(pixel, size, options.boundary)
    if options.boundary != "constant":
        return found, Taps(shown, tf.stack([found] * len(weights)), tf.stack(weights))
    found &= (first < size) & (cell >= -reach)
    if reach:
        found &= (cell > -reach) | (t > 0)
    return found, Taps(shown, found & (pixel >= 0) & (pixel < size), tf.stack(weights))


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
            coords = select(
                flat, tf.stop_gradient(top / bottom), top / tf.where(flat, tf.constant(1, top.dtype), bottom)
            )
    axes = reorder(tf.unstack(coords, rank, axis=-1), options.indexing)
    if options.units in ("pixels", "negated"):
        return axes if options.units == "pixels" else [-x for x in axes]
    return [_from_normalized(x, n, options.units == "corners") for x, n in zip(axes, size, strict=True)]


def _from_normalized(x: tf.Tensor, size: Dim, corners: bool) -> tf.Tensor:
    if corners and known([size]) == [1]:
        return x - x  # Not a product with zero, which TFLite gets wrong.
    n = tf.cast(size, x.dtype)
    return x * ((n - 1 if corners else n) / 2) + (n - 1) / 2


class Footprints:
    """The taps of every point, as indices into a batch of images flattened to `[pixels, C]`.

    `points` is the size of the result when `coords` is a matrix.
    """

    def __init__(
        self, coords: tf.Tensor, batch: Dim, size: Sequence[Dim], points: Sequence[Dim], options: Sampling
    ) -> None:
        if coords.shape.rank is None:
            raise ValueError("The portable path needs the rank of coords; set it with tf.ensure_shape.")
        if options.boundary != "constant" and 0 in known(size):
            options = options._replace(boundary="constant")  # There are no points either.
        axes = _pixel_coordinates(coords, size, points, options)
        own_batch, *self.points = dims(axes[0])
        bases: Sequence[tf.Tensor | None] = [None] * len(size)
        if options.source == "flow":
            bases = positions(size, tf.int32)
        elif len(self.points) != 1:
            axes = [reshape(x, [own_batch, product(self.points)]) for x in axes]
        orders = reorder([order_of(options.order, k) for k in range(len(size))], options.indexing)
        located = [_locate(x, base, n, options, k) for x, base, n, k in zip(axes, bases, size, orders, strict=True)]
        self.found = functools.reduce(tf.logical_and, [found for found, _ in located])
        self.axes = [taps for _, taps in located]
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
                [self.read(table, axis + 1, *tap) for tap in zip(tf.unstack(index), tf.unstack(inside), strict=True)]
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
        taps = zip(tf.unstack(shares), tf.unstack(index), tf.unstack(inside), strict=True)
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
        return Taps(index, inside, weight)

    def weight_outside(self) -> tf.Tensor:
        """`[N, P]`: the weight of the taps on the padding."""
        zero = outside = tf.constant(0, self.axes[0].weight.dtype)
        for taps in self.axes:
            outside = blend(tf.where(taps.inside, outside, zero + 1), taps.weight)
        return outside


def sample(
    images: tf.Tensor,
    coords: tf.Tensor,
    fill: tf.Tensor,
    size: Sequence[Dim],
    mark_missing: bool = True,
    truncate: bool = False,
    **attributes: Any,
) -> tf.Tensor:
    """Reads `images`. `size` is that of the result when `coords` is a matrix.

    `fill` is a scalar or has a value for each channel. Its type is that of the result: the images', or float32 for
    integers that are interpolated. Integer results are rounded to nearest, or toward zero with `truncate`. A point
    that names no pixel gives NaN with `mark_missing`, and otherwise 0.
    """
    options, dtype = Sampling(**attributes), fill.dtype
    images = to_channels_last(images, options.data_format)
    batch, *image_size, channels = dims(images)
    taps = Footprints(coords, batch, image_size, size, options)
    rows = reshape(images, [taps.pixels, channels])
    if options.nearest and not dtype.is_floating:
        result = taps.read(with_spare_row(rows, fill))
    else:
        fill, zero = cast(fill, coords.dtype), tf.constant(0, coords.dtype)
        finite = is_finite(fill)
        result = taps.read(with_spare_row(cast(rows, coords.dtype), select(finite, fill, zero)))
        static = tf.get_static_value(fill)
        if not any(options.order) and (static is None or not np.isfinite(static).all()):
            # A non-finite constant counts only where it has weight, and has no coordinate gradient.
            weight = tf.expand_dims(taps.weight_outside(), -1)
            result += tf.stop_gradient(select(finite | tf.equal(weight, 0), zero, weight * fill))
        missing = zero + (math.nan if mark_missing else 0)
        if options.boundary == "constant":
            missing = zero if any(options.order) else fill
        result = select(tf.expand_dims(taps.found, -1), result, missing)
        result = cast(result, dtype) if dtype.is_floating else to_integers(result, dtype, truncate)
    return from_channels_last(reshape(result, [batch, *taps.points, channels]), options.data_format)


def splat(values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], **attributes: Any) -> tf.Tensor:
    options, dtype = Sampling(**attributes), values.dtype
    values = cast(to_channels_last(values, options.data_format), coords.dtype)
    batch, *points, channels = dims(values)
    sums = Footprints(coords, batch, size, points, options).add(reshape(values, [batch, product(points), channels]))
    return from_channels_last(cast(reshape(sums, [batch, *size, channels]), dtype), options.data_format)


def coord_grad(
    images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, **attributes: Any
) -> tf.Tensor:
    """The slope of `sum(values * sample)` at each point, along each component."""
    options = Sampling(**attributes)
    images, fill, values = (cast(x, coords.dtype) for x in (images, fill, values))
    size, axis = spatial(dims(values), options.data_format), channel_axis(options.data_format)
    slopes = []
    for k in range(images.shape.rank - 2):
        slope = 0.0 if options.nearest else sample(images, coords, fill, size, False, **differentiated(attributes, k))
        slopes.append(tf.reduce_sum(values * slope, axis))
    return tf.stack(slopes, axis if options.source == "flow" else -1)


def sample_grad(
    images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, **attributes: Any
) -> list[tf.Tensor]:
    size = spatial(dims(images), attributes["data_format"])
    return [splat(values, coords, size, **attributes), coord_grad(images, coords, fill, values, **attributes)]
