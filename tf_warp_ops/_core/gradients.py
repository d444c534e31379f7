"""What the families' gradient rules and portable twins share."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import private
from tf_warp_ops._core.capabilities import purpose
from tf_warp_ops._core.dtypes import SHORT_SUM, cast, sum_type
from tf_warp_ops._core.forward_mode import inner_tape
from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.primitive import Node, Partials
from tf_warp_ops._core.shapes import dims, spatial
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat


def differentiated(options: dict[str, Any], component: int) -> dict[str, Any]:
    """`options`, with the attribute `order` raised by one for one component of the coordinates."""
    order = list(options["order"] or ())
    order += [0] * (component + 1 - len(order))
    order[component] += 1
    return options | {"order": order}


def size_input(x: tf.Tensor, data_format: DataFormat) -> tf.Tensor:
    """The spatial size of `x`, as a raw op takes it."""
    if x.shape.rank is not None:
        return host_input(spatial(dims(x), data_format))
    shape = tf.shape(x)
    return shape[1:-1] if data_format == CHANNELS_LAST else shape[2:]


def sizes_input(tensors: list[tf.Tensor], *axes: int) -> tf.Tensor:
    """The sizes along `axes` of each of `tensors`, as a raw op takes them."""
    shapes = [tf.shape(x) if x.shape.rank is None else dims(x) for x in tensors]
    return host_input([shape[axis] for shape in shapes for axis in axes])


def with_shape_of(gradient: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    gradient.set_shape(x.shape)
    return gradient


def sum_if_shared(gradient: tf.Tensor, coords: tf.Tensor) -> tf.Tensor:
    """Sums over the batch if one batch element of `coords` served all of it."""
    batch = coords.shape[0] if coords.shape.rank else None
    if batch is None:
        return with_shape_of(
            tf.reduce_sum(gradient, tf.range(tf.cast(tf.equal(tf.shape(coords)[0], 1), tf.int32)), keepdims=True),
            coords,
        )
    if batch != 1 or gradient.shape[0] == 1:
        return gradient
    # On a CPU, TensorFlow adds along a leading axis term by term.
    terms = cast(gradient, tf.float64) if (gradient.shape[0] or 0) > SHORT_SUM else gradient
    return cast(tf.reduce_sum(terms, 0, keepdims=True), gradient.dtype)


def total(x: tf.Tensor) -> tf.Tensor:
    """The sum of all elements, taken in float32 at least."""
    return cast(tf.reduce_sum(x if x.dtype.is_complex else cast(x, sum_type(x.dtype))), x.dtype)


def dense(gradient: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    """`tf.convert_to_tensor` would warn about a gather's gradient of unknown or large size."""
    if isinstance(gradient, tf.IndexedSlices):
        return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, gradient.dense_shape[0])
    return gradient


def pullback(function: Callable[..., Any], inputs: Sequence[tf.Tensor], upstream: Any) -> list[tf.Tensor]:
    """The gradients of `sum(upstream * function(*inputs))`. This is how the twin of a gradient op is made."""
    copies = [tf.identity(x) for x in inputs]  # They are distinct, even if one tensor was given twice.
    with inner_tape(copies) as tape:
        outputs = tf.nest.flatten(function(*copies))
    gradients: Any = tape.gradient(outputs, copies, tf.nest.flatten(upstream), tf.UnconnectedGradients.ZERO)
    return [with_shape_of(dense(gradient), x) for gradient, x in zip(gradients, inputs, strict=True)]


def as_partials(names: Sequence[str], gradients: Sequence[Any]) -> Partials:
    """For gradients that are made together, whichever of them are needed."""
    return {name: (lambda gradient=gradient: gradient) for name, gradient in zip(names, gradients, strict=True)}


def through(function: Callable[..., Any], node: Node, upstream: Sequence[tf.Tensor | None]) -> Partials:
    """The gradient of a node, taken through a `function` of its inputs that gives the same outputs by other ops."""

    def used_outputs(*inputs: tf.Tensor) -> list[tf.Tensor]:
        return [x for x, grad in zip(tf.nest.flatten(function(*inputs)), upstream, strict=True) if grad is not None]

    given = [grad for grad in upstream if grad is not None]
    return as_partials(list(node.inputs), pullback(used_outputs, list(node.inputs.values()), given))


def keeps_custom_gradients() -> bool:
    """A converted file has no gradients, and a rewritten SavedModel has no place to register another."""
    return purpose() not in ("onnx", "tflite", "stored_graph")


def custom_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """`tf.custom_gradient`, without its leak.

    In a graph, TensorFlow enters the gradient function of each call in a global registry, and with it the graph and
    every variable that the graph uses. Here the graphs own that function, and the entry goes when they do.
    """
    decorated = tf.custom_gradient(function)  # noqa: TID251

    def call(*inputs: tf.Tensor) -> Any:
        if tf.executing_eagerly():
            return decorated(*inputs)
        if not keeps_custom_gradients():
            return function(*inputs)[0]
        # In a branch, the gradient cannot read a tensor of the enclosing graph, but it can read a copy.
        results = decorated(*map(tf.identity, inputs))
        _hand_to_graphs(tf.nest.flatten(results)[0].op)
        return results

    return call


def _hand_to_graphs(op: Any) -> None:
    name = op.get_attr("_gradient_op_type").decode()
    gradient = private.pop_gradient(name)
    # The body of a loop or a branch may be rebuilt from its definition, so the graphs around it are owners too.
    for graph in private.enclosing_graphs(op.graph):
        graph._warp_ops_gradients = (gradient, getattr(graph, "_warp_ops_gradients", None))
    tf.RegisterGradient(name)(_weakly(gradient))
    weakref.finalize(gradient, private.pop_gradient, name).atexit = False


def _weakly(function: Callable[..., Any]) -> Callable[..., Any]:
    proxy = weakref.proxy(function)
    return lambda *arguments: proxy(*arguments)
