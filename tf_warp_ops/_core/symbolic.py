"""How a public function that is given symbolic Keras tensors becomes a layer of the model."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import registry
from tf_warp_ops._core.arguments import is_symbolic
from tf_warp_ops._core.layer import OpLayer, register

# Types that are known to be neither symbolic nor containers. Every eager call passes here, so they are remembered.
_plain: set[type] = {int}


def holds_symbolic(values: Iterable[Any]) -> bool:
    for x in values:
        if type(x) in _plain:
            continue
        if isinstance(x, (list, tuple)):
            if holds_symbolic(x):
                return True
        elif is_symbolic(x):
            return True
        else:
            _plain.add(type(x))
    return False


def _store(value: Any) -> Any:
    """An argument as JSON holds it. A dict stands for what JSON lacks, and `{"input": i}` for a layer's input."""
    if isinstance(value, list | tuple | tf.TensorShape):
        return [_store(entry) for entry in value]
    if isinstance(value, tf.DType | np.dtype | type):
        return {"type": value.name if isinstance(value, tf.DType) else np.dtype(value).name}
    if hasattr(value, "dtype"):
        array = np.asarray(value)
        numbers = array.astype(np.float64) if array.dtype.name == "bfloat16" else array
        kind = "array" if isinstance(value, np.ndarray | np.generic) else "tensor"
        return {kind: numbers.ravel().tolist(), "shape": list(array.shape), "type": array.dtype.name}
    return value


def _restore(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_restore(entry) for entry in value]
    if not isinstance(value, dict) or "input" in value:
        return value
    dtype = tf.as_dtype(value["type"])
    if "shape" not in value:
        return dtype
    array = np.array(value.get("array", value.get("tensor")), dtype.as_numpy_dtype).reshape(value["shape"])
    if "array" in value:
        return array
    with tf.init_scope():
        return tf.constant(array)


def _replace(value: Any, change: Callable[[Any], Any]) -> Any:
    return [_replace(entry, change) for entry in value] if isinstance(value, list | tuple) else change(value)


@register
class FunctionCall(OpLayer):
    """A call of the public `function`, given by its full name. Like `keras.ops`, it casts none of its inputs.

    Its config is a stored format: `arguments` holds the call's arguments by name, as `_store` writes them.
    """

    def __init__(self, function: str, arguments: dict[str, Any], **kwargs: Any) -> None:
        super().__init__({"function": function}, **kwargs)
        self._function = registry.find(function)
        # In a closure, Keras does not wrap and track the arguments.
        self._arguments: Callable[[], dict[str, Any]] = lambda: arguments

    def call(self, inputs: Any) -> Any:
        inputs = tf.nest.flatten(inputs)  # When `tf_keras` loads a model, it unpacks a list of one.

        def fill_in(value: Any) -> Any:
            return inputs[value["input"]] if isinstance(value, dict) else value

        arguments = {name: _replace(value, fill_in) for name, value in self._arguments().items()}
        return self._apply(self._function, arguments, None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"arguments": {name: _store(value) for name, value in self._arguments().items()}}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        arguments = {name: _restore(value) for name, value in config["arguments"].items()}
        return super().from_config(config | {"arguments": arguments})


def add_to_model(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The symbolic result of `function(*args, **kwargs)`."""
    arguments, inputs = dict(inspect.signature(function).bind(*args, **kwargs).arguments), []

    def as_input(value: Any) -> Any:
        if not is_symbolic(value):
            return value
        inputs.append(value)
        return {"input": len(inputs) - 1}

    # Like a name scope, and unlike a layer's name, `name` may be used twice.
    name = (arguments.pop("name", None) or f"{function.__name__}_op").replace("/", "_")
    earlier = tf.keras.backend.get_uid(name) - 1
    arguments = {key: _replace(value, as_input) for key, value in arguments.items()}
    layer = FunctionCall(registry.full_name(function), arguments, name=f"{name}_{earlier}" if earlier else name)
    return layer(inputs)
