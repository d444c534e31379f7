"""Pushing pixels along a flow."""

from __future__ import annotations

import itertools

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import (
    cast,
    channel_axis,
    dims,
    from_channels_last,
    image_shape,
    positions,
    product,
    reorder,
    reshape,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.types import CHANNELS_FIRST, CHANNELS_LAST, DataFormat, Indexing, TensorLike
from tf_warp_ops._ops.sampling.backend import backend
from tf_warp_ops._ops.sampling.functions import check_flow
from tf_warp_ops._ops.sampling.options import (
    SPLAT_MODES,
    SplatMode,
    check_options,
)

# A tap's exponent exceeds this only if its bilinear weight is next to nothing; the cap keeps its derivative finite.
_MAX_EXPONENT = 40.0


def _divide(sums: tf.Tensor, axis: int) -> tf.Tensor:
    """All channels but the last, divided by the last. Holes are 0, with zero gradients."""
    total, weight = (sums[:, :-1], sums[:, -1:]) if axis == 1 else (sums[..., :-1], sums[..., -1:])
    hole = tf.equal(weight, 0)
    return tf.where(hole, tf.zeros((), sums.dtype), total / tf.where(hole, tf.ones((), sums.dtype), weight))


def _softmax(images: tf.Tensor, flow: tf.Tensor, logits: tf.Tensor, indexing: Indexing) -> tf.Tensor:
    """Channels last. Each target pixel's logits are shifted by their own maximum, so taps go one by one."""
    batch, *size, _ = dims(images)
    zero = tf.zeros((), flow.dtype)
    offsets = reorder(tf.unstack(flow + tf.zeros_like(logits), len(size), axis=-1), indexing)
    sides = []
    for offset, position, length in zip(offsets, positions(size, tf.int32), size, strict=True):
        offset = tf.where(tf.abs(offset) <= args.MAX_AXIS, offset, zero - args.MAX_AXIS - 1000)
        whole = tf.stop_gradient(tf.floor(offset))
        cell, t = tf.cast(whole, tf.int32) + position, offset - whole
        reaches = (cell >= 0) | (t > 0)  # A point at exactly -1 is outside.
        sides.append([(cell + k, reaches & (cell + k >= 0) & (cell + k < length), t if k else 1 - t) for k in (0, 1)])

    taps = []
    for corner in itertools.product(*sides):
        pixel, inside, weight = tf.reshape(tf.range(batch), [-1] + [1] * len(size)), tf.constant(True), zero + 1
        for (index, within, share), length in zip(corner, size, strict=True):
            pixel, inside, weight = pixel * length + index, inside & within, weight * share
        taps.append((tf.where(inside, pixel, 0), inside, tf.where(inside, weight, zero)))
    pixels, inside, weights = (tf.stack(column) for column in zip(*taps, strict=True))

    count, logits, lowest = product([batch, *size]), logits[..., 0], zero + flow.dtype.min
    scores = tf.stop_gradient(tf.where(weights > 0, logits + tf.math.log(weights), lowest))
    peaks = tf.gather(tf.maximum(tf.math.unsorted_segment_max(scores, pixels, count), lowest), pixels)
    weights *= tf.exp(tf.minimum(logits - peaks, _MAX_EXPONENT))
    values = tf.concat([images, tf.ones_like(images[..., :1])], -1)
    sums = tf.math.unsorted_segment_sum(
        tf.where(inside[..., tf.newaxis], weights[..., tf.newaxis] * values, zero), pixels, count
    )
    return reshape(_divide(sums, -1), dims(images))


def _check_weights(weights: TensorLike, images: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    weights = cast(args.real("weights", weights, images.dtype), images.dtype)
    size = spatial(images.shape.as_list(), data_format)
    trailing = data_format == CHANNELS_FIRST and not weights.shape.is_compatible_with([None, 1, *size])
    weights = args.check_shape(
        "weights",
        weights,
        image_shape(images.shape[0], size, 1, CHANNELS_LAST if trailing else data_format),
        shared_batch=True,
    )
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
      mode: How pixels that meet combine. `"sum"` adds them, each times its weight. `"average"`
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
    flow = args.coordinates("flow", flow, given.dtype)
    given = args.image("images", given, options.data_format, flow.shape.rank and flow.shape.rank - 2)
    flow = check_flow(flow, given, options.data_format)
    size, axis = spatial(dims(given), options.data_format), channel_axis(options.data_format)
    if weights is None and mode == "softmax":
        raise ValueError('mode="softmax" needs weights, the logits [N, *spatial, 1].')
    if weights is None and mode == "sum":
        return backend().splat(given, flow, size, options)

    images = cast(given, flow.dtype)
    weights = _check_weights(
        tf.ones(image_shape(1, size, 1, options.data_format)) if weights is None else weights,
        images,
        options.data_format,
    )
    if mode == "softmax":
        images, flow, weights = (to_channels_last(x, options.data_format) for x in (images, flow, weights))
        result = from_channels_last(_softmax(images, flow, weights, options.indexing), options.data_format)
    elif mode == "sum":
        result = backend().splat(images * weights, flow, size, options)
    else:
        result = _divide(backend().splat(tf.concat([images * weights, weights], axis), flow, size, options), axis)
    return cast(result, given.dtype)
