"""A raw op, declared once with all that Python adds to it: a portable twin, a gradient and a batching rule."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

import tensorflow as tf

from tf_warp_ops._core import library, private, stock_gradients
from tf_warp_ops._core.arguments import whole_numbers
from tf_warp_ops._core.capabilities import is_portable, note_native_trace, portable, purpose
from tf_warp_ops._core.host import host_input

P = ParamSpec("P")
R = TypeVar("R")

Partials: TypeAlias = Mapping[str, Callable[[], Any]]
"""For each input that has a gradient, by its name in the op's definition, a function that makes that gradient."""

PRIMITIVES: dict[str, Primitive[..., Any]] = {}
"""Every primitive, by the name of its raw op."""

# The type attribute of an input that kernels read on the host, such as a size. Such an input comes last.
_HOST_TYPE = "I"


class Primitive(Generic[P, R]):
    """A raw op. Calling it runs the op, or its twin where stock ops are wanted.

    Both take the op's inputs in order, and its attributes by name. Sizes are a list, or a list of pairs, whose
    entries are numbers or scalar tensors.

    Args:
      name: That of the raw op.
      portable: Computes the same from stock ops, for every value of the attributes.
      gradient: Takes a `Node` and the upstream gradient of each output, and returns `Partials`. Only those that
        something needs are made. They consist of raw ops or stock ones, so every order exists.
      batching: Takes a `Node` and the state of `tf.vectorized_map`, and returns the stacked outputs.
      onnx: Computes the same with operators of ONNX's own, or returns None where they would give other values.
      wrappers: The loaded library that defines the op, if that is not the package's main one.
    """

    def __init__(
        self,
        name: str,
        *,
        portable: Callable[P, R],
        gradient: Callable[..., Partials],
        batching: Callable[[Node, Any], list[tf.Tensor]],
        onnx: Callable[..., R | None] | None = None,
        wrappers: Any = None,
    ) -> None:
        self.name, self.portable, self._onnx, self._gradient = name, portable, onnx, gradient
        PRIMITIVES[name] = self
        if library.ops is None:
            return
        self.definition = private.op_definition(name)
        self._wrapper = getattr(wrappers or library.ops, re.sub(r"(?<=[a-z])>?(?=[A-Z])", "_", name).lower())
        inputs = self.definition.input_arg
        self.takes_sizes = inputs[-1].type_attr == _HOST_TYPE
        inferred = {attribute for each in inputs for attribute in (each.type_attr, each.number_attr)}
        self.attribute_names = [each.name for each in self.definition.attr if each.name not in inferred]
        private.register_batching(name, lambda loop: batching(Node(self, loop.op), loop))
        if not private.has_gradient(name):  # It has one if the package is imported a second time.
            tf.RegisterGradient(name)(self._differentiate)

    def __call__(self, *inputs: P.args, **attributes: P.kwargs) -> R:
        if not is_portable():
            return self._run(inputs, attributes)
        if self._onnx and purpose() == "onnx" and (result := self._onnx(*inputs, **attributes)) is not None:
            return result
        return self.portable(*inputs, **attributes)

    def native(self, *inputs: Any, **attributes: Any) -> R:
        """The raw op itself, which is what a gradient calls. Its sizes may also be one tensor."""
        return self._run(inputs, attributes)

    def _run(self, inputs: tuple[Any, ...], attributes: Mapping[str, Any]) -> R:
        if not tf.executing_eagerly():
            note_native_trace()
        if self.takes_sizes and not isinstance(inputs[-1], tf.Tensor):
            return self._wrapper(*inputs[:-1], host_input(inputs[-1]), **attributes)
        return self._wrapper(*inputs, **attributes)

    def _differentiate(self, op: Any, *upstream: Any) -> list[tf.Tensor | None]:
        stock_gradients.register_under_xla()
        node = Node(self, op)
        dense = [x if x is None else tf.convert_to_tensor(x) for x in upstream]
        listed = self.definition.output_arg[0].number_attr
        partials = self._gradient(node, dense) if listed else self._gradient(node, *dense)
        gradients: list[tf.Tensor | None] = []
        for name, places in node.places.items():
            if name in partials and node.needs(name):
                gradients += tf.nest.flatten(partials[name]())
            else:
                gradients += [None] * len(places)
        return gradients


class Node:
    """One call of a raw op, in a graph or on a tape."""

    def __init__(self, primitive: Primitive[..., Any], op: Any) -> None:
        self.primitive, self._op = primitive, op
        self.places: dict[str, range] = {}
        """The positions among the op's tensors of each of its inputs, which has several if it is a list."""
        start = 0
        for each in primitive.definition.input_arg:
            count = op.get_attr(each.number_attr) if each.number_attr else 1
            self.places[each.name] = range(start, start + count)
            start += count
        self.inputs = self.by_name(op.inputs)
        values = {name: op.get_attr(name) for name in primitive.attribute_names}
        self.attributes: dict[str, Any] = {
            name: x.decode() if isinstance(x, bytes) else x for name, x in values.items()
        }
        # A tape says which inputs it does not watch. `tf.gradients` does not, and leaves it to pruning.
        self.knows_needs = hasattr(op, "skip_input_indices")

    @property
    def outputs(self) -> list[tf.Tensor]:
        return list(self._op.outputs)

    def by_name(self, tensors: Sequence[tf.Tensor]) -> dict[str, Any]:
        """Tensors in the order of the op's own, as its arguments."""
        arguments: dict[str, Any] = {}
        for each in self.primitive.definition.input_arg:
            listed = [tensors[i] for i in self.places[each.name]]
            arguments[each.name] = listed if each.number_attr else listed[0]
        return arguments

    def options(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: self.attributes[name] for name in names}

    def needs(self, name: str) -> bool:
        """Whether the gradient of an input may be needed."""
        skipped = getattr(self._op, "skip_input_indices", None) or ()
        return any(i not in skipped and not self._op.inputs[i].dtype.is_integer for i in self.places[name])

    def run(self, arguments: Mapping[str, Any], **overrides: Any) -> list[tf.Tensor]:
        """The outputs of the same op on other arguments."""
        return tf.nest.flatten(self.primitive.native(*arguments.values(), **(self.attributes | overrides)))

    def rebuild(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """The outputs of this node on `tensors`, from stock ops."""
        arguments = list(self.by_name(tensors).values())
        if self.primitive.takes_sizes:
            arguments[-1] = whole_numbers("size", arguments[-1])
        with portable():
            return tf.nest.flatten(self.primitive(*arguments, **self.attributes))
