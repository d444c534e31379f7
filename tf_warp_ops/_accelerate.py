"""Puts our kernels behind TensorFlow's own image ops."""

from __future__ import annotations

import functools
import threading
import warnings
from typing import Any

from tf_warp_ops._core import gpus, library, private

# The layers of Keras 3 that turn XLA off because of an op that `accelerate` takes. RandomCrop has a second reason: its
# seed decides where a slice starts, so XLA takes the seed for a constant, and compiles every step anew.
_RANDOM_LAYERS = {"RandomPerspective", "RandomRotation", "RandomShear", "RandomTranslation", "RandomZoom"}

_lock = threading.Lock()


@functools.cache
def _take_over() -> tuple[list[str], bool]:
    """The names of the ops that were taken, and whether XLA now compiles them on every device."""
    if library.ops is None:
        warnings.warn(f"tf_warp_ops.accelerate() changes nothing. {library.problem}", RuntimeWarning, stacklevel=3)
        return [], False
    unserved = gpus.unserved()
    names = library.replace_stock_kernels(serves_gpus=not unserved)
    # Eager calls and traced functions would keep the kernels that they have.
    private.eager_context().clear_kernel_cache()
    if problem := unserved or library.xla_problem:
        where = "on the GPU" if unserved else "under XLA"
        warnings.warn(f"tf_warp_ops.accelerate() changes nothing {where}. {problem}", RuntimeWarning, stacklevel=3)
    return names, not problem


def _layers_of(model: Any, names: set[str]) -> list[Any]:
    """The layers at any depth that are of one of Keras 3's classes of these names, which not every version has."""
    return [
        layer
        for layer in model._flatten_layers()
        if any(kind.__module__.startswith("keras.") and kind.__name__ in names for kind in type(layer).__mro__)
    ]


def _random_layers(model: Any) -> list[Any]:
    if not hasattr(model, "_flatten_layers"):
        if callable(model) or hasattr(model, "signatures"):
            return []
        raise TypeError(f"accelerate takes Keras models or layers, each as an argument, got a {type(model).__name__}.")
    # AugMix holds some of them, and XLA cannot compile its own random numbers.
    barred = {id(layer) for mix in _layers_of(model, {"AugMix"}) for layer in mix._flatten_layers()}
    return [layer for layer in _layers_of(model, _RANDOM_LAYERS) if id(layer) not in barred]


def accelerate(*models: Any) -> list[str]:
    """Gives TensorFlow's own resize, projective transform, mirror pad and crop ops our kernels.

    It holds for the rest of the process: in eager mode, graphs, `tf.data` and XLA, on the CPU and the GPU. Results
    are those of TensorFlow's CPU kernels. Graphs keep their stock ops, so what is saved afterwards needs nothing of
    this package. It may be called again, at any time and from any thread.

    Args:
      *models: Keras models or layers. Keras turns XLA off for a whole model that holds a layer such as
        `RandomRotation` or `RandomZoom`. This turns it back on for those layers; compile the model afterwards.

    Returns:
      The names of the ops that were taken. Without the native library there are none, and it warns once.

    >>> "ResizeBicubic" in tf_warp_ops.accelerate()
    True
    """
    layers = [layer for model in models for layer in _random_layers(model)]
    with _lock:
        names, compiles = _take_over()
    if compiles:
        for layer in layers:
            layer.supports_jit = True
    return list(names)
