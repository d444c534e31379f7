"""Quantises the weights and features of a TFLite model, and leaves its geometry in float32.

A float becomes a position by passing through `floor` or one of its kin. So geometry is whatever leads to such an op,
back to the layer with weights that it came from, and whatever is worked out from geometry and constants alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_warp_ops._core.private import lite

_ROUNDING = ("FLOOR", "FLOOR_DIV", "FLOOR_MOD", "CEIL", "ROUND")
# These are layers with weights if one of their first two inputs is a constant float tensor.
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D", "CONV_3D_TRANSPOSE", "FULLY_CONNECTED")
_WEIGHTED += ("BATCH_MATMUL", "GATHER", "UNIDIRECTIONAL_SEQUENCE_LSTM")  # type: ignore[assignment]


class _Graph:
    def __init__(self, model: Any, graph: Any) -> None:
        self._model, self.tensors, self.operators = model, graph.tensors, graph.operators or []

    def floats(self, indices: Sequence[int]) -> list[int]:
        return [i for i in indices if i >= 0 and self.tensors[i].type == lite.schema.TensorType.FLOAT32]

    def data(self, index: int) -> Any:
        """The bytes of a constant, or None."""
        data = self._model.buffers[self.tensors[index].buffer].data
        return data if data is not None and len(data) else None

    def _is(self, operator: Any, names: Sequence[str]) -> bool:
        code = self._model.operatorCodes[operator.opcodeIndex]
        return max(code.builtinCode, code.deprecatedBuiltinCode) in [
            getattr(lite.schema.BuiltinOperator, x) for x in names
        ]

    def _has_weights(self, operator: Any) -> bool:
        return self._is(operator, _WEIGHTED) and any(self.data(i) is not None for i in self.floats(operator.inputs[:2]))

    def geometry(self) -> tuple[list[Any], list[Any]]:
        """The operators that work out geometry, and the others. They are stored in the order in which they run."""
        plain = [operator for operator in self.operators if not self._has_weights(operator)]
        tensors, chosen = set[int](), set[int]()
        for operator in reversed(plain):
            if self._is(operator, _ROUNDING) or tensors.intersection(operator.outputs):
                chosen.add(id(operator))
                tensors.update(self.floats(operator.inputs))
        for operator in plain:
            if id(operator) in chosen or all(
                i in tensors or self.data(i) is not None for i in self.floats(operator.inputs)
            ):
                chosen.add(id(operator))
                tensors.update(operator.outputs)
        return [x for x in self.operators if id(x) in chosen], [x for x in self.operators if id(x) not in chosen]


def to_int8(model: Any, examples: Sequence[Sequence[Any]]) -> Any:
    model, spared = lite.read(lite.calibrate(lite.write(model), examples)), []
    for graph in (_Graph(model, each) for each in model.subgraphs):
        geometry, others = graph.geometry()
        spared += [graph.tensors[i].name.decode() for operator in geometry for i in operator.outputs]
        # The quantiser spares only ops with one output by name, and any op whose tensors have no range.
        shared = {i for operator in others for i in (*operator.inputs, *operator.outputs)}
        for index in {i for operator in geometry for i in graph.floats([*operator.inputs, *operator.outputs])} - shared:
            graph.tensors[index].quantization = None
    return lite.read(lite.quantise(lite.write(model), spared))


def _halved(model: Any, graph: Any, index: int, values: Any) -> Any:
    """Stores a constant in float16, and returns the operator that widens it into its old tensor."""
    schema, wide = lite.schema, graph.tensors[index]
    half, buffer, operator = schema.TensorT(), schema.BufferT(), schema.OperatorT()
    buffer.data = values.astype(np.float16).view(np.uint8)
    half.shape, half.type, half.name = wide.shape, schema.TensorType.FLOAT16, wide.name + b"_half"
    half.buffer, wide.buffer = len(model.buffers), 0
    operator.opcodeIndex, operator.inputs, operator.outputs = (
        len(model.operatorCodes) - 1,
        [len(graph.tensors)],
        [index],
    )
    model.buffers.append(buffer)
    graph.tensors.append(half)
    return operator


def to_float16(model: Any) -> None:
    widen = lite.schema.OperatorCodeT()
    widen.builtinCode = widen.deprecatedBuiltinCode = lite.schema.BuiltinOperator.DEQUANTIZE
    widen.version = 3  # The first that takes float16.
    model.operatorCodes.append(widen)
    for each in model.subgraphs:
        graph = _Graph(model, each)
        kept, used = ({i for x in operators for i in graph.floats(x.inputs)} for operators in graph.geometry())
        constants = {i: np.frombuffer(graph.data(i), np.float32) for i in used - kept if graph.data(i) is not None}
        # A single number is a setting rather than a weight.
        weights = {i: x for i, x in constants.items() if x.size > 1 and np.abs(x).max() <= np.finfo(np.float16).max}
        each.operators = [*(_halved(model, each, i, x) for i, x in weights.items()), *graph.operators]
    held = {tensor.buffer for each in model.subgraphs for tensor in each.tensors}
    for i in set(range(len(model.buffers))) - held - {entry.buffer for entry in model.metadata or ()}:
        model.buffers[i].data = None
