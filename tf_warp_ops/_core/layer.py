"""What the layers share, under Keras 3 and `tf_keras` alike."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.library import build_info

L = TypeVar("L", bound=type)


def register(layer: L) -> L:
    """Lets Keras files name a layer. They name its module too, so that is the public one wherever its source is."""
    layer.__module__ = "tf_warp_ops.layers"
    tf.keras.utils.register_keras_serializable("tf_warp_ops")(layer)
    return layer


def _plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, list | tuple | tf.TensorShape):
        return tuple(_plain(item) for item in value)
    return _plain(np.asarray(value).tolist()) if isinstance(value, np.ndarray | np.generic | tf.Tensor) else value


def _map_shapes(function: Any, shapes: Any) -> Any:
    if isinstance(shapes, tf.TensorShape) or all(size is None or isinstance(size, int) for size in shapes):
        return function(shapes)
    return [_map_shapes(function, shape) for shape in shapes]


class _Options:
    """Holds a layer's options out of sight of Keras, which would wrap and track a dict."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = {name: _plain(value) for name, value in values.items()}


class OpLayer(tf.keras.layers.Layer):
    """A function as a layer. Images follow the dtype policy, and coordinates keep their precision."""

    INPUTS: tuple[str, ...]
    OPTIONAL_INPUTS = 0
    IMAGE_INPUTS = 1

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        kwargs["autocast"] = False
        super().__init__(**kwargs)
        self._options = _Options(options)
        for name, value in self.options.items():
            setattr(self, name, value)
        info = build_info()
        if info["native"] and not (info["xla"] and (info["cuda"] or not tf.config.list_physical_devices("GPU"))):
            self.supports_jit = False

    @property
    def options(self) -> dict[str, Any]:
        return dict(self._options.values)

    def apply(self, *tensors: Any) -> tf.Tensor:
        raise NotImplementedError

    def _to_compute_type(self, x: Any) -> tf.Tensor:
        x = tf.convert_to_tensor(x)
        return tf.cast(x, self.compute_dtype) if x.dtype.is_floating else x

    def call(self, inputs: Any) -> tf.Tensor:
        tensors = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if not len(self.INPUTS) - self.OPTIONAL_INPUTS <= len(tensors) <= len(self.INPUTS):
            raise ValueError(f"{type(self).__name__} takes [{', '.join(self.INPUTS)}], got {len(tensors)} tensor(s).")
        images = tf.nest.map_structure(self._to_compute_type, tensors[: self.IMAGE_INPUTS])
        return self.apply(*images, *tensors[self.IMAGE_INPUTS :])

    def _trace(self, specs: Any) -> tf.Tensor:
        return (
            tf.function(lambda inputs: self.call(inputs), autograph=False)
            .get_concrete_function(specs)
            .structured_outputs
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        return tuple(self._trace(_map_shapes(tf.TensorSpec, input_shape)).shape)

    def compute_output_spec(self, inputs: Any) -> Any:
        """For Keras 3, which would otherwise assume the compute type for integer images too."""
        output = self._trace(tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs))
        return tf.keras.KerasTensor(tuple(output.shape), output.dtype.name)

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config()) | self.options
