"""Pushing pixels along a flow."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.batch_axis import batched
from tf_warp_ops._core.capabilities import may_be_quantised
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.forward_mode import has_tangents, inner_tape
from tf_warp_ops._core.gradients import custom_gradient
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import (
    Dim,
    channel_axis,
    dims,
    from_channels_last,
    image_shape,
    known,
    product,
    reshape,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.stock import filled, is_finite, opaque_range, opaque_zero, scatter_add, select, spread_outside
from tf_warp_ops._core.types import CHANNELS_FIRST, CHANNELS_LAST, DataFormat, Indexing, TensorLike
from tf_warp_ops._ops.sampling.calls import add, check_flow, shown_axes
from tf_warp_ops._ops.sampling.footprints import Footprints, Taps
from tf_warp_ops._ops.sampling.options import (
    SPLAT_MODES,
    Sampling,
    SplatMode,
    check_options,
)

# A tap's exponent exceeds this only if its bilinear weight is next to nothing; the cap keeps its derivative finite.
_MAX_EXPONENT = 40.0


def _taps(flow: tf.Tensor, weights: tf.Tensor, options: Sampling, softmax: bool) -> tuple[Taps, tf.Tensor]:
    """Where each pixel lands, and how much it counts there, as `[2^R, N, pixels]`. Channels are last.

    The second result holds the same weights, worked out from factors that are small enough to be quantised.
    """
    batch, *size, _ = dims(weights)
    pixel, inside, share, found = Footprints(flow, batch, size, (), options, weights).corners()
    zero = tf.constant(0, flow.dtype)
    weights = select(inside, reshape(weights, [batch, product(size)]), zero)
    if not softmax:
        return Taps(pixel, inside, weights := share * weights, found), weights
    # Each target pixel's logits are shifted by their own maximum.
    count, counts = product([batch, *size]), inside & tf.not_equal(share, 0)
    scores = tf.stop_gradient(weights + tf.math.log(share + tf.cast(tf.logical_not(counts), share.dtype)))
    lowest = tf.reduce_min(select(is_finite(scores), scores, zero))
    scores = select(counts, scores, lowest)
    # The extra terms give a pixel on which nothing lands a maximum that is not huge.
    terms = tf.concat([tf.reshape(scores, [-1]), tf.fill([count + 1], lowest)], 0)
    ids = tf.concat([spread_outside(pixel, counts, count), opaque_range(count + 1, opaque_zero(flow), pixel.dtype)], 0)
    peaks = tf.gather(tf.math.unsorted_segment_max(terms, ids, count + 1), pixel)
    factors = tf.exp(tf.minimum(select(inside, weights - peaks, zero), _MAX_EXPONENT))
    return Taps(pixel, inside, share * factors, found), select(counts, tf.exp(tf.minimum(scores - peaks, 0)), zero)


def _divide(sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """All channels but the last, divided by the last; and the last. Holes are 0."""
    total = sums[..., -1:]
    hole = tf.equal(total, 0)
    return select(
        hole, tf.constant(0, sums.dtype), sums[..., :-1] / tf.where(hole, tf.constant(1, sums.dtype), total)
    ), total


def _average_gradients(
    upstream: tf.Tensor, images: tf.Tensor, mean: tf.Tensor, total: tf.Tensor, taps: Taps
) -> tuple[tf.Tensor, tf.Tensor]:
    """The gradients of the images and of the taps' weights, given each pixel's `mean` and `total` weight.

    A weight's gradient is `(value - mean) / total`. Differentiating the quotient of two sums would divide before it
    subtracts, and so divide the mean's rounding error by a total that may be next to nothing.
    """
    batch, *size, channels = dims(images)
    limits, zero = np.finfo(images.dtype.name), tf.constant(0, images.dtype)
    values = reshape(images, [batch, product(size), channels])
    upstream = tf.convert_to_tensor(upstream)
    # These reshapes also make the gathers' gradients dense.
    upstream, mean, total = (reshape(x, [product([batch, *size]), dims(x)[-1]]) for x in (upstream, mean, total))
    to_values, to_weights = [], []
    for pixel, inside, weight in zip(*(tf.unstack(tf.expand_dims(x, -1)) for x in taps[:3]), strict=True):
        its_upstream, its_mean, its_total = (tf.gather(x, pixel[..., 0]) for x in (upstream, mean, total))
        counts = inside & tf.not_equal(its_total, 0)
        its_total = tf.where(counts, its_total, zero + 1)
        difference = values - its_mean
        rounding = 4 * limits.eps * tf.abs(values) + limits.tiny / tf.abs(its_total)
        difference -= tf.stop_gradient(tf.where(tf.abs(difference) <= rounding, difference, zero))
        to_weights.append(tf.where(counts, tf.reduce_sum(its_upstream * difference, -1, True) / its_total, zero))
        to_values.append(tf.where(counts, its_upstream * (weight / its_total), zero))
    return reshape(tf.add_n(to_values), dims(images)), tf.stack(to_weights)[..., 0]


def _average_of_shares(values: tf.Tensor, taps: Taps, weight: tf.Tensor, count: Dim) -> tf.Tensor:
    """The means as `[count, C]`. Dividing each weight by its pixel's total keeps the terms in the values' range."""
    weight = tf.expand_dims(weight, -1)
    total = tf.gather(scatter_add(weight, taps.pixel, taps.inside, count), taps.pixel)
    is_covered = tf.not_equal(tf.math.ceil(tf.abs(total)), 0)  # `export` keeps what leads to a rounding in float32.
    shares = select(is_covered, weight / (total + tf.cast(~is_covered, total.dtype)), tf.constant(0, total.dtype))
    return scatter_add(values * shares, taps.pixel, taps.inside, count)


def _average_of_taps(images: tf.Tensor, taps: Taps, small_weight: tf.Tensor) -> tf.Tensor:
    """The weighted mean of what lands on each pixel, on stock ops."""

    @custom_gradient
    def average(images: tf.Tensor, weight: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Sequence[tf.Tensor]]]:
        batch, *size, channels = dims(images)
        values, count = reshape(images, [batch, product(size), channels]), product([batch, *size])
        with_ones = tf.pad(values, [[0, 0], [0, 0], [0, 1]], constant_values=1)
        mean, total = _divide(scatter_add(tf.expand_dims(weight, -1) * with_ones, taps.pixel, taps.inside, count))
        result = _average_of_shares(values, taps, small_weight, count) if may_be_quantised() else mean
        return result, lambda upstream: _average_gradients(upstream, images, mean, total, taps._replace(weight=weight))

    return average(images, taps.weight)


def _average_by_splatting(images: tf.Tensor, flow: tf.Tensor, weights: tf.Tensor, options: Sampling) -> tf.Tensor:
    """The same in one splat. Only the gradient lists the taps."""

    @custom_gradient
    def average(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Sequence[tf.Tensor]]]:
        images, flow, weights = inputs
        values = tf.concat([images * weights, weights], -1)
        mean, total = _divide(add(values, flow, dims(images)[1:-1], options))

        def gradient(upstream: tf.Tensor) -> Sequence[tf.Tensor]:
            copies = [tf.identity(flow), tf.identity(weights)]  # Distinct, even if one tensor was given twice.
            with inner_tape(copies) as tape:
                taps, _ = _taps(copies[0], copies[1], options, softmax=False)
            to_images, to_taps = _average_gradients(upstream, images, mean, total, taps)
            return [to_images, *map(tf.convert_to_tensor, tape.gradient(taps.weight, copies, [to_taps]))]

        return mean, gradient

    return average(images, flow, weights)


def _check_weights(weights: TensorLike, images: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    weights = cast(args.real("weights", weights, images.dtype), images.dtype)
    batch, size = dims(images)[0], spatial(dims(images), data_format)
    trailing = data_format == CHANNELS_FIRST and not weights.shape.is_compatible_with([None, 1, *known(size)])
    expected = image_shape(batch, size, 1, CHANNELS_LAST if trailing else data_format)
    weights = args.check_shape("weights", weights, expected, shared_batch=True, always=True)
    weights = from_channels_last(weights, data_format) if trailing else weights
    shape = dims(images)
    shape[channel_axis(data_format)] = 1
    return tf.broadcast_to(weights, shape)


@public
def forward_warp(
    images: TensorLike,
    flow: TensorLike,
    *,
    mode: SplatMode = "average",
    weights: TensorLike | None = None,
    indexing: Indexing = "xy",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Pushes each pixel to `p + flow[p]`, sharing it linearly among the pixels there.

    Args:
      images: `[N, *spatial, C]`.
      flow: `[N, *spatial, R]`, in pixels.
      mode: How pixels that meet combine. `"sum"` adds them, each times its weight; on ones it gives
        the range map, which says how much of each pixel is covered. `"average"`
        divides that by the sum of the weights. `"softmax"` averages with `exp(weights)`, for
        logits of any size.
      weights: `[N, *spatial, 1]`; ones by default, and required for `"softmax"`.
      indexing: `"xy"` for flow components `(x, y[, z])`, or `"ij"` for array order.
      data_format: The layout of the images, the flow and the result. `weights` may have either.
      name: A name for the operation.

    Returns:
      A tensor shaped like `images`, with 0 where nothing lands.

    >>> row = tf.reshape([1.0, 2.0, 4.0], [1, 3, 1])
    >>> tf_warp_ops.forward_warp(row, [[[1.0], [0.0], [0.0]]]).numpy().ravel().tolist()
    [0.0, 1.5, 4.0]
    """
    mode = choice("mode", mode, SPLAT_MODES)
    options = check_options("flow", "linear", "constant", indexing, data_format)
    given = args.floats("images", images)
    flow = args.offsets("flow", flow, given.dtype)
    given, _ = batched("images", given, options.data_format, shown_axes(("images", "flow"), given, flow, options))
    flow = check_flow(flow, given, options.data_format, always=mode != "sum")
    size = spatial(dims(given), options.data_format)
    if weights is None and mode == "softmax":
        raise ValueError('mode="softmax" needs weights, the logits [N, *spatial, 1].')
    if weights is None and mode == "sum":
        return add(given, flow, size, options)

    images = cast(given, flow.dtype)
    weights = _check_weights(
        filled(image_shape(1, size, 1, options.data_format), 1, flow.dtype, opaque_zero(flow))
        if weights is None
        else weights,
        images,
        options.data_format,
    )
    if mode == "sum":
        return cast(add(images * weights, flow, size, options), given.dtype)
    images, flow, weights = (to_channels_last(x, options.data_format) for x in (images, flow, weights))
    last = options._replace(data_format=CHANNELS_LAST)
    if mode == "softmax" or has_tangents(images, flow, weights) or may_be_quantised():
        result = _average_of_taps(images, *_taps(flow, weights, last, mode == "softmax"))
    else:
        result = _average_by_splatting(images, flow, weights, last)
    return cast(from_channels_last(reshape(result, dims(images)), options.data_format), given.dtype)
