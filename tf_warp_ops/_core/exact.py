"""Arithmetic on positions that stays accurate when TFLite's converter quantises the graph.

For int8, the converter rounds nearly every float tensor to 256 levels, even one that is only reshaped, which would
move a position in an image of 512 pixels by one of them. It leaves integers alone, and a few float ops: `floor`,
`round`, `sign`, `negative`, `add_n`, `floordiv`, `floormod`, `square`, `pow` and `not_equal`. For float16, it rounds
every float constant. So a position is taken apart by those ops, into a whole number and a fraction, before anything
else touches it. `export` needs none of this, since it tells the quantiser which tensors to leave alone.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_left_to_converters, may_be_quantised
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.gradients import custom_gradient
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.stock import equal, is_finite, modulo, select

Move = Callable[[tf.Tensor], tf.Tensor]
"""A function that only reshapes, slices or transposes."""

FAR = 2**30
"""The cell of a position that is beyond every image, since an axis has 10^9 pixels at most."""
MISSING = -FAR - 2**29
"""The cell of a position that is NaN."""


class Split(NamedTuple):
    """Positions as `cell + fraction`."""

    cell: tf.Tensor  # int32.
    fraction: tf.Tensor  # It is finite, and carries the gradient.
    value: tf.Tensor  # The positions themselves, which are accurate only if the graph is not quantised.

    def moved(self, move: Move) -> Split:
        return Split(*map(move, self))

    def component(self, index: int) -> Split:
        """Of `[N, P, R]`."""
        return self.moved(lambda x: x[:, :, index])

    def halved(self, times: int) -> Split:
        """The positions divided by `2^times`. One that is far stays so."""
        if times == 0:
            return self
        rest = modulo(self.cell, 2**times)
        cell = tf.where(tf.abs(self.cell) < FAR, (self.cell - rest) // 2**times, -FAR)
        return Split(cell, (tf.cast(rest, self.fraction.dtype) + self.fraction) * 0.5**times, self.value * 0.5**times)

    def joined(self) -> tf.Tensor:
        """The positions as floats again. One that is far or NaN comes out as far."""
        return plus(self.fraction, [self.cell])


def _difference(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """`x - y`. The converter gives `add_n`'s inputs the range of its result, so `x` is shielded by a negation."""
    return -tf.add_n([-x, y]) if is_left_to_converters() else x - y


def split(x: tf.Tensor, move: Move = tf.identity, nearest: bool = False) -> Split:
    """`move(x)`, which must have rank 4 at most, taken apart at its floor, or with `nearest` at its nearest integer."""
    whole = tf.stop_gradient(tf.round(x) if nearest else tf.floor(x))
    cell, fraction, x = map(move, (tf.cast(whole, tf.int32), _difference(x, whole), x))
    blocks = tf.stop_gradient(x) // 2.0**15 // 2.0**15  # float16 holds no larger power of two.
    is_far = tf.not_equal(blocks, 0) & tf.not_equal(blocks, -1)
    cell = tf.where(is_far, tf.cast(tf.sign(x), tf.int32) * FAR, cell)
    # This form of a test for NaN is one that tf2onnx keeps as a true selection.
    fraction = tf.where(tf.not_equal(fraction, fraction), tf.constant(0, x.dtype), fraction)
    return Split(tf.where(tf.not_equal(x, x), MISSING, cell), fraction, x)


def plus(x: tf.Tensor, wholes: Sequence[tf.Tensor]) -> tf.Tensor:
    """`x` plus the sum of the integer tensors `wholes`, which broadcast to its shape."""
    if not may_be_quantised():
        return x + functools.reduce(tf.add, [tf.cast(each, x.dtype) for each in wholes])
    # `add_n` does not broadcast, and the converter would move a broadcast of integers past the cast.
    cells = tf.cast(tf.floor(x), tf.int32)
    total = functools.reduce(tf.subtract, wholes, tf.minimum(tf.maximum(cells, 0), 0))
    return _difference(x, tf.cast(total, x.dtype))


def with_infinities_of(total: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """`total`, which is `plus(x, ...)`, but infinite where `x` is. TFLite's `add_n` gives the largest float there."""
    if not is_left_to_converters() or has_tangents(total):
        return total
    powers = tf.cast(3 - 2 * tf.cast(is_finite(x), tf.int32), x.dtype)
    return custom_gradient(lambda y: (tf.pow(y, powers), lambda upstream: upstream))(total)


def moved(x: tf.Tensor, move: Move) -> tf.Tensor:
    """`move(x)`, for positions. One that is far or not finite may come out as another such."""
    if not is_left_to_converters():
        return move(x)
    return split(x).moved(move).joined()


def _floor_divided(steps: tf.Tensor, *divisors: Any) -> tf.Tensor:
    """TFLite cannot divide int64. float32 is as accurate as an estimate needs to be."""
    if steps.shape.rank > 4:  # It broadcasts a divisor only up to rank 4.
        return reshape(_floor_divided(tf.reshape(steps, [-1]), *divisors), dims(steps))
    return tf.cast(functools.reduce(tf.math.floordiv, divisors, tf.cast(steps, tf.float32)), tf.int64)


def _steps_of(x: tf.Tensor) -> tf.Tensor:
    if x.shape.rank <= 4:
        return tf.cast(x // 2.0**-24, tf.int64)
    # TFLite broadcasts a divisor only up to rank 4, so 2^-16 is made from ones of the same shape.
    ones = tf.cast(equal(x, x), x.dtype)
    large = tf.square(tf.square(tf.square(tf.square(tf.add_n([ones, tf.sign(ones)])))))
    return tf.cast(x // tf.pow(large, -ones), tf.int64) * 2**8


def is_rounded(zero: Dim) -> tf.Tensor:
    """Whether the converter has quantised the graph, as shown by a product that neither int8 nor float16 holds."""
    numbers = tf.constant([1, 1001]) + zero
    products = tf.cast(numbers, tf.float32) * (1 + 2.0**-12)
    return tf.reduce_max(tf.abs(tf.cast(products // 2.0**-12, tf.int32) - numbers * 4097)) > 0


@dataclasses.dataclass(frozen=True)
class Tracked:
    """Floats from which positions are worked out, such as a matrix, with an estimate that survives quantisation.

    The estimate repeats the arithmetic in integers. It is traced only if the graph may be quantised, and used only
    if it was, so that otherwise the results are those of the floats to the last bit. The other operand of an
    operator is `Tracked` too, a number, or a tensor of integers.
    """

    value: tf.Tensor
    steps: Any = None  # int64 multiples of 2^-24, or None.

    @staticmethod
    def of(x: tf.Tensor) -> Tracked:
        if not is_left_to_converters() or x.dtype != tf.float32:
            return Tracked(x)
        source = x
        while tf.is_symbolic_tensor(source) and source.op.type == "Identity":  # As a check of its shape leaves.
            source = source.op.inputs[0]
        estimate = getattr(source, "_warp_ops_steps", None)
        return Tracked(x, _steps_of(tf.stop_gradient(x)) if estimate is None else estimate)

    def released(self) -> tf.Tensor:
        """The floats, from which `of` recovers the estimate if they go straight into another call."""
        if self.steps is not None:
            self.value._warp_ops_steps = self.steps  # type: ignore[attr-defined]
        return self.value

    @property
    def dims(self) -> list[Dim]:
        return dims(self.value)

    def moved(self, move: Move) -> Tracked:
        return Tracked(move(self.value), None if self.steps is None else move(self.steps))

    def with_value(self, value: tf.Tensor) -> Tracked:
        """The same estimate, for floats that were worked out with more care."""
        return Tracked(value, self.steps)

    def _combined(self, other: Any, operation: Callable[..., tf.Tensor], in_steps: Callable[..., tf.Tensor]) -> Tracked:
        value = operation(self.value, other.value if isinstance(other, Tracked) else tf.cast(other, self.value.dtype))
        return Tracked(value, None if self.steps is None else in_steps(self.steps, other))

    def _lifted(self, other: Any) -> Any:
        if isinstance(other, float):
            return Tracked(tf.constant(other, self.value.dtype), tf.constant(round(other * 2**24), tf.int64))
        return other

    def __add__(self, other: Any) -> Tracked:
        def total(steps: tf.Tensor, other: Any) -> tf.Tensor:
            return steps + (other.steps if isinstance(other, Tracked) else tf.cast(other, tf.int64) * 2**24)

        return self._combined(self._lifted(other), tf.add, total)

    def __sub__(self, other: Any) -> Tracked:
        return self + (other.moved(lambda x: 0 - x) if isinstance(other, Tracked) else -other)

    def __mul__(self, other: Any) -> Tracked:
        """Unless `other` is whole, the estimate holds only where `self` is below 2^15."""

        def product(steps: tf.Tensor, other: Any) -> tf.Tensor:
            if not isinstance(other, Tracked):
                return steps * tf.cast(other, tf.int64)
            whole = _floor_divided(other.steps, 2.0**12, 2.0**12)
            return steps * whole + _floor_divided(steps * (other.steps - whole * 2**24), 2.0**12, 2.0**12)

        return self._combined(self._lifted(other), tf.multiply, product)

    def __truediv__(self, other: Any) -> Tracked:
        """By `Tracked`, the estimate is good to 2^-12."""

        def quotient(steps: tf.Tensor, other: Any) -> tf.Tensor:
            if not isinstance(other, Tracked):
                return _floor_divided(steps, tf.cast(other, tf.float32))
            divisor = other.steps + tf.cast(tf.equal(other.steps, 0), tf.int64)  # TFLite fails on a zero.
            return _floor_divided(steps * 2**12, tf.cast(divisor, tf.float32)) * 2**12

        return self._combined(other, tf.truediv, quotient)

    def split(self, zero: Dim, nearest: bool = False) -> Split:
        """`split` of positions of rank 4 at most. `zero` is from `opaque_zero`."""
        plain = split(self.value, nearest=nearest)
        if self.steps is None:
            return plain
        shift = 128 * nearest
        parts = tf.maximum(tf.minimum(_floor_divided(self.steps, 2.0**8, 2.0**8), FAR), -FAR)  # Of 1 / 256.
        parts = tf.cast(parts, tf.int32) + shift
        rest, is_used = modulo(parts, 256), is_rounded(zero)
        fraction = select(is_used, tf.cast(rest - shift, tf.float32) / 256, plain.fraction)
        return Split(tf.where(is_used, (parts - rest) // 256, plain.cell), fraction, plain.value)
