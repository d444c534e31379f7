"""Inverting a flow: for each pixel p, Newton's method finds the x with `x + flow(x) = p`.

The usual iteration, `v = -warp(flow, v)`, converges only where the flow's slope is under 1, so it fails on a strong
zoom or turn. Newton's method has no such limit, but needs a start near the answer. That comes from splatting each
pixel's position to where it lands. A step that does not lower the residual is taken back, and tried again shorter.
Under a very strong zoom nothing lands nearby, so a pixel that is far off moves to where a better neighbour has got.

Beyond the image, the flow continues with its mean slope. Held at its edge, that of a turn would fold there.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.batch_axis import batched, flow_axes
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import (
    Dim,
    dims,
    from_channels_last,
    known,
    product,
    reshape,
    to_channels_last,
    with_batch_of,
)
from tf_warp_ops._core.stock import filled, is_finite, opaque_zero, select, summable
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, Indexing, TensorLike
from tf_warp_ops._core.unquantised import unquantised
from tf_warp_ops._ops.flows.algebra import determinant
from tf_warp_ops._ops.sampling.calls import add
from tf_warp_ops._ops.sampling.coordinates import flow_to_coords
from tf_warp_ops._ops.sampling.options import Sampling
from tf_warp_ops._ops.sampling.primitives import SAMPLE
from tf_warp_ops._ops.similarity.functions import blur

MAX_ITERATIONS = 10_000
# The weight of the fallback where nothing lands, beside that of one pixel that lands.
_FAINT = 1e-4
# A zoom leaves holes between the pixels that land, and a box of this side fills them.
_HOLE = 9
# The distances of the neighbours that a pixel consults in turn, one in each direction.
_REACHES = (8, 2, 1)
# Where the Jacobian's determinant is less than this, the flow folds, and a step goes down the residual instead.
_LEAST_DETERMINANT = 1e-6
# A residual of more pixels than this is no rounding error.
_TOLERANCE = 0.005
# Each step of Newton's method doubles the number of derivatives that are right, counting the value as one.
_DIFFERENTIATED_STEPS = 2


def _or_zero(x: tf.Tensor) -> tf.Tensor:
    return select(is_finite(x), x, tf.constant(0, x.dtype))


class _Equation(NamedTuple):
    """Points are `[N, pixels, R]`, with components in array order."""

    flow: tf.Tensor
    pixels: tf.Tensor
    last: tf.Tensor  # The last pixel's position.
    slopes: list[tf.Tensor]  # The flow's mean slope along each axis.

    @classmethod
    def of(cls, flow: tf.Tensor) -> _Equation:
        batch, *size, rank = dims(flow)
        slopes = []
        for axis, length in enumerate(size):
            lines = reshape(flow, [batch * product(size[:axis]), length, product(size[axis + 1 :]) * rank])
            rises = reshape(
                _or_zero(lines[:, -1:] - lines[:, :1]), [batch, product(size[:axis] + size[axis + 1 :]), rank]
            )
            slopes.append(tf.reduce_mean(rises, 1, keepdims=True) / tf.cast(tf.maximum(length - 1, 1), flow.dtype))
        pixels = flow_to_coords(filled([1, *size, rank], 0, flow.dtype, opaque_zero(flow)), indexing="ij")
        return cls(flow, reshape(pixels, [1, product(size), rank]), tf.cast(tf.stack(size) - 1, flow.dtype), slopes)

    def _read(self, x: tf.Tensor, derivative: int | None = None) -> tf.Tensor:
        order = [int(axis == derivative) for axis in range(len(self.slopes))]
        options = Sampling(boundary="edge", indexing="ij", order=order)
        return SAMPLE(self.flow, x, tf.zeros((), x.dtype), [], truncate=False, **options._asdict())

    def newton(self, v: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The residual of `v`, and the step that Newton's method would add to it."""
        x = self.pixels + v
        beyond = x - tf.minimum(tf.maximum(x, 0), self.last)
        outside = tf.cast((x < 0) | (x >= self.last), x.dtype)
        residual, columns = v + self._read(x), []
        for axis, slope in enumerate(self.slopes):
            residual += beyond[..., axis : axis + 1] * slope
            column = tf.unstack(self._read(x, axis) + outside[..., axis : axis + 1] * slope, axis=-1)
            column[axis] += 1
            columns.append(column)
        # This is Cramer's rule.
        whole, wanted = tf.expand_dims(determinant(columns), -1), tf.unstack(residual, axis=-1)
        parts = tf.stack([determinant([*columns[:i], wanted, *columns[i + 1 :]]) for i in range(len(columns))], -1)
        regular = tf.abs(whole) > _LEAST_DETERMINANT
        return residual, -select(regular, parts, residual) / select(regular, whole, tf.constant(1, x.dtype))

    def borrow(self, v: tf.Tensor, error: tf.Tensor, offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """What leads to the same point as the `v` of the pixel `offset` away, and a bound on its squared residual."""
        batch, *size, rank = dims(self.flow)
        both = reshape(tf.concat([self.pixels + v, tf.sqrt(error)], -1), [batch, *size, rank + 1])
        options = Sampling(interpolation="nearest", boundary="edge", indexing="ij")
        there = with_batch_of(self.pixels + offset, both)
        found = SAMPLE(both, there, tf.zeros((), v.dtype), [], truncate=False, **options._asdict())
        x, distance = tf.split(found, [rank, 1], -1)
        return x - self.pixels, tf.square(distance + tf.reduce_sum(tf.abs(offset)))

    def start(self, size: list[Dim]) -> tf.Tensor:
        """The mean of `-flow` over the pixels that land on each pixel or near it, and otherwise its own."""
        batch, rank = dims(self.flow)[0], len(size)
        flow = reshape(self.flow, [batch, product(size), rank])
        values = tf.concat([-_or_zero(flow), filled([batch, product(size), 1], 1, flow.dtype, opaque_zero(flow))], -1)
        landed = add(values, self.pixels + flow, size, Sampling(indexing="ij"))
        near = reshape(landed + _FAINT**0.5 * blur(landed, size=[_HOLE] * rank, boundary="constant"), dims(values))
        sums, weights = tf.split(near + _FAINT**2 * values, [rank, 1], -1)
        return sums / weights


def _squared(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(x * x, -1, keepdims=True)


def _search(equation: _Equation, v: tf.Tensor, iterations: int) -> tf.Tensor:
    offsets = np.concatenate([sign * reach * np.eye(len(equation.slopes)) for reach in _REACHES for sign in (1, -1)])

    def try_step(i: tf.Tensor, best: tf.Tensor, error: tf.Tensor, step: tf.Tensor) -> Any:
        offset = tf.gather(tf.constant(offsets, v.dtype), tf.math.floormod(i, len(offsets)))
        borrowed, bound = equation.borrow(best, error, offset)
        step = select(bound < error, borrowed - best, step)
        residual, following = equation.newton(best + step)
        new_error, following = _squared(residual), _or_zero(following)
        better = (new_error < error) | tf.equal(i, 0)
        # In a curved valley a good step raises the residual. The step that would follow it is then short, and mends it.
        again = select(4 * _squared(following) < _squared(step), step + following, step / 3)
        state = select(better, best + step, best), select(better, new_error, error), select(better, following, again)
        return i + 1, *(unquantised(reshape(x, dims(like))) for x, like in zip(state, (best, error, step), strict=True))

    # The first turn only measures the start.
    zeros = filled(dims(v), 0, v.dtype, opaque_zero(v))
    state = (tf.constant(0), *map(unquantised, [v, zeros[..., :1], zeros]))
    _, v, error, _ = tf.while_loop(lambda i, *_: i <= iterations, try_step, state, parallel_iterations=1)
    # Where nothing lands on a pixel, the search may end at the border of the image. The answer lies beyond it.
    x, stuck = equation.pixels + v, tf.cast(error > _TOLERANCE**2, v.dtype)
    return v + 2 * stuck * (tf.cast(x > equation.last - 1, v.dtype) - tf.cast(x < 1, v.dtype))


@public
def invert_flow(
    flow: TensorLike,
    *,
    iterations: int = 20,
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The flow that leads back: the `v` with `compose_flows(v, flow) = 0`.

    `flow` is `[N, *spatial, R]`, or one flow. If it is smooth and does not fold, the residual is under 0.01 pixels
    wherever `p + v` is inside the image, however long the flow is. Elsewhere the result is finite. `iterations` is the
    number of steps of Newton's method. Gradients are those of the exact inverse, to the third order, so their cost
    does not grow with it.

    >>> tf_warp_ops.invert_flow([[[0.0], [2.0], [4.0], [6.0]]]).numpy().ravel()[1:].astype(float).round(3).tolist()
    [-0.667, -1.333, -2.0]
    """
    indexing = args.choice("indexing", indexing, args.INDEXINGS)
    data_format = args.choice("data_format", data_format, args.DATA_FORMATS)
    iterations = args.integer("iterations", iterations, 0, MAX_ITERATIONS)
    given = args.floats("flow", flow)
    flow, single = batched("flow", given, data_format, flow_axes("flow", given, data_format), optional=True)
    flow = to_channels_last(summable(args.check_components(flow, data_format)), data_format)
    if 0 in known(dims(flow)):
        return -given
    flow = tf.reverse(flow, [-1]) if indexing == "xy" else flow

    fixed = _Equation.of(tf.stop_gradient(flow))
    v = tf.stop_gradient(_search(fixed, fixed.start(dims(flow)[1:-1]), iterations))
    equation = _Equation.of(flow)
    for _ in range(_DIFFERENTIATED_STEPS):  # These leave the value as it is, unless the flow there is NaN.
        step = equation.newton(v)[1]
        v += step - tf.stop_gradient(step)

    v = reshape(tf.reverse(v, [-1]) if indexing == "xy" else v, dims(flow))
    v = cast(from_channels_last(v, data_format), given.dtype)
    return unquantised(tf.squeeze(v, 0) if single else v)
