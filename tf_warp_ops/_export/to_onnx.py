"""From a SavedModel of stock ops to ONNX, through tf2onnx."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.onnx import MARKER
from tf_warp_ops._export.refusals import cannot_hold
from tf_warp_ops._export.sources import SIGNATURE

# tf2onnx writes opset 18 at most. Up to 20, which has `DeformConv` and `GridSample` in 3-D, its operators only grew.
_CONVERTED_OPSET, _OPSET, _IR_VERSION = 18, 20, 9
# Under this prefix, tf2onnx's optimiser leaves our operators alone. It would give `Resize` a layout that it refuses.
_PREFIX = "Own"


def _write_operator(graph: Any, node: Any, *_: Any) -> None:
    description, given = json.loads(node.get_attr_value("token")), iter(list(node.input))
    node.attr.clear()
    node.type = _PREFIX + description["operator"]
    graph.replace_inputs(node, [next(given) if is_given else "" for is_given in description["given"]])
    for name, value in description["attributes"].items():
        node.set_attr(name, value)


def _keep_selections(graph: Any, nodes: Sequence[Any]) -> Sequence[Any]:
    """tf2onnx would turn a selection of floats into products and a sum, through which a NaN would spread."""
    for node in nodes:
        if node.type in ("Select", "SelectV2") and graph.get_dtype(node.output[0]) in (1, 11):  # float32 and float64.
            node.set_attr("handles_nan", True)
    return nodes


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for inner in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from _graphs(inner)


def _shorten_names(model: Any, outputs: Sequence[str]) -> None:
    """The names of nested scopes take most of the bytes of a model with few weights."""
    names = {"": ""} | {each.name: each.name for each in model.graph.input}
    names |= {each.name: name for each, name in zip(model.graph.output, outputs, strict=True)}

    def short(name: str) -> str:
        return names.setdefault(name, f"t{len(names)}")

    for graph in _graphs(model.graph):
        for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            each.name = short(each.name)
        for node in graph.node:
            node.input[:], node.output[:] = [*map(short, node.input)], [*map(short, node.output)]
            node.name = "/".join([*node.name.split("/")[-2:-1], node.output[0]])


def convert(folder: Path, specs: Sequence[tf.TensorSpec], outputs: Sequence[str]) -> bytes:
    import onnx
    import tf2onnx

    loaded: Any = tf.saved_model.load(str(folder))

    def call(*xs: tf.Tensor) -> list[tf.Tensor]:
        results = loaded.signatures[SIGNATURE](**{str(spec.name): x for spec, x in zip(specs, xs, strict=True)})
        return [results[name] for name in outputs]

    logger = logging.getLogger("tf2onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # What it cannot convert is reported below.
    try:
        model, _ = tf2onnx.convert.from_function(
            tf.function(call, autograph=False),
            specs,
            _CONVERTED_OPSET,
            custom_op_handlers={MARKER: (_write_operator, [])},
            custom_rewriter=[_keep_selections],
        )
    finally:
        logger.setLevel(level)
    nodes = [node for graph in _graphs(model.graph) for node in graph.node]
    for node in nodes:
        node.op_type = node.op_type.removeprefix(_PREFIX)
        if node.op_type == "Reshape":  # Without this, a size of 0 stands for the size of the input.
            node.attribute.append(onnx.helper.make_attribute("allowzero", 1))
    if left := {node.op_type for node in nodes if not onnx.defs.has(node.op_type, node.domain)}:
        raise cannot_hold("ONNX", left, folder)
    next(each for each in model.opset_import if not each.domain).version = _OPSET
    model.ir_version = _IR_VERSION
    _shorten_names(model, outputs)
    return bytes(model.SerializeToString())


def load(path: Path, folder: Path, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[[Sequence[Any]], Any]:
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented as error:
        raise cannot_hold("ONNX Runtime", re.findall(r"implementation for (\w+)", str(error)), folder) from error
    used = {each.name for each in session.get_inputs()}
    return lambda values: session.run(list(outputs), {n: x for n, x in zip(inputs, values, strict=True) if n in used})
