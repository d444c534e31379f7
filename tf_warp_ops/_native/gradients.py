"""Gradients of the raw ops. Each is made of raw ops, so every order exists.

A gradient that nobody needs is not computed: a tape says which inputs it does not watch, and a
graph prunes the ops and outputs that it does not use.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

from tf_warp_ops._library import ops
from tf_warp_ops._native.host import host_input
from tf_warp_ops._options import CHANNELS_LAST, Lookup, Resizing, Sampling, Window
from tf_warp_ops._shapes import (
    apply_rows,
    cast,
    channel_axis,
    dims,
    image_shape,
    positions,
    reorder,
    spatial,
    sum_type,
    with_denominator,
)

Gradients: TypeAlias = "list[tf.Tensor | None]"
Attributes: TypeAlias = dict[str, Any]

SAMPLING = (*Sampling._fields, "order")
LOOKUP = (*Lookup._fields, "order")


def attributes(op: Any, names: tuple[str, ...]) -> Attributes:
    values = {name: op.get_attr(name) for name in names}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def wanted(op: Any, *makers: Callable[[], tf.Tensor]) -> Gradients:
    """The gradient of each leading input that is wanted, and None for the others."""
    skipped = getattr(op, "skip_input_indices", None) or ()
    gradients = [
        None if i in skipped or x.dtype.is_integer else make()
        for i, (x, make) in enumerate(zip(op.inputs, makers, strict=False))
    ]
    return gradients + [None] * (len(op.inputs) - len(makers))


def _raised(how: Attributes, component: int) -> Attributes:
    """`how`, differentiated once more along one component."""
    order = [*(how["order"] or ()), 0, 0, 0][:3]
    order[component] += 1
    return how | {"order": order}


def _size(x: tf.Tensor, data_format: str) -> tf.Tensor:
    if x.shape.rank is not None:
        return host_input(spatial(dims(x), data_format))
    shape = tf.shape(x)
    return shape[1:-1] if data_format == CHANNELS_LAST else shape[2:]


def _like(gradient: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    gradient.set_shape(x.shape)
    return gradient


def _unshare(gradient: tf.Tensor, coords: tf.Tensor) -> tf.Tensor:
    """Sums over the batch if one item of `coords` served all of it."""
    batch = coords.shape[0] if coords.shape.rank else None
    if batch is None:
        return _like(
            tf.reduce_sum(gradient, tf.range(tf.cast(tf.equal(tf.shape(coords)[0], 1), tf.int32)), keepdims=True),
            coords,
        )
    return tf.reduce_sum(gradient, 0, keepdims=True) if batch == 1 and gradient.shape[0] != 1 else gradient


def _total(x: tf.Tensor) -> tf.Tensor:
    return cast(tf.reduce_sum(x if x.dtype.is_complex else cast(x, sum_type(x.dtype))), x.dtype)


# Sampling


def _matrix_gradient(slopes: tf.Tensor, matrix: tf.Tensor, indexing: str) -> tf.Tensor:
    """From each point's gradient `[N, *size, R]` to that of the matrix that placed it."""
    size = dims(slopes)[1:-1]
    rank = len(size)
    if matrix.shape[1] != rank:
        placed = apply_rows(with_denominator(matrix, rank), reorder(positions(size, matrix.dtype), indexing))
        # Where the denominator is zero, so are the slopes.
        denominator = tf.where(tf.equal(placed[..., rank:], 0), tf.ones((), matrix.dtype), placed[..., rank:])
        along = -tf.reduce_sum(slopes * placed[..., :rank], -1, keepdims=True) / denominator
        slopes = tf.concat([slopes, along], -1) / denominator
    # TensorFlow sums a middle axis slowly. The adjoint of a corner-aligned resize reads the slopes at
    # the speed of memory, and keeps their sum and their first moments.
    if not all(isinstance(n, int) and n > 0 for n in size):  # Resizing needs a pixel.
        size = [n + 1 for n in size]
        slopes = tf.pad(slopes, [[0, 0], *[[0, 1]] * rank, [0, 0]])
    coarse = [n // 16 + 2 for n in size]
    slopes = ops.warp_ops_resize_adjoint(slopes, host_input(coarse), align="corners")
    spacings = [tf.cast(n - 1, matrix.dtype) / tf.cast(m - 1, matrix.dtype) for n, m in zip(size, coarse, strict=True)]
    places = [index * spacing for index, spacing in zip(positions(coarse, matrix.dtype), spacings, strict=True)]
    homogeneous = apply_rows(tf.eye(rank + 1, batch_shape=[1], dtype=matrix.dtype), reorder(places, indexing))
    moments = tf.reduce_sum(slopes[..., tf.newaxis] * homogeneous[..., tf.newaxis, :], list(range(1, rank + 1)))
    return moments[:, : dims(matrix)[1]]


class _Sampled:
    """The gradients of `sum(values * sample(images, coords, fill))`."""

    def __init__(
        self, images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, values: tf.Tensor, how: Attributes
    ) -> None:
        self.images, self.coords, self.fill, self.how = images, coords, fill, how
        self.values = tf.convert_to_tensor(values)

    def in_images(self) -> tf.Tensor:
        return _like(
            ops.warp_ops_splat(self.values, self.coords, _size(self.images, self.how["data_format"]), **self.how),
            self.images,
        )

    def _from_slopes(self, slopes: tf.Tensor) -> tf.Tensor:
        if self.how["source"] == "matrix":
            slopes = _matrix_gradient(slopes, self.coords, self.how["indexing"])
        return _unshare(slopes, self.coords)

    def in_coords(self) -> tf.Tensor:
        if self.how["interpolation"].startswith("nearest"):
            return tf.zeros_like(self.coords)
        return self._from_slopes(ops.warp_ops_coord_grad(self.images, self.coords, self.fill, self.values, **self.how))

    def in_both(self) -> tuple[tf.Tensor, tf.Tensor]:
        to_images, slopes = ops.warp_ops_sample_grad(self.images, self.coords, self.fill, self.values, **self.how)
        return to_images, self._from_slopes(slopes)

    def in_fill(self) -> tf.Tensor:
        batch, data_format = dims(self.images)[0], self.how["data_format"]
        blank = tf.zeros(image_shape(batch, spatial(dims(self.images), data_format), 1, data_format), self.images.dtype)
        return _total(self.values * self.in_values(blank, tf.ones_like(self.fill)))

    def in_values(self, images: tf.Tensor, fill: tf.Tensor) -> tf.Tensor:
        size = _size(self.values, self.how["data_format"])
        return ops.warp_ops_sample(images, self.coords, fill, size, mark_missing=False, **self.how)


@tf.RegisterGradient("WarpOpsSample")
def _sample_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    term = _Sampled(op.inputs[0], op.inputs[1], op.inputs[2], grad, attributes(op, SAMPLING))
    # Only a tape says what it needs; tf.gradients relies on pruning, which XLA does op by op.
    if {0, 1} & set(getattr(op, "skip_input_indices", (0,)) or ()) or term.how["interpolation"] != "linear":
        return wanted(op, term.in_images, term.in_coords, term.in_fill)
    to_images, to_coords = term.in_both()
    return wanted(op, lambda: to_images, lambda: to_coords, term.in_fill)


@tf.RegisterGradient("WarpOpsSplat")
def _splat_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    values, coords = op.inputs[:2]
    term = _Sampled(tf.convert_to_tensor(grad), coords, tf.zeros((), values.dtype), values, attributes(op, SAMPLING))
    return wanted(op, lambda: _like(term.in_values(term.images, term.fill), values), term.in_coords)


@tf.RegisterGradient("WarpOpsSampleGrad")
def _sample_grad_gradient(op: Any, to_images: tf.Tensor | None, to_coords: tf.Tensor | None) -> Gradients:
    """The op is a Splat and a CoordGrad of the same values."""
    _, coords, fill, values = op.inputs
    parts: list[Gradients] = [] if to_coords is None else [_coord_grad_gradient(op, to_coords)]
    if to_images is not None:
        term = _Sampled(tf.convert_to_tensor(to_images), coords, tf.zeros_like(fill), values, attributes(op, SAMPLING))
        parts.append([None, term.in_coords(), None, _like(term.in_values(term.images, term.fill), values)])
    present = [[part[i] for part in parts if part[i] is not None] for i in range(len(op.inputs))]
    return [tf.add_n(terms) if terms else None for terms in present]


@tf.RegisterGradient("WarpOpsCoordGrad")
def _coord_grad_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    """Component k of the op is `sum(values * sample)` with the order of k raised."""
    images, coords, fill, values = op.inputs
    how = attributes(op, SAMPLING)
    if how["interpolation"].startswith("nearest"):
        return [tf.zeros_like(x) for x in op.inputs]
    components = tf.unstack(
        grad, images.shape.rank - 2, channel_axis(how["data_format"]) if how["source"] == "flow" else -1
    )
    scales = [
        tf.expand_dims(cast(component, values.dtype), channel_axis(how["data_format"])) for component in components
    ]
    terms = [_Sampled(images, coords, fill, values * scale, _raised(how, k)) for k, scale in enumerate(scales)]
    return wanted(
        op,
        lambda: tf.add_n([term.in_images() for term in terms]),
        lambda: tf.add_n([term.in_coords() for term in terms]),
        lambda: tf.add_n([term.in_fill() for term in terms]),
        lambda: _like(
            tf.add_n([scale * term.in_values(images, fill) for scale, term in zip(scales, terms, strict=True)]), values
        ),
    )


# Correlation: the three ops are the partial derivatives of one form, so each one's gradients are the other two.


def _window_gradients(op: Any, **known: tf.Tensor) -> dict[str, Callable[[], tf.Tensor]]:
    how = attributes(op, Window._fields)
    return {
        "volume": lambda: ops.warp_ops_window_dot(known["a"], known["b"], **how),
        "a": lambda: ops.warp_ops_window_gather(known["volume"], known["b"], **how),
        "b": lambda: ops.warp_ops_window_scatter(known["volume"], known["a"], **how),
    }


def _lookup_gradients(op: Any, **known: tf.Tensor) -> dict[str, Callable[[], tf.Tensor]]:
    how = attributes(op, LOOKUP)
    volume, a, b, coords = (known[name] for name in ("volume", "a", "b", "coords"))

    def slope(component: int) -> tf.Tensor:
        derivative = ops.warp_ops_lookup_dot(a, b, coords, **_raised(how, component))
        return tf.reduce_sum(cast(volume, coords.dtype) * cast(derivative, coords.dtype), -1)

    return {
        "volume": lambda: ops.warp_ops_lookup_dot(a, b, coords, **how),
        "a": lambda: ops.warp_ops_lookup_gather(volume, b, coords, **how),
        "b": lambda: _like(ops.warp_ops_lookup_scatter(volume, a, coords, _size(b, CHANNELS_LAST), **how), b),
        "coords": lambda: _unshare(tf.stack([slope(0), slope(1)], -1), coords),
    }


def _register_form(
    name: str, partials: Callable[..., dict[str, Callable[[], tf.Tensor]]], inputs: tuple[str, ...], output: str
) -> None:
    @tf.RegisterGradient(name)
    def gradient(op: Any, grad: tf.Tensor) -> Gradients:
        makers = partials(op, **dict(zip(inputs, op.inputs, strict=False)), **{output: tf.convert_to_tensor(grad)})
        return wanted(op, *(makers[each] for each in inputs))


_register_form("WarpOpsWindowDot", _window_gradients, ("a", "b"), "volume")
_register_form("WarpOpsWindowGather", _window_gradients, ("volume", "b"), "a")
_register_form("WarpOpsWindowScatter", _window_gradients, ("volume", "a"), "b")
_register_form("WarpOpsLookupDot", _lookup_gradients, ("a", "b", "coords"), "volume")
_register_form("WarpOpsLookupGather", _lookup_gradients, ("volume", "b", "coords"), "a")
_register_form("WarpOpsLookupScatter", _lookup_gradients, ("volume", "a", "coords"), "b")


# Resize and pad: an op and its adjoint are each other's gradient.


@tf.RegisterGradient("WarpOpsResize")
def _resize_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    images, how = op.inputs[0], attributes(op, Resizing._fields)
    return wanted(
        op, lambda: _like(ops.warp_ops_resize_adjoint(grad, _size(images, how["data_format"]), **how), images)
    )


@tf.RegisterGradient("WarpOpsResizeAdjoint")
def _resize_adjoint_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    images, how = op.inputs[0], attributes(op, Resizing._fields)
    return wanted(
        op, lambda: _like(ops.warp_ops_resize(grad, _size(images, how["data_format"]), images.dtype, **how), images)
    )


@tf.RegisterGradient("WarpOpsPad")
def _pad_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    x, constant, paddings = op.inputs
    boundary = op.get_attr("boundary")

    def in_constant() -> tf.Tensor:
        border = ops.warp_ops_pad(tf.zeros_like(x, tf.bool), True, paddings, boundary)
        return _total(tf.where(border, grad, tf.zeros_like(constant)))

    return wanted(op, lambda: _like(ops.warp_ops_pad_adjoint(grad, paddings, boundary), x), in_constant)


@tf.RegisterGradient("WarpOpsPadAdjoint")
def _pad_adjoint_gradient(op: Any, grad: tf.Tensor) -> Gradients:
    padded, paddings = op.inputs
    return wanted(
        op, lambda: _like(ops.warp_ops_pad(grad, tf.zeros((), padded.dtype), paddings, op.get_attr("boundary")), padded)
    )
