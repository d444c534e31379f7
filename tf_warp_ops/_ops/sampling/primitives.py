"""Sampling, its adjoint, and their derivatives in the coordinates.

Interpolation weights are polynomials, and the attribute `order` selects a derivative of them, so these ops are closed
under differentiation. `SampleGrad` is `Splat` and `CoordGrad` in one pass.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core.batching import folded, per_iteration, run_folded, stacked
from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.gradients import as_partials, differentiated, size_input, sum_if_shared, total, with_shape_of
from tf_warp_ops._core.primitive import Node, Partials, Primitive
from tf_warp_ops._core.private import run_each_iteration
from tf_warp_ops._core.shapes import channel_axis, dims, image_shape, spatial
from tf_warp_ops._core.types import CHANNELS_FIRST, DataFormat
from tf_warp_ops._ops.sampling import onnx, portable
from tf_warp_ops._ops.sampling.matrix_gradient import matrix_gradient
from tf_warp_ops._ops.sampling.options import Sampling


def _along_channels(fill: tf.Tensor, values: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    """A value for each channel, shaped to broadcast against `values`."""
    if data_format != CHANNELS_FIRST:
        return fill
    return tf.reshape(fill, tf.concat([tf.shape(fill), tf.ones([tf.rank(values) - 2], tf.int32)], 0))


class _Sampled:
    """The gradients of `sum(values * sample(images, coords, fill))`."""

    def __init__(
        self, images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, options: dict[str, Any]
    ) -> None:
        self.images, self.coords, self.fill, self.values, self.options = images, coords, fill, values, options
        self.fill_per_channel = fill.shape.rank != 0  # A fill of unknown rank may be either, and this serves both.

    def in_images(self) -> tf.Tensor:
        return with_shape_of(
            SPLAT.native(
                self.values, self.coords, size_input(self.images, self.options["data_format"]), **self.options
            ),
            self.images,
        )

    def _from_points(self, per_point: tf.Tensor) -> tf.Tensor:
        if self.options["source"] == "matrix":
            per_point = matrix_gradient(per_point, self.coords, self.options["indexing"])
        return sum_if_shared(per_point, self.coords)

    def in_coords(self) -> tf.Tensor:
        if self.options["interpolation"].startswith("nearest"):
            return tf.zeros_like(self.coords)
        fill = tf.constant(0, self.fill.dtype) if self.fill_per_channel else self.fill
        per_point = COORD_GRAD.native(self.images, self.coords, fill, self.values, **self.options)
        if self.fill_per_channel:
            # The op takes one constant. The slope that is due to the fills is that of an image of zeros with a fill
            # of one, whose upstream gradient is the dot product of the fills with the true one.
            dtype, data_format = self.coords.dtype, self.options["data_format"]
            fills = _along_channels(cast(self.fill, dtype), self.values, data_format)
            fills = tf.where(tf.math.is_finite(fills), fills, tf.constant(0, dtype))
            dots = tf.reduce_sum(cast(self.values, dtype) * fills, channel_axis(data_format), keepdims=True)
            of_fills = COORD_GRAD.native(self._blank(), self.coords, tf.constant(1, dtype), dots, **self.options)
            per_point += with_shape_of(of_fills, per_point)
        return self._from_points(per_point)

    def in_both(self) -> tuple[tf.Tensor, tf.Tensor]:
        to_images, per_point = SAMPLE_GRAD.native(self.images, self.coords, self.fill, self.values, **self.options)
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
        sums = tf.reduce_sum(cast(terms, tf.float64), axes)
        if self.fill.shape.rank is None:
            sums = tf.reduce_sum(sums, tf.range(1 - tf.rank(self.fill)))
        return with_shape_of(cast(sums, self.fill.dtype), self.fill)

    def in_values(self, images: tf.Tensor, fill: tf.Tensor) -> tf.Tensor:
        size = size_input(self.values, self.options["data_format"])
        return SAMPLE.native(images, self.coords, fill, size, mark_missing=False, **self.options)


def _sample_gradient(node: Node, grad: tf.Tensor) -> Partials:
    images, coords, fill, _ = node.inputs.values()
    term = _Sampled(cast(images, grad.dtype), coords, fill, grad, node.options(Sampling._fields))
    # XLA prunes op by op, so the fused op is used only if a tape says that it needs both results.
    needs_both = node.knows_needs and node.needs("images") and node.needs("coords")
    if needs_both and term.options["interpolation"] == "linear" and not term.fill_per_channel:
        return {**as_partials(("images", "coords"), term.in_both()), "fill_value": term.in_fill}
    return {"images": term.in_images, "coords": term.in_coords, "fill_value": term.in_fill}


def _splat_partials(node: Node, grad: tf.Tensor) -> Partials:
    values = node.inputs["values"]
    term = _Sampled(grad, node.inputs["coords"], tf.constant(0, values.dtype), values, node.options(Sampling._fields))
    return {"values": lambda: with_shape_of(term.in_values(term.images, term.fill), values), "coords": term.in_coords}


def _coord_grad_partials(node: Node, grad: tf.Tensor) -> Partials:
    """Component k of the op is `sum(values * sample)` with the order of k raised."""
    options, coords = node.options(Sampling._fields), node.inputs["coords"]
    if options["interpolation"].startswith("nearest"):
        return as_partials(list(node.inputs), [tf.zeros_like(x) for x in node.inputs.values()])
    # The products with the upstream gradient may not fit a half type, though their sums do.
    images, fill, values = (cast(node.inputs[name], coords.dtype) for name in ("images", "fill_value", "values"))
    axis = channel_axis(options["data_format"])
    components = tf.unstack(grad, images.shape.rank - 2, axis if options["source"] == "flow" else -1)
    scales = [tf.expand_dims(component, axis) for component in components]
    terms = [
        _Sampled(images, coords, fill, values * scale, differentiated(options, k)) for k, scale in enumerate(scales)
    ]

    def summed(name: str, parts: list[tf.Tensor]) -> tf.Tensor:
        return with_shape_of(cast(tf.add_n(parts), node.inputs[name].dtype), node.inputs[name])

    return {
        "images": lambda: summed("images", [term.in_images() for term in terms]),
        "coords": lambda: summed("coords", [term.in_coords() for term in terms]),
        "fill_value": lambda: summed("fill_value", [term.in_fill() for term in terms]),
        "values": lambda: summed(
            "values", [scale * term.in_values(images, fill) for scale, term in zip(scales, terms, strict=True)]
        ),
    }


def _sample_grad_partials(node: Node, to_images: tf.Tensor | None, to_coords: tf.Tensor | None) -> Partials:
    parts = [] if to_images is None else [_splat_partials(node, to_images)]
    parts += [] if to_coords is None else [_coord_grad_partials(node, to_coords)]
    names = [name for name in node.inputs if node.needs(name) and any(name in part for part in parts)]
    return as_partials(names, [tf.add_n([part[name]() for part in parts if name in part]) for name in names])


def _batching_with_fill(node: Node, loop: Any) -> list[tf.Tensor]:
    """The ops take one fill for the whole batch. If it varies, that is mended in their last output, which is linear."""
    batched = [name for name in ("images", "coords", "values") if name in node.inputs]
    fill, fill_varies = loop.input(2)[:2]
    if not fill_varies:
        return run_folded(node, loop, batched)
    if not fill.dtype.is_floating and not node.attributes["interpolation"].startswith("nearest"):
        return run_each_iteration(loop)  # A rounded result is not linear in the fill.
    zero = tf.zeros((), fill.dtype)
    *others, result = run_folded(node, loop, batched, {"fill_value": zero})
    length, batch, *rest = dims(stacked(loop, 0))
    blank = tf.zeros([length * batch, *rest], node.inputs["images"].dtype)
    unmarked = {"mark_missing": False} if "mark_missing" in node.attributes else {}
    weight = run_folded(node, loop, batched, {"images": blank, "fill_value": zero + 1}, **unmarked)[-1]
    fills = per_iteration(fill, weight)
    if fill.shape.rank == 2:
        channels = image_shape(1, [1] * (weight.shape.rank - 3), dims(fill)[1], node.attributes["data_format"])
        fills = tf.reshape(fill, [length, *channels])
    return [*others, tf.where(tf.equal(weight, 0), result, result + weight * fills)]


SAMPLE = Primitive(
    "WarpOpsSample", portable=portable.sample, onnx=onnx.sample, gradient=_sample_gradient, batching=_batching_with_fill
)
SAMPLE_TO_FLOAT = Primitive(
    "WarpOpsSampleToFloat", portable=portable.sample, gradient=_sample_gradient, batching=_batching_with_fill
)
SPLAT = Primitive("WarpOpsSplat", portable=portable.splat, gradient=_splat_partials, batching=folded)
COORD_GRAD = Primitive(
    "WarpOpsCoordGrad", portable=portable.coord_grad, gradient=_coord_grad_partials, batching=_batching_with_fill
)
SAMPLE_GRAD = Primitive(
    "WarpOpsSampleGrad", portable=portable.sample_grad, gradient=_sample_grad_partials, batching=_batching_with_fill
)
