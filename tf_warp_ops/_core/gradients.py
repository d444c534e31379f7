"""What the families' gradient functions share. A gradient is made of raw ops, so every order exists.

A gradient that nobody needs is not computed: a tape says which inputs it does not watch, and a
graph prunes the ops and outputs that it does not use.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.python.framework.ops import gradient_registry

from tf_warp_ops._core.forward_mode import inner_tape
from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.shapes import cast, dims, spatial, sum_type
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat

Gradients: TypeAlias = "list[tf.Tensor | None]"


Attributes: TypeAlias = dict[str, Any]


Partials: TypeAlias = "dict[str, Callable[[], Any]]"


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


def differentiated(options: Attributes, component: int) -> Attributes:
    """`options`, differentiated once more along one component."""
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
    return tf.reduce_sum(gradient, 0, keepdims=True) if batch == 1 and gradient.shape[0] != 1 else gradient


def total(x: tf.Tensor) -> tf.Tensor:
    """The sum of all elements, taken in float32 at least."""
    return cast(tf.reduce_sum(x if x.dtype.is_complex else cast(x, sum_type(x.dtype))), x.dtype)


def second_derivatives(
    forward: Callable[..., tf.Tensor], inputs: list[tf.Tensor], grads: Sequence[tf.Tensor | None]
) -> Gradients:
    """The gradients of an op that gives those of `forward`, whose arguments and upstream gradient are `inputs`."""
    *arguments, upstream = inputs
    with inner_tape(inputs) as outer:
        with inner_tape(arguments) as inner:
            output = forward(*arguments)
        firsts: Any = inner.gradient(output, arguments, [upstream])
    dense = [tf.zeros_like(x) if g is None else tf.convert_to_tensor(g) for x, g in zip(firsts, grads, strict=True)]
    seconds: Any = outer.gradient(firsts, inputs, dense, tf.UnconnectedGradients.ZERO)
    return seconds


def has_gradient(name: str) -> bool:
    return name in gradient_registry.list()


def register_gradient(name: str) -> Callable[[Callable[..., Gradients]], Callable[..., Gradients]]:
    """A decorator that registers the gradient function of the raw op `name`, unless an earlier import has."""
    return (lambda function: function) if has_gradient(name) else tf.RegisterGradient(name)


def register_trilinear(
    name: str, partials: Callable[..., Partials], inputs: tuple[str, ...], output: str, listed: str | None = None
) -> None:
    """Registers the gradient of an op that is one partial derivative of a multilinear form.

    The op's gradients are the form's other partial derivatives. `partials(op, **tensors)` gets the op's leading
    `inputs`, and the upstream gradient under the name `output`, and gives a function for each name. The one that is
    `listed` is a list of as many tensors as the attribute `N` says, and so is its derivative.
    """

    @register_gradient(name)
    def gradient(op: Any, *grads: tf.Tensor) -> Gradients:
        given = {output: [tf.convert_to_tensor(x) for x in grads]}
        places, end = {}, 0
        for each in inputs:
            places[each] = range(end, end := end + (op.get_attr("N") if each == listed else 1))
            given[each] = [op.inputs[i] for i in places[each]]
        makers = partials(op, **{each: xs if each == listed else xs[0] for each, xs in given.items()})
        skipped = getattr(op, "skip_input_indices", None) or ()
        gradients: Gradients = []
        for each, place in places.items():
            needed = any(i not in skipped and not op.inputs[i].dtype.is_integer for i in place)
            gradients += tf.nest.flatten(makers[each]()) if needed else [None] * len(place)
        return gradients + [None] * (len(op.inputs) - end)
