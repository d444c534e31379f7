"""How a public function that is given symbolic Keras tensors becomes a layer of the model."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.arguments import is_symbolic
from tf_warp_ops._core.layer import OpLayer, register

# A stored model can name only what these modules export. That leaves out the functions that read and write files.
_MODULES = ("tf_warp_ops", "tf_warp_ops.addons.image", "tf_warp_ops.addons.image.utils")


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for entry in value:
            yield from _leaves(entry)
    else:
        yield value


def holds_symbolic(value: Any) -> bool:
    return any(map(is_symbolic, _leaves(value)))


def _exported(module: str, name: str) -> Callable[..., Any] | None:
    if module not in _MODULES or name not in importlib.import_module(module).__all__:
        return None
    function = getattr(importlib.import_module(module), name)
    return function if hasattr(function, "autograph_info__") else None  # The mark that `public` leaves.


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
        found = _exported(*function.rpartition(".")[::2])
        if found is None:
            raise ValueError(f"{function!r} is not a function of this version of tf_warp_ops that a model can hold.")
        # In a closure, Keras does not wrap and track the arguments.
        self._function = found
        self._arguments: Callable[[], dict[str, Any]] = lambda: arguments

    def call(self, inputs: Any) -> Any:
        def fill_in(value: Any) -> Any:
            return inputs[value["input"]] if isinstance(value, dict) else value

        return self._function(**{name: _replace(value, fill_in) for name, value in self._arguments().items()})

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"arguments": {name: _store(value) for name, value in self._arguments().items()}}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        arguments = {name: _restore(value) for name, value in config["arguments"].items()}
        return super().from_config(config | {"arguments": arguments})


def add_to_model(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The symbolic result of `function(*args, **kwargs)`."""
    arguments, inputs = dict(inspect.signature(function).bind(*args, **kwargs).arguments), []
    # Only Addons' own functions make it worth importing its stand-in, which claims its op names.
    modules = _MODULES if ".addons" in function.__module__ else _MODULES[:1]
    module = next((module for module in modules if _exported(module, function.__name__) is function), None)
    if module is None:
        raise TypeError(f"{function.__name__} cannot be part of a Keras model; call it outside one, as in tf.data.")

    def as_input(value: Any) -> Any:
        if not is_symbolic(value):
            return value
        inputs.append(value)
        return {"input": len(inputs) - 1}

    # Like a name scope, and unlike a layer's name, `name` may be used twice.
    name = (arguments.pop("name", None) or f"{function.__name__}_op").replace("/", "_")
    earlier = tf.keras.backend.get_uid(name) - 1
    arguments = {key: _replace(value, as_input) for key, value in arguments.items()}
    return FunctionCall(f"{module}.{function.__name__}", arguments, name=f"{name}_{earlier}" if earlier else name)(
        inputs
    )
