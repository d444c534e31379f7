"""Rewrites a SavedModel so that each of our raw ops becomes a call of a function of stock ops.

It works on the protocol buffer, so variables, signatures and everything else stay as they were.
"""

from __future__ import annotations

import importlib
import math
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import library, private
from tf_warp_ops._core.capabilities import Purpose, stock_ops_for
from tf_warp_ops._core.primitive import PRIMITIVES, Node
from tf_warp_ops._core.stock import filled, opaque_range, opaque_zero

_UNKNOWN = tf.TensorShape(None)  # type: ignore[arg-type]
_FILE = "saved_model.pb"
# No list of axes is this long, and an op that takes such a list needs it as a constant.
_LONG = 32


def read(folder: Path) -> Any:
    if not (folder / _FILE).is_file():
        raise ValueError(f"{folder} is not the folder of a SavedModel: it has no {_FILE}.")
    model = private.SavedModel.FromString((folder / _FILE).read_bytes())
    types = {node.op for node in all_nodes(model)}
    if any(name.startswith("Addons>") for name in types):
        importlib.import_module("tf_warp_ops.addons")
    if library.ops is None and any(name.startswith(("WarpOps", "Addons>")) for name in types):
        raise RuntimeError(f"Reading the native ops of {folder} takes the library of tf_warp_ops. {library.problem}")
    return model


def all_nodes(model: Any) -> Iterator[Any]:
    for graph in (each.graph_def for each in model.meta_graphs):
        yield from graph.node
        for function in graph.library.function:
            yield from function.node_def


def _output_starts(node: Any) -> dict[str, int]:
    """Where each named output, which may be a list, starts among all the tensors that a node gives."""
    starts, count = {}, 0
    for each in private.op_definition(node.op).output_arg:
        starts[each.name] = count
        if each.type_list_attr:
            count += len(node.attr[each.type_list_attr].list.type)
        else:
            count += _StoredOp(node).get_attr(each.number_attr) if each.number_attr else 1
    return starts


class _Body:
    """The nodes of a graph, which names a tensor `node:index`, or of a function, which says `node:output:index`."""

    def __init__(self, nodes: Any, function: Any = None) -> None:
        self.nodes, self._function = nodes, function
        self._by_name = {node.name: node for node in nodes}
        self._arguments = {}
        for i, argument in enumerate(function.signature.input_arg if function else ()):
            recorded = function.arg_attr[i].attr if i in function.arg_attr else {}
            shapes = recorded["_output_shapes"].list.shape if "_output_shapes" in recorded else []
            if "_input_shapes" in function.attr:
                shapes = function.attr["_input_shapes"].list.shape[i:]
            self._arguments[argument.name] = tf.TensorShape(shapes[0]) if shapes else _UNKNOWN, argument.type

    def _index(self, node: Any, parts: Sequence[str]) -> int:
        if len(parts) < 3:
            return int(parts[1]) if len(parts) == 2 else 0
        return _output_starts(node)[parts[1]] + int(parts[2])

    def shape(self, tensor: str) -> tf.TensorShape:
        parts = tensor.split(":")
        if len(parts) == 1 and tensor in self._arguments:
            return self._arguments[tensor][0]
        node = self._by_name[parts[0]]
        if "_output_shapes" not in node.attr:
            return _UNKNOWN
        return tf.TensorShape(node.attr["_output_shapes"].list.shape[self._index(node, parts)])

    def constant(self, tensor: str) -> Any:
        node = self._by_name.get(tensor.split(":")[0])
        return tf.make_ndarray(node.attr["value"].tensor) if node is not None and node.op == "Const" else None

    def anchor(self) -> tuple[str, tf.TensorSpec] | None:
        """A float argument of the function, from which to work out an `opaque_zero`."""
        for name, (shape, dtype) in self._arguments.items():
            if tf.as_dtype(dtype).is_floating and shape.rank:
                return name, tf.TensorSpec(shape, dtype)
        return None

    def replace(self, node: Any, inputs: Sequence[str], function: Any) -> None:
        """Makes `node` a call of a concrete `function`."""
        starts = _output_starts(node)
        shapes, controls = node.attr.get("_output_shapes"), [x for x in node.input if x.startswith("^")]
        call = tf.compat.v1.NodeDef(name=node.name, op="PartitionedCall", input=[*inputs, *controls])
        call.attr["f"].func.name = function.function_def.signature.name
        for key, tensors in (("Tin", function.inputs), ("Tout", function.outputs)):
            call.attr[key].list.type[:] = [x.dtype.as_datatype_enum for x in tensors]
        if shapes:
            call.attr["_output_shapes"].CopyFrom(shapes)
        node.CopyFrom(call)
        if self._function is None:
            return
        pattern = re.compile(rf"{re.escape(node.name)}:(\w+):(\d+)")

        def renamed(tensor: str) -> str:
            found = pattern.fullmatch(tensor)
            return f"{node.name}:output:{starts[found[1]] + int(found[2])}" if found else tensor

        for other in self.nodes:
            other.input[:] = map(renamed, other.input)
        self._function.ret.update({key: renamed(tensor) for key, tensor in self._function.ret.items()})


class _StoredOp:
    """What `Node` reads of an op, from its stored form, which leaves out attributes that have their default."""

    def __init__(self, node: Any) -> None:
        self._definition = private.op_definition(node.op)
        self._attributes = {each.name: node.attr.get(each.name, each.default_value) for each in self._definition.attr}
        self.inputs = [x for x in node.input if not x.startswith("^")]

    def get_attr(self, name: str) -> Any:
        value = self._attributes[name]
        kind = value.WhichOneof("value")
        if kind == "list":
            return [*value.list.i, *value.list.f, *value.list.b]
        return tf.as_dtype(value.type) if kind == "type" else getattr(value, kind)

    def types(self) -> Iterator[tf.DType]:
        for each in self._definition.input_arg:
            dtype = self.get_attr(each.type_attr) if each.type_attr else tf.as_dtype(each.type)
            yield from [dtype] * (self.get_attr(each.number_attr) if each.number_attr else 1)


def _traced(graph: Any, name: str, function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Any:
    """A concrete function, which is also added to the library of `graph`."""

    def scoped(*xs: tf.Tensor) -> Any:
        with tf.name_scope(name):
            return function(*xs)

    scoped.__name__ = f"lowered_{uuid.uuid4().hex[:8]}"
    traced: Any = tf.function(scoped, autograph=False).get_concrete_function(*specs)
    with tf.Graph().as_default() as scratch:
        traced.add_to_graph(scratch)
    graph.library.function.extend(scratch.as_graph_def(add_shapes=True).library.function)
    return traced


def _lower(graph: Any, body: _Body, node: Any) -> None:
    op, primitive = _StoredOp(node), PRIMITIVES[node.op]
    specs = {x: tf.TensorSpec(body.shape(x), dtype) for x, dtype in zip(op.inputs, op.types(), strict=True)}
    fed = [x for x in specs if body.constant(x) is None]

    def rebuilt(*xs: tf.Tensor) -> list[tf.Tensor]:
        given = dict(zip(fed, xs, strict=True))
        results = Node(primitive, op).rebuild(
            [given[x] if x in given else tf.constant(body.constant(x)) for x in op.inputs]
        )
        return [tf.identity(x) for x in results]

    function = _traced(graph, node.name, rebuilt, [specs[x] for x in fed])
    body.replace(node, fed, function)


def _hide_from_folding(graph: Any, body: _Body, node: Any) -> None:
    """Keeps a converter from storing a long range or a large fill, and the image of positions that is made from it."""
    values, anchor = [body.constant(x) for x in _StoredOp(node).inputs], body.anchor()
    if anchor is None or any(x is None for x in values):
        return
    if node.op == "Range" and [values[0], values[2]] == [0, 1] and values[1] > _LONG and values[1].dtype == "int32":
        make = lambda x: opaque_range(int(values[1]), opaque_zero(x))  # noqa: E731
    elif node.op == "Fill" and math.prod(values[0]) > _LONG**2 and values[1].dtype == "float32":
        make = lambda x: filled(values[0].tolist(), values[1], tf.float32, opaque_zero(x))  # noqa: E731
    else:
        return
    body.replace(node, [anchor[0]], _traced(graph, node.name, make, [anchor[1]]))


def lower(folder: Path, purpose: Purpose) -> None:
    model = read(folder)
    if not any(node.op in PRIMITIVES for node in all_nodes(model)) and purpose == "stored_graph":
        return
    for meta_graph in model.meta_graphs:
        graph = meta_graph.graph_def
        for body in [_Body(graph.node), *(_Body(each.node_def, each) for each in graph.library.function)]:
            for node in body.nodes:
                with stock_ops_for(purpose):
                    if node.op in PRIMITIVES:
                        _lower(graph, body, node)
                    elif node.op in ("Range", "Fill") and purpose != "stored_graph":
                        _hide_from_folding(graph, body, node)
        listed = meta_graph.meta_info_def.stripped_op_list.op
        for i in reversed([i for i, definition in enumerate(listed) if definition.name in PRIMITIVES]):
            del listed[i]
    (folder / _FILE).write_bytes(model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is a checksum of the old file, and is optional.
