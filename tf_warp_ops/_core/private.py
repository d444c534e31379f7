"""Everything that the package takes from outside TensorFlow's public API. ruff bans such imports elsewhere.

A release of TensorFlow may move any of these, so this is the file to read when a new one breaks the import.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.eager.context import context as eager_context
from tensorflow.python.eager.context import eager_mode as eagerly
from tensorflow.python.eager.forwardprop_util import pack_tangents, push_forwardprop_state
from tensorflow.python.eager.record import should_record_backprop
from tensorflow.python.framework.config import disable_op_determinism
from tensorflow.python.framework.op_def_registry import get as op_definition
from tensorflow.python.framework.ops import gradient_registry
from tensorflow.python.ops.control_flow_ops import get_enclosing_xla_context
from tensorflow.python.ops.gradients_util import PossibleTapeGradientTypes
from tensorflow.python.ops.parallel_for import pfor
from tensorflow.python.saved_model.save_context import save_context

__all__ = [
    "SavedModel",
    "disable_op_determinism",
    "eager_context",
    "eagerly",
    "get_enclosing_xla_context",
    "op_definition",
    "pack_tangents",
    "push_forwardprop_state",
    "should_record_backprop",
    "xla_dynamic_update_slice",
]


def count_tapes(tensors: Sequence[tf.Tensor]) -> int:
    """How many tapes are recording any of `tensors`: 0, 1, or 2 for more. A persistent one counts as two."""
    return int(PossibleTapeGradientTypes(list(tensors)))


def has_gradient(name: str) -> bool:
    return name in gradient_registry.list()


def pop_gradient(name: str) -> Callable[..., Any]:
    """Takes a gradient function out of TensorFlow's registry, which would otherwise keep it for ever."""
    return gradient_registry._registry.pop(name)["type"]


def register_batching(name: str, rule: Callable[[Any], list[tf.Tensor]]) -> None:
    """Makes `rule` give the stacked results of the raw op `name` under `tf.vectorized_map`, in place of any other."""
    pfor._pfor_converter_registry.pop(name, None)
    pfor.RegisterPFor(name)(lambda loop: [pfor.wrap(x, True) for x in rule(loop)])


def run_each_iteration(loop: Any) -> list[tf.Tensor]:
    """The stacked results of an op that is being vectorised, from a loop."""
    return [result.t for result in pfor._fallback_converter(loop)]


def hide_from_autograph(function: Callable[..., Any]) -> None:
    """Unlike `do_not_convert`, this mark adds no wrapper, whose time an eager call would notice."""
    function.autograph_info__ = None  # type: ignore[attr-defined]


def device_scope() -> str:
    """The device that `tf.device` has asked for here, or an empty string."""
    if tf.executing_eagerly():
        return eager_context().device_name
    scopes = tf.compat.v1.get_default_graph()._device_functions_outer_to_inner
    return "".join(getattr(scope, "_spec", tf.DeviceSpec()).to_string() for scope in scopes[-1:])


def enclosing_graphs(graph: Any) -> Iterator[Any]:
    """A graph, and those of the functions, branches and loops that it is being traced in."""
    while graph is not None and (graph.building_function or not tf.compat.v1.executing_eagerly_outside_functions()):
        yield graph
        graph = getattr(graph, "outer_graph", None)


def set_saveable(condition: object, reason: str) -> None:
    """Makes saving the functions that are being traced fail with `reason` whenever `condition` is false."""
    for graph in enclosing_graphs(tf.compat.v1.get_default_graph()):
        if getattr(graph, "_saveable", None) is True:
            graph._saveable = condition
            graph._saving_errors.add(reason)


class _FreshPolicy:
    """A policy for saving variables that acts as the default one, and equals no other."""

    def _save_variable_devices(self) -> bool:
        return False

    _expand_distributed_variables = _save_variable_devices


def tracing_afresh() -> AbstractContextManager[None]:
    """Inside, each `tf.function` is traced anew, and nothing outside uses that trace.

    This is how saving has its own traces: the policy is part of the key of TensorFlow's cache.
    """
    options = tf.saved_model.SaveOptions()
    options.experimental_variable_policy = _FreshPolicy()
    return save_context(options)


class _Lite:
    """The parts of TFLite's converter. TensorFlow means to drop them, so they are imported only when they are used."""

    @property
    def schema(self) -> Any:
        return importlib.import_module("tensorflow.lite.python.schema_py_generated")

    @property
    def ConverterError(self) -> type[Exception]:
        return importlib.import_module("tensorflow.lite.python.convert_phase").ConverterError

    def read(self, content: bytes) -> Any:
        from tensorflow.lite.tools.flatbuffer_utils import read_model_from_bytearray

        return read_model_from_bytearray(content)

    def write(self, model: Any) -> bytes:
        from tensorflow.lite.tools.flatbuffer_utils import convert_object_to_bytearray

        return bytes(convert_object_to_bytearray(model))

    def calibrate(self, content: bytes, examples: Sequence[Sequence[Any]]) -> bytes:
        """The model with the range of each float tensor."""
        from tensorflow.lite.python.optimize import calibrator

        return calibrator.Calibrator(calibrator.add_intermediate_tensors(content)).calibrate(lambda: iter(examples))

    def quantise(self, calibrated: bytes, spared: Sequence[str]) -> bytes:
        """The model in int8, but for the ops whose outputs are named in `spared`."""
        from tensorflow.lite.python.convert import mlir_quantize

        return mlir_quantize(calibrated, denylisted_nodes=list(spared))


lite = _Lite()
