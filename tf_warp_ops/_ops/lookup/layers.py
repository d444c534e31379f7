"""The lookup as a layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.layer import OpLayer, layer_format, register
from tf_warp_ops._core.types import DataFormat
from tf_warp_ops._ops.lookup import functions
from tf_warp_ops._ops.lookup.options import WindowOrder


@register
class CorrelationLookup(OpLayer):
    """`correlation_lookup` of `[a, b, coords]` or `[a, b, coords, pyramid]`, where `b` may be a list of levels.

    >>> x = tf.ones([1, 6, 6, 8])
    >>> tf_warp_ops.layers.CorrelationLookup(radius=1, levels=2)([x, x, x[..., :2]]).shape.as_list()
    [1, 6, 6, 18]
    """

    FUNCTION = functions.correlation_lookup
    INPUTS = ("a", "b", "coords", "pyramid")
    OPTIONAL_INPUTS = 1
    CAST_INPUTS = 2

    def __init__(
        self,
        radius: int = 4,
        levels: int | None = None,
        window_order: WindowOrder = "xy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        super().__init__(
            {"radius": radius, "levels": levels, "window_order": window_order, "data_format": data_format}, **kwargs
        )

    def _apply(self, function: Callable[..., Any], arguments: dict[str, Any], compute_dtype: str | None) -> Any:
        if "pyramid" in arguments:
            arguments["pyramid"] = tf.nest.map_structure(self._to_compute_type, arguments["pyramid"])
        return super()._apply(function, arguments, compute_dtype)
