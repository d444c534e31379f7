"""Gradients of the raw ops. Interpolation weights are polynomials, and the attribute `order` selects a derivative."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import (
    Attributes,
    Gradients,
    attributes,
    differentiated,
    register_gradient,
    size_input,
    sum_if_shared,
    total,
    wanted,
    with_shape_of,
)
from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import (
    apply_rows,
    cast,
    channel_axis,
    dims,
    image_shape,
    positions,
    reorder,
    spatial,
    with_denominator,
)
from tf_warp_ops._core.types import CHANNELS_FIRST, DataFormat, Indexing
from tf_warp_ops._ops.sampling.options import (
    Sampling,
)

SAMPLING = (*Sampling._fields, "order")


def _matrix_gradient(per_point: tf.Tensor, matrix: tf.Tensor, indexing: Indexing) -> tf.Tensor:
    """From each point's gradient `[N, *size, R]` to that of the matrix that placed it."""
    size = dims(per_point)[1:-1]
    rank = len(size)
    if matrix.shape[1] != rank:
        placed = apply_rows(with_denominator(matrix, rank), reorder(positions(size, matrix.dtype), indexing))
        # Where the denominator is zero, so is the point's gradient.
        denominator = tf.where(tf.equal(placed[..., rank:], 0), tf.constant(1, matrix.dtype), placed[..., rank:])
        along = -tf.reduce_sum(per_point * placed[..., :rank], -1, keepdims=True) / denominator
        per_point = tf.concat([per_point, along], -1) / denominator
    # TensorFlow sums a middle axis slowly. The adjoint of a corner-aligned resize reads the gradients at
    # the speed of memory, and keeps their sum and their first moments.
    if not all(isinstance(n, int) and n > 0 for n in size):  # Resizing needs a pixel.
        size = [n + 1 for n in size]
        per_point = tf.pad(per_point, [[0, 0], *[[0, 1]] * rank, [0, 0]])
    coarse = [n // 16 + 2 for n in size]
    per_point = ops.warp_ops_resize_adjoint(per_point, host_input(coarse), align="corners")
    spacings = [tf.cast(n - 1, matrix.dtype) / tf.cast(m - 1, matrix.dtype) for n, m in zip(size, coarse, strict=True)]
    places = [index * spacing for index, spacing in zip(positions(coarse, matrix.dtype), spacings, strict=True)]
    homogeneous = apply_rows(tf.eye(rank + 1, batch_shape=[1], dtype=matrix.dtype), reorder(places, indexing))
    moments = tf.reduce_sum(per_point[..., tf.newaxis] * homogeneous[..., tf.newaxis, :], list(range(1, rank + 1)))
    return moments[:, : dims(matrix)[1]]


def _along_channels(fill: tf.Tensor, values: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    """A value for each channel, shaped to broadcast against `values`."""
    if data_format != CHANNELS_FIRST:
        return fill
    return tf.reshape(fill, tf.concat([tf.shape(fill), tf.ones([tf.rank(values) - 2], tf.int32)], 0))


class _Sampled:
    """The gradients of `sum(values * sample(images, coords, fill))`."""

    def __init__(
        self, images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, options: Attributes
    ) -> None:
        self.images, self.coords, self.fill, self.options = images, coords, fill, options
        self.values = tf.convert_to_tensor(values)
        self.fill_per_channel = fill.shape.rank != 0  # A fill of unknown rank may be either, and this serves both.

    def in_images(self) -> tf.Tensor:
        return with_shape_of(
            ops.warp_ops_splat(
                self.values, self.coords, size_input(self.images, self.options["data_format"]), **self.options
            ),
            self.images,
        )

    def _from_points(self, per_point: tf.Tensor) -> tf.Tensor:
        if self.options["source"] == "matrix":
            per_point = _matrix_gradient(per_point, self.coords, self.options["indexing"])
        return sum_if_shared(per_point, self.coords)

    def in_coords(self) -> tf.Tensor:
        if self.options["interpolation"].startswith("nearest"):
            return tf.zeros_like(self.coords)
        fill = tf.constant(0, self.fill.dtype) if self.fill_per_channel else self.fill
        per_point = ops.warp_ops_coord_grad(self.images, self.coords, fill, self.values, **self.options)
        if self.fill_per_channel:  # The op takes one constant. Those of all channels act as one on a blank image.
            dtype, data_format = self.coords.dtype, self.options["data_format"]
            fills = _along_channels(cast(self.fill, dtype), self.values, data_format)
            fills = tf.where(tf.math.is_finite(fills), fills, tf.constant(0, dtype))
            dots = tf.reduce_sum(cast(self.values, dtype) * fills, channel_axis(data_format), keepdims=True)
            of_fills = ops.warp_ops_coord_grad(self._blank(), self.coords, tf.constant(1, dtype), dots, **self.options)
            per_point += with_shape_of(of_fills, per_point)
        return self._from_points(per_point)

    def in_both(self) -> tuple[tf.Tensor, tf.Tensor]:
        to_images, per_point = ops.warp_ops_sample_grad(
            self.images, self.coords, self.fill, self.values, **self.options
        )
        return to_images, self._from_points(per_point)

    def _blank(self) -> tf.Tensor:
        """Zeros of the images' size, with one channel."""
        batch, data_format = dims(self.images)[0], self.options["data_format"]
        return tf.zeros(image_shape(batch, spatial(dims(self.images), data_format), 1, data_format), self.coords.dtype)

    def in_fill(self) -> tf.Tensor:
        terms = cast(self.values, self.coords.dtype) * self.in_values(self._blank(), tf.constant(1, self.coords.dtype))
        if not self.fill_per_channel:
            return cast(total(terms), self.fill.dtype)
        axes = tf.range(tf.rank(terms) - 1)
        axes += tf.cast(axes > 0, tf.int32) * int(self.options["data_format"] == CHANNELS_FIRST)
        sums = tf.reduce_sum(terms, axes)
        if self.fill.shape.rank is None:
            sums = tf.reduce_sum(sums, tf.range(1 - tf.rank(self.fill)))
        return with_shape_of(cast(sums, self.fill.dtype), self.fill)

    def in_values(self, images: tf.Tensor, fill: tf.Tensor) -> tf.Tensor:
        size = size_input(self.values, self.options["data_format"])
        return ops.warp_ops_sample(images, self.coords, fill, size, mark_missing=False, **self.options)


@register_gradient("WarpOpsSample")
def _sample_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    term = _Sampled(op.inputs[0], op.inputs[1], op.inputs[2], grad, attributes(op, SAMPLING))
    # Only a tape says what it needs; tf.gradients relies on pruning, which XLA does op by op.
    needs_both = not {0, 1} & set(getattr(op, "skip_input_indices", (0,)) or ())
    if not needs_both or term.options["interpolation"] != "linear" or term.fill_per_channel:
        return wanted(op, term.in_images, term.in_coords, term.in_fill)
    to_images, to_coords = term.in_both()
    return wanted(op, lambda: to_images, lambda: to_coords, term.in_fill)


@register_gradient("WarpOpsSampleToFloat")
def _sample_to_float_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    term = _Sampled(tf.cast(op.inputs[0], tf.float32), op.inputs[1], op.inputs[2], grad, attributes(op, SAMPLING))
    return wanted(op, term.in_images, term.in_coords, term.in_fill)


@register_gradient("WarpOpsSplat")
def _splat_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    values, coords = op.inputs[:2]
    term = _Sampled(tf.convert_to_tensor(grad), coords, tf.constant(0, values.dtype), values, attributes(op, SAMPLING))
    return wanted(op, lambda: with_shape_of(term.in_values(term.images, term.fill), values), term.in_coords)


@register_gradient("WarpOpsSampleGrad")
def _sample_grad_gradient(op: Any, to_images: tf.Tensor | None, to_coords: tf.Tensor | None) -> Gradients:
    """The op is a Splat and a CoordGrad of the same values."""
    _, coords, fill, values = op.inputs
    parts: list[Gradients] = [] if to_coords is None else [_coord_grad_gradient(op, to_coords)]
    if to_images is not None:
        term = _Sampled(tf.convert_to_tensor(to_images), coords, tf.zeros_like(fill), values, attributes(op, SAMPLING))
        parts.append([None, term.in_coords(), None, with_shape_of(term.in_values(term.images, term.fill), values)])
    present = [[each for part in parts if (each := part[i]) is not None] for i in range(len(op.inputs))]
    return [tf.add_n(terms) if terms else None for terms in present]


@register_gradient("WarpOpsCoordGrad")
def _coord_grad_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    """Component k of the op is `sum(values * sample)` with the order of k raised."""
    images, coords, fill, values = op.inputs
    options = attributes(op, SAMPLING)
    if options["interpolation"].startswith("nearest"):
        return [tf.zeros_like(x) for x in op.inputs]
    # The products with the upstream gradient may not fit a half type, though their sums do.
    images, fill, values = (cast(x, coords.dtype) for x in (images, fill, values))
    axis = channel_axis(options["data_format"])
    components = tf.unstack(grad, images.shape.rank - 2, axis if options["source"] == "flow" else -1)
    scales = [tf.expand_dims(component, axis) for component in components]
    terms = [
        _Sampled(images, coords, fill, values * scale, differentiated(options, k)) for k, scale in enumerate(scales)
    ]
    gradients = wanted(
        op,
        lambda: tf.add_n([term.in_images() for term in terms]),
        lambda: tf.add_n([term.in_coords() for term in terms]),
        lambda: tf.add_n([term.in_fill() for term in terms]),
        lambda: with_shape_of(
            tf.add_n([scale * term.in_values(images, fill) for scale, term in zip(scales, terms, strict=True)]), values
        ),
    )
    return [each if each is None else cast(each, x.dtype) for each, x in zip(gradients, op.inputs, strict=True)]
