"""What the layers share, under Keras 3 and `tf_keras` alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.arguments import DATA_FORMATS, choice, is_symbolic
from tf_warp_ops._core.batch_axis import in_model
from tf_warp_ops._core.capabilities import capabilities
from tf_warp_ops._core.types import DataFormat
from tf_warp_ops._stored import calls as stored

L = TypeVar("L", bound=type)

FORMAT_VERSION = 3
"""Of the configs that new layers write. Those of formats 1 and 2 hold no number."""


def register(layer: L) -> L:
    """Lets Keras files name a layer. They name its module too, so that is the public one wherever its source is."""
    layer.__module__ = "tf_warp_ops.layers"
    tf.keras.utils.register_keras_serializable("tf_warp_ops")(layer)
    return layer


def layer_format(data_format: DataFormat | None) -> DataFormat:
    """A layer's `data_format`, where None stands for Keras's setting."""
    given = tf.keras.backend.image_data_format() if data_format is None else data_format
    return choice("data_format", given, DATA_FORMATS)


def check_keras_backend() -> None:
    if (name := tf.keras.backend.backend()) != "tensorflow":
        raise RuntimeError(
            f"tf_warp_ops runs TensorFlow ops, but Keras's backend is {name}. "
            "Set KERAS_BACKEND=tensorflow before Keras is imported."
        )


def check_same_keras(x: Any) -> None:
    """Refuses a symbolic tensor of `tf_keras` when `tf.keras` is Keras 3, and the other way round."""
    theirs, ours = (cls.__module__.partition(".")[0] for cls in (type(x), tf.keras.layers.Layer))
    if theirs != ours:
        raise TypeError(
            f"This symbolic tensor is from {theirs}, but tf_warp_ops follows tf.keras, which is {ours} here. "
            f"{'Set' if theirs == 'tf_keras' else 'Unset'} TF_USE_LEGACY_KERAS=1 before TensorFlow is imported."
        )


def _plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, list | tuple | tf.TensorShape):
        return tuple(_plain(item) for item in value)
    return _plain(np.asarray(value).tolist()) if isinstance(value, np.ndarray | np.generic | tf.Tensor) else value


def listed_shapes(shape: Any) -> list[list[int | None]]:
    """The shapes of a list of inputs, or of a single one."""
    return [list(each.shape) for each in tf.nest.flatten(_map_shapes(tf.TensorSpec, shape))]


def _map_shapes(function: Any, shapes: Any) -> Any:
    if isinstance(shapes, tf.TensorShape) or all(size is None or isinstance(size, int) for size in shapes):
        return function(shapes)
    return [_map_shapes(function, shape) for shape in shapes]


class _Options:
    """Holds a layer's options out of sight of Keras, which would wrap and track a dict."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = {name: _plain(value) for name, value in values.items()}


class Layer(tf.keras.layers.Layer):
    """The base of all our layers. Keras casts none of their inputs, which would round coordinates.

    `options` are the constructor's checked arguments, which become attributes and make up the config.
    """

    def __init__(self, options: dict[str, Any], *, format_version: int = FORMAT_VERSION, **kwargs: Any) -> None:
        check_keras_backend()
        kwargs["autocast"] = False
        super().__init__(**kwargs)
        if format_version > FORMAT_VERSION:
            raise ValueError(f"This layer was stored in format {format_version}, by a later release of tf_warp_ops.")
        self.format_version = format_version
        self._options = _Options(options)
        for name, value in self.options.items():
            setattr(self, name, value)
        self._in_model = False
        # Where XLA would get stock ops, Keras does better to run the kernels without it.
        if capabilities().native and not capabilities().xla:
            self.supports_jit = False

    @property
    def options(self) -> dict[str, Any]:
        return dict(self._options.values)

    @property
    def is_migrated(self) -> bool:
        return self.format_version < FORMAT_VERSION

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for x in filter(is_symbolic, tf.nest.flatten([args, kwargs])):
            check_same_keras(x)
            self._in_model = True
        return super().__call__(*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config()) | self.options | {"format_version": self.format_version}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        layer = super().from_config(config)
        layer.format_version = config.get("format_version", 2)
        return layer


class OpLayer(Layer):
    """A function as a layer. Its tensors are the arguments `INPUTS`, and its options are the others."""

    FUNCTION: Callable[..., Any]
    INPUTS: tuple[str, ...]
    OPTIONAL_INPUTS = 0
    # The leading inputs that follow the dtype policy, because the layer multiplies them. A layer that only moves or
    # interpolates values keeps their type.
    CAST_INPUTS = 0

    def _to_compute_type(self, x: Any) -> tf.Tensor:
        x = tf.convert_to_tensor(x)
        return tf.cast(x, self.compute_dtype) if x.dtype.is_floating else x

    def _apply(self, function: Callable[..., Any], arguments: dict[str, Any], compute_dtype: str | None) -> Any:
        if self.is_migrated:
            return stored.call(function, arguments, compute_dtype)
        with in_model(self._in_model):
            return function(**arguments)

    def call(self, inputs: Any) -> tf.Tensor:
        tensors = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if not len(self.INPUTS) - self.OPTIONAL_INPUTS <= len(tensors) <= len(self.INPUTS):
            raise ValueError(f"{type(self).__name__} takes [{', '.join(self.INPUTS)}], got {len(tensors)} tensor(s).")
        tensors[: self.CAST_INPUTS] = tf.nest.map_structure(self._to_compute_type, tensors[: self.CAST_INPUTS])
        keywords = {"dtype" if name == "output_dtype" else name: value for name, value in self.options.items()}
        arguments = dict(zip(self.INPUTS, tensors, strict=False)) | keywords
        return self._apply(type(self).FUNCTION, arguments, self.compute_dtype)

    def _trace(self, specs: Any) -> Any:
        self._in_model = True  # Keras asks for shapes only of batches.
        traced = tf.function(lambda inputs: self.call(inputs), autograph=False).get_concrete_function(specs)
        return traced.structured_outputs

    def compute_output_shape(self, input_shape: Any) -> Any:
        specs = _map_shapes(tf.TensorSpec, input_shape)
        if dtype := self.options.get("output_dtype"):  # Images may always ask for their own type.
            first, *others = tf.nest.flatten(specs)
            specs = tf.nest.pack_sequence_as(specs, [tf.TensorSpec(first.shape, dtype), *others])
        return tf.nest.map_structure(lambda x: tuple(x.shape), self._trace(specs))

    def compute_output_spec(self, inputs: Any) -> Any:
        """For Keras 3, which would otherwise assume the compute type."""
        output = self._trace(tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs))
        return tf.nest.map_structure(lambda x: tf.keras.KerasTensor(tuple(x.shape), x.dtype.name), output)
