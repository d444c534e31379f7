"""The geometry of the portable path: the pixels that the bins of each box read along one axis, and their weights."""

from __future__ import annotations

import dataclasses

import tensorflow as tf

from tf_warp_ops._core.exact import FAR, Tracked
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.stock import clamp, opaque_range, select

# The steps of an int8 tensor from 0 to 1.
_LEVELS = 255


@dataclasses.dataclass(frozen=True)
class Side:
    """One axis of M boxes. Its tensors are `[M, 1, 1]`."""

    low: Tracked
    high: Tracked
    is_finite: tf.Tensor  # Whether the whole box is.
    extent: Dim
    bins: Dim
    aligned: bool
    scale: float  # By which the boxes were multiplied.
    orders: tuple[int, int]  # Of the derivative in `low` and in `high`.
    zero: Dim  # From `opaque_zero`.

    def _real(self, x: Dim) -> tf.Tensor:
        return tf.cast(x, self.low.value.dtype)

    def _length(self) -> Tracked:
        length = self.high - self.low
        if self.aligned:
            return length
        return Tracked(tf.maximum(length.value, 1), None if length.steps is None else tf.maximum(length.steps, 2**24))

    def _weights(self, fraction: tf.Tensor, progress: tf.Tensor, moves: tf.Tensor) -> list[tf.Tensor]:
        """Those of the two pixels around samples, or their derivatives. `progress` runs from 0 to 1 along the box."""
        if not any(self.orders):
            return [1 - fraction, fraction]
        # A side that the legacy alignment has widened to one pixel moves with its low end alone.
        share = progress if self.aligned else progress * self._real(self.high.value - self.low.value >= 1)
        slope = self._real(moves) * (share if self.orders[1] else 1 - share) * (self.scale * (sum(self.orders) == 1))
        slope = tf.broadcast_to(slope, dims(fraction))
        return [-slope, slope]

    def taps(self, bin_index: tf.Tensor, ratio: int) -> list[tf.Tensor]:
        """The pixels that the bins `[P]` of each box read, whether those count, and their weights: `[2 ratio, M P]`."""
        halves, whole = 2 * (bin_index * ratio + tf.expand_dims(tf.range(ratio), 1)) + 1, 2 * ratio * self.bins
        cell, fraction, _ = (self.low + self._length() * halves / whole).split(self.zero)
        # A sample that is exactly on the far edge is still inside.
        inside = self.is_finite & (cell >= -1) & (cell + tf.cast(tf.not_equal(fraction, 0), tf.int32) <= self.extent)
        moves, index = (cell >= 0) & (cell < self.extent - 1), clamp(cell, self.extent)
        weights = self._weights(fraction * self._real(moves), self._real(halves) / self._real(whole), moves)
        pairs = (
            [index, index + 1],
            [inside & (index < self.extent), inside & (index + 1 < self.extent)],
            [weight / ratio for weight in weights],
        )
        shape = [2 * ratio, dims(cell)[0] * dims(cell)[2]]
        return [reshape(tf.transpose(tf.concat(pair, 1), [1, 0, 2]), shape) for pair in pairs]

    def _adaptive_count(self, length: Tracked) -> tf.Tensor:
        """`ceil(length / bins)`, in integers, since optimisers replace a division by a product that rounds."""
        pixels = -length.moved(lambda x: 0 - x).split(self.zero).cell
        # Next to none of the samples of a longer side lie in the image.
        return tf.where(self.is_finite & (pixels > 0) & (pixels < FAR // 2), (pixels + self.bins - 1) // self.bins, 0)

    def _samples_before(self, edges: tf.Tensor, length: Tracked, total: tf.Tensor) -> tf.Tensor:
        """How many of a box's `total` samples lie before each edge. One that is on the last edge counts too."""
        is_last = tf.cast(tf.equal(edges, self.extent), tf.int32)
        sign = 2 * is_last - 1  # A ceiling is a floor between two negations.
        distance = self.low.moved(lambda x: 0 - x) + edges
        estimate = (distance / (length / total) - 0.5) * sign
        # TFLite fails on a division by zero. This power is 1 there, and the length elsewhere.
        divisor = tf.pow(length.value, self._real(tf.not_equal(length.value, 0)))
        dividend = (distance.value * self._real(total) - 0.5 * length.value) * self._real(sign)
        return sign * estimate.with_value(tf.stop_gradient(dividend // divisor)).split(self.zero).cell + is_last

    def dense(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """With an adaptive ratio: each bin's weight for every pixel, `[M, bins, extent]`, and the range of its taps.

        A cell lies between two adjacent pixels, or beside the image. The weights are linear within one, so its samples
        act as their count times one sample at their mean.
        """
        length, edges = self._length(), opaque_range(self.extent + 2, self.zero) - 1
        count = self._adaptive_count(length)
        divisor, cells = tf.maximum(count, 1), edges[:-1]
        first, total = tf.expand_dims(opaque_range(self.bins, self.zero), 1) * count, divisor * self.bins
        before = tf.minimum(tf.maximum(self._samples_before(edges, length, total), first), first + count)
        samples, halves = before[:, :, 1:] - before[:, :, :-1], before[:, :, 1:] + before[:, :, :-1]

        progress = self._real(halves) * tf.pow(self._real(2 * total), -1.0)
        mean = (self.low + length * halves / (2 * total)).with_value(self.low.value + length.value * progress)
        cell, fraction, _ = mean.split(self.zero)
        # Rounding may put a mean just outside its cell. Samples before the image all go to the pixel on their right.
        moves = (cells >= 0) & (cells < self.extent - 1)
        carry = tf.where(moves, clamp(cell - cells + 1, 3) - 1, tf.cast(cells < 0, tf.int32))
        fraction = fraction * self._real(moves) + self._real(carry)
        share = self._real(samples) * tf.pow(self._real(divisor), -1.0)
        left, right = (weight * share for weight in self._weights(fraction, progress, moves))
        weights = left[:, :, 1:] + right[:, :, :-1]
        if self.low.steps is not None and not any(self.orders):
            weights = self._fit_for_int8(weights, before, fraction, divisor)

        used, tap = tf.minimum(samples, 1), tf.maximum(cells, 0)
        end = tf.reduce_max(used * tf.minimum(tap + 2, self.extent), 2)
        return weights, tf.minimum(self.extent - tf.reduce_max(used * (self.extent - tap), 2), end), end

    def _fit_for_int8(self, weights: tf.Tensor, before: tf.Tensor, fraction: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """`weights`, or if the converter has made the graph int8, the nearest that it holds and that keep their sum.

        The small weights of a large bin would all round the same way. So it is their running sum that is rounded.
        """
        samples, count = before[:, :, 2:] - before[:, :, 1:-1], tf.minimum(count, 2**20)
        onward = samples * tf.cast(fraction[:, :, 1:] * 256, tf.int32)
        sums = (((before[:, :, 2:] - before[:, :, :1]) * 256 - onward) * _LEVELS + 128 * count) // (256 * count)
        levels = sums - tf.pad(sums, [[0, 0], [0, 0], [1, 0]])[:, :, :-1]
        # One more column, of ones, makes the range that the converter measures exactly 0 to 1.
        ones = tf.minimum(before[:, :, :1], 0) + 1
        rounded = self._real(tf.concat([levels, ones * _LEVELS], 2)) / _LEVELS
        probe = tf.constant([1, 1001]) + self.zero  # float16 leaves its product exact, and int8 cannot.
        is_int8 = tf.reduce_max(tf.abs(tf.cast(self._real(probe) * 3, tf.int32) - 3 * probe)) > 0
        return select(is_int8, rounded, tf.concat([weights, self._real(ones)], 2))[:, :, :-1]
