"""The filters of resizing, in stock ops. They follow cc/ops/resize/filters.h, down to how positions are rounded."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from tf_warp_ops._core.exact import Split, Tracked
from tf_warp_ops._core.shapes import Dim, minimum
from tf_warp_ops._ops.resize.options import Resizing


class Filter(NamedTuple):
    radius: float
    at: Callable[[tf.Tensor], tf.Tensor]  # The weight at a distance within the radius, up to a constant factor.
    interpolates: bool  # Whether it returns a pixel's own value at its centre.
    clamps: bool = False  # Whether taps outside the image read its edge. Otherwise they are dropped.


def _cubic(b: float, c: float, x: tf.Tensor) -> tf.Tensor:
    """Mitchell and Netravali's family. Keys' cubics have b = 0 and c = -a."""
    near = ((12 - 9 * b - 6 * c) * x + (12 * b + 6 * c - 18)) * x * x + (6 - 2 * b)
    return tf.where(x < 1, near, (2 - x) * (2 - x) * ((2 * b + 6 * c) - (b + 6 * c) * x))


def _lanczos(radius: int, x: tf.Tensor) -> tf.Tensor:
    angle = tf.maximum(x, 1e-9) * math.pi
    return tf.sin(angle) * tf.sin(angle / radius) / (angle * angle)


_FILTERS = {
    "linear": Filter(1, lambda x: 1 - x, True),
    "cubic": Filter(2, partial(_cubic, 0, 0.75), True, clamps=True),
    "catmull_rom": Filter(2, partial(_cubic, 0, 0.5), True),
    "lanczos3": Filter(3, partial(_lanczos, 3), True),
    "lanczos5": Filter(5, partial(_lanczos, 5), True),
    "gaussian": Filter(1.5, lambda x: tf.exp(-2 * x * x), False),
    "mitchell": Filter(2, partial(_cubic, 1 / 3, 1 / 3), False),
    "bspline": Filter(2, partial(_cubic, 1, 0), False, clamps=True),
}


def _scaled(old: Dim, new: Dim, options: Resizing, dtype: tf.DType) -> tuple[Tracked, tf.Tensor]:
    """Each output's position before its half-pixel shift, and the step."""
    longest = max((n for n in (old, new) if isinstance(n, int)), default=0)
    single = longest <= 2**23 if options.interpolation == "nearest" else longest <= 2**14 and dtype != tf.float64
    real = tf.float32 if single else tf.float64
    inset = minimum(new - 1, 1) if options.align == "corners" else 0
    inputs, outputs = tf.cast(old - inset, real), tf.cast(new - inset, real)
    wide = options.align == "half_pixel" and options.interpolation in ("lanczos3", "lanczos5", "gaussian", "mitchell")
    step = 1 / (outputs / inputs) if options.antialias or wide else inputs / outputs
    own = Tracked.of(tf.cast(tf.range(new), real)) + (0.5 if options.align == "half_pixel" else 0.0)
    return (own * (old - inset) / (new - inset)).with_value(own.value * step), step


def nearest_pixels(old: Dim, new: Dim, options: Resizing, zero: Dim) -> tf.Tensor:
    cell, fraction, _ = _scaled(old, new, options, tf.float32)[0].split(zero)
    return cell + tf.cast(fraction >= 0.5, tf.int32) if options.align == "corners" else cell


def _area_taps(old: Dim, new: Dim, middle: Split, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Overlaps are whole numbers of `1 / new` pixels. A spare tap at each end allows for rounding in `middle`."""
    index = middle.cell + tf.cast(tf.floor(middle.fraction - step / 2), tf.int32) - 1 + tf.range(old // new + 4)
    inputs, outputs = tf.cast(old, tf.int64), tf.cast(new, tf.int64)
    start = tf.cast(index, tf.int64) * outputs - tf.expand_dims(tf.cast(tf.range(new), tf.int64), 1) * inputs
    return index, tf.cast(tf.maximum(tf.minimum(start + outputs, inputs) - tf.maximum(start, 0), 0), step.dtype)


def taps(old: Dim, new: Dim, options: Resizing, dtype: tf.DType, zero: Dim) -> tuple[tf.Tensor, tf.Tensor]:
    """The pixels `[new, taps]` that each output reads, not yet clamped, and their weights, not yet normalised."""
    position, step = _scaled(old, new, options, dtype)
    position = position.moved(lambda x: tf.expand_dims(x, 1))
    if options.interpolation == "area":
        return _area_taps(old, new, position.split(zero), step)
    sharpened = options.antialias and options.interpolation == "cubic"
    kernel = _FILTERS["catmull_rom" if sharpened else options.interpolation]
    cell, fraction, _ = (position - (0.5 if options.align == "half_pixel" else 0.0)).split(zero)
    scale = tf.maximum(step, 1) if options.antialias else tf.constant(1, step.dtype)
    width = int(2 * kernel.radius)
    # Rounding may bring a Gaussian's last pixel in, so it has one to spare at each end.
    spare = int(options.interpolation == "gaussian")
    count: Dim = width
    if options.antialias:
        widened = width * old // new + 2
        count = max(widened, width) if isinstance(widened, int) else tf.maximum(widened, width)
    steps = tf.cast(tf.floor(fraction - kernel.radius * scale), tf.int32) + (1 - spare) + tf.range(count + 2 * spare)
    index, distance = cell + steps, tf.abs(tf.cast(steps, fraction.dtype) - fraction) * (1 / scale)
    counts = distance < kernel.radius - 1e-9 * spare
    if not kernel.clamps:
        counts &= (index >= 0) & (index < old)
    if kernel.interpolates:  # An axis that keeps its size is copied, though a sine is not exactly zero.
        counts &= (distance < 0.5) | tf.not_equal(old, new)
    return index, tf.where(counts, kernel.at(distance), tf.constant(0, distance.dtype))
