"""Migrates the calls of layers that were stored in formats 1 and 2, which today's functions would refuse or read anew.

What such a call meant depends on the shapes and types of its tensors, which a config does not hold. So the layer
keeps its format's number, also when it is saved again, and its arguments are rewritten when it is called.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core.batch_axis import flow_axes, in_model
from tf_warp_ops._core.shapes import Dim, dims, spatial
from tf_warp_ops._core.types import CHANNELS_LAST

_GEOMETRY = {
    *("angles", "boxes", "coords", "grid", "grids", "level", "locations", "matrix", "theta"),
    *("query_points", "train_points", "transform_matrices", "transforms"),
    *("dest_control_point_locations", "source_control_point_locations"),
}
# In these two functions, the names above mean something else.
_OTHER_GEOMETRY = {"stereo_lookup": {"x"}, "interpolate_bilinear": set[str]()}


def widened(value: Any) -> Any:
    """Geometry was taken in a half type."""
    if isinstance(value, list | tuple):
        return [widened(each) for each in value]
    return tf.cast(value, tf.float32) if getattr(value, "dtype", None) in (tf.float16, tf.bfloat16) else value


def _shape(value: Any) -> tf.TensorShape:
    return tf.convert_to_tensor(value).shape


def _volume_arguments(name: str, arguments: dict[str, Any]) -> list[str]:
    """Those that lack a batch axis, where a flow or a matrix made a tensor of rank 4 one volume."""
    tensors: list[str] = [key for key in ("images", "flow") if key in arguments]
    if name not in ("warp", "transform", "resize_flow") or len(_shape(arguments[tensors[0]])) != 4:
        return []
    if name == "transform":
        return tensors if _shape(arguments["matrix"])[-1] == 4 else []
    flow, batch = tf.convert_to_tensor(arguments["flow"]), _shape(arguments[tensors[0]])[0]
    if flow_axes("flow", flow, arguments.get("data_format", CHANNELS_LAST).lower(), batch).number != 3:
        return []
    return [key for key in tensors if len(_shape(arguments[key])) == 4]


def _floored(old: Dim, factor: float) -> Dim:
    if isinstance(old, int):
        return math.floor(old * factor)
    return tf.cast(tf.cast(old, tf.float64) * factor, tf.int32)


def _with_size(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A scaled size was floored even where it missed a whole number only by rounding."""
    given = tf.nest.flatten(arguments.get("scale_factor"))
    if any(each is None or tf.get_static_value(each) is None for each in given):
        return arguments
    factors = np.array([tf.get_static_value(each) for each in given], np.float64).reshape(-1)
    if not np.any(factors * 1024 % 1):  # Such products are exact.
        return arguments
    x = tf.convert_to_tensor(arguments["flow" if name == "resize_flow" else "images"])
    data_format = arguments.get("data_format", CHANNELS_LAST).lower()
    axes = len(factors) if np.ndim(arguments["scale_factor"]) else len(x.shape) - 2
    if name == "resize_flow":
        axes = flow_axes("flow", x, data_format).number or axes
    old = spatial([1, *dims(x)][-axes - 2 :], data_format)
    size = [_floored(n, float(factor)) for n, factor in zip(old, np.resize(factors, axes), strict=True)]
    return arguments | {"size": size, "scale_factor": None}


def call(function: Callable[..., Any], arguments: dict[str, Any], compute_dtype: str | None) -> Any:
    """What `function(**arguments)` gave in format 2. A layer cast its float images to its `compute_dtype`."""
    name = function.__name__
    geometry = _OTHER_GEOMETRY.get(name, _GEOMETRY)
    arguments = {key: widened(value) if key in geometry else value for key, value in arguments.items()}
    if compute_dtype and "images" in arguments and arguments["images"].dtype.is_floating:
        arguments["images"] = tf.cast(arguments["images"], compute_dtype)
    if name == "inside_mask":
        arguments["tolerance"] = 0
    if name == "correlation_lookup" and arguments.get("levels") == 4:
        arguments["levels"] = None
    unbatched = _volume_arguments(name, arguments)
    arguments |= {key: tf.expand_dims(arguments[key], 0) for key in unbatched}
    with in_model():  # Rank 3 was a batch of signals.
        result = function(**_with_size(name, arguments))
    return result[0] if unbatched else result
