"""What the layers share, under Keras 3 and `tf_keras` alike."""

from __future__ import annotations

import functools
import warnings
from typing import Any, TypeVar, cast

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.arguments import DATA_FORMATS, choice, is_symbolic
from tf_warp_ops._core.library import build_info
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat

L = TypeVar("L", bound=type)


def register(layer: L) -> L:
    """Lets Keras files name a layer. They name its module too, so that is the public one wherever its source is."""
    layer.__module__ = "tf_warp_ops.layers"
    tf.keras.utils.register_keras_serializable("tf_warp_ops")(layer)
    return layer


class _NotGiven(str):
    pass


DEFAULT_FORMAT = cast(DataFormat, _NotGiven(CHANNELS_LAST))
"""The default of a layer's `data_format`: "channels_last", in a form that tells it from one that was given."""


def layer_format(data_format: DataFormat | None) -> DataFormat:
    """A layer's `data_format`, where None stands for Keras's setting."""
    setting = tf.keras.backend.image_data_format()
    if data_format is DEFAULT_FORMAT and setting != CHANNELS_LAST:
        _warn_of_default_format()
    return choice("data_format", setting if data_format is None else data_format, DATA_FORMATS)


@functools.cache
def _warn_of_default_format() -> None:
    warnings.warn(
        'Keras is set to "channels_first", but the layers of tf_warp_ops default to "channels_last". '
        "Give them data_format=None to follow Keras, or name the format.",
        stacklevel=4,
    )


def check_keras_backend() -> None:
    if (name := tf.keras.backend.backend()) != "tensorflow":
        raise RuntimeError(
            f"tf_warp_ops runs TensorFlow ops, but Keras's backend is {name}. "
            "Set KERAS_BACKEND=tensorflow before Keras is imported."
        )


def check_same_keras(x: Any) -> None:
    """Refuses a symbolic tensor of `tf_keras` when `tf.keras` is Keras 3, and the other way round."""
    if not is_symbolic(x):
        return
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
        check_keras_backend()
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

    @property
    def keywords(self) -> dict[str, Any]:
        """The options by the function's names for them."""
        return {"dtype" if name == "output_dtype" else name: value for name, value in self.options.items()}

    def apply(self, *tensors: Any) -> tf.Tensor:
        raise NotImplementedError

    def _to_compute_type(self, x: Any) -> tf.Tensor:
        x = tf.convert_to_tensor(x)
        return tf.cast(x, self.compute_dtype) if x.dtype.is_floating else x

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for x in tf.nest.flatten(args):
            check_same_keras(x)
        return super().__call__(*args, **kwargs)

    def call(self, inputs: Any) -> tf.Tensor:
        tensors = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        if not len(self.INPUTS) - self.OPTIONAL_INPUTS <= len(tensors) <= len(self.INPUTS):
            raise ValueError(f"{type(self).__name__} takes [{', '.join(self.INPUTS)}], got {len(tensors)} tensor(s).")
        images = tf.nest.map_structure(self._to_compute_type, tensors[: self.IMAGE_INPUTS])
        return self.apply(*images, *tensors[self.IMAGE_INPUTS :])

    def _trace(self, specs: Any) -> Any:
        return (
            tf.function(lambda inputs: self.call(inputs), autograph=False)
            .get_concrete_function(specs)
            .structured_outputs
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        return tf.nest.map_structure(lambda x: tuple(x.shape), self._trace(_map_shapes(tf.TensorSpec, input_shape)))

    def compute_output_spec(self, inputs: Any) -> Any:
        """For Keras 3, which would otherwise assume the compute type for integer images too."""
        output = self._trace(tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs))
        return tf.nest.map_structure(lambda x: tf.keras.KerasTensor(tuple(x.shape), x.dtype.name), output)

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config()) | self.options
