"""Everything that the package takes from outside TensorFlow's public API. ruff bans such imports elsewhere.

A release of TensorFlow may move any of these, so this is the file to read when a new one breaks the import.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice
from tensorflow.python.eager.context import context as eager_context
from tensorflow.python.eager.forwardprop_util import pack_tangents, push_forwardprop_state
from tensorflow.python.framework.config import disable_op_determinism
from tensorflow.python.framework.op_def_registry import get as op_definition
from tensorflow.python.framework.ops import gradient_registry
from tensorflow.python.ops.control_flow_ops import get_enclosing_xla_context
from tensorflow.python.ops.parallel_for import pfor

__all__ = [
    "disable_op_determinism",
    "eager_context",
    "get_enclosing_xla_context",
    "op_definition",
    "pack_tangents",
    "push_forwardprop_state",
    "xla_dynamic_update_slice",
]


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
