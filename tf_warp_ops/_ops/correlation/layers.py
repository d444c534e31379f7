"""Layers that build cost volumes."""

from __future__ import annotations

from typing import Any

from tf_warp_ops._core.layer import OpLayer, layer_format, register
from tf_warp_ops._core.types import DataFormat
from tf_warp_ops._ops.correlation import functions
from tf_warp_ops._ops.correlation.options import Displacement, Normalization, cost_options, window_options


@register
class Correlation(OpLayer):
    """`correlation` of `[a, b]`.

    >>> x = tf.ones([1, 6, 6, 8])
    >>> tf_warp_ops.layers.Correlation(displacement=2)([x, x]).shape.as_list()
    [1, 6, 6, 25]
    """

    FUNCTION = functions.correlation
    INPUTS = ("a", "b")
    CAST_INPUTS = 2

    def __init__(
        self,
        displacement: Displacement = 4,
        dilation: int = 1,
        groups: int = 1,
        normalize: Normalization = "mean",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        window_options(displacement, dilation, groups, normalize, data_format)
        super().__init__(
            {
                "displacement": displacement,
                "dilation": dilation,
                "groups": groups,
                "normalize": normalize,
                "data_format": data_format,
            },
            **kwargs,
        )


@register
class CorrelationCost(OpLayer):
    """`correlation_cost` of `[input_a, input_b]`, with TensorFlow Addons' constructor.

    >>> x = tf.ones([1, 6, 6, 8])
    >>> tf_warp_ops.layers.CorrelationCost(1, 2, 1, 2, 2, "channels_last")([x, x]).shape.as_list()
    [1, 6, 6, 9]
    """

    FUNCTION = functions.correlation_cost
    INPUTS = ("input_a", "input_b")
    CAST_INPUTS = 2

    def __init__(
        self,
        kernel_size: int,
        max_displacement: int,
        stride_1: int,
        stride_2: int,
        pad: int,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        options: dict[str, Any] = {
            "kernel_size": kernel_size,
            "max_displacement": max_displacement,
            "stride_1": stride_1,
            "stride_2": stride_2,
            "pad": pad,
            "data_format": data_format,
        }
        cost_options(**options)
        super().__init__(options, **kwargs)
