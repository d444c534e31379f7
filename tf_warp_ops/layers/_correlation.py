"""Layers that build cost volumes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops import _correlation
from tf_warp_ops._options import CHANNELS_LAST
from tf_warp_ops.layers._base import OpLayer, register


@register
class Correlation(OpLayer):
    """`correlation` of `[a, b]`.

    >>> x = tf.ones([1, 6, 6, 8])
    >>> tf_warp_ops.layers.Correlation(displacement=2)([x, x]).shape.as_list()
    [1, 6, 6, 25]
    """

    INPUTS = ("a", "b")
    IMAGE_INPUTS = 2

    def __init__(
        self,
        displacement: int | Sequence[Sequence[int]] = 4,
        dilation: int = 1,
        groups: int = 1,
        normalize: str = "mean",
        data_format: str = CHANNELS_LAST,
        **kwargs: Any,
    ) -> None:
        _correlation.window_options(displacement, dilation, groups, normalize, data_format)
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

    def apply(self, *tensors: Any) -> tf.Tensor:
        return _correlation.correlation(*tensors, **self.options)


@register
class CorrelationCost(OpLayer):
    """`correlation_cost` of `[input_a, input_b]`, with TensorFlow Addons' constructor.

    >>> x = tf.ones([1, 6, 6, 8])
    >>> tf_warp_ops.layers.CorrelationCost(1, 2, 1, 2, 2, "channels_last")([x, x]).shape.as_list()
    [1, 6, 6, 9]
    """

    INPUTS = ("input_a", "input_b")
    IMAGE_INPUTS = 2

    def __init__(
        self,
        kernel_size: int,
        max_displacement: int,
        stride_1: int,
        stride_2: int,
        pad: int,
        data_format: str = CHANNELS_LAST,
        **kwargs: Any,
    ) -> None:
        options: dict[str, Any] = {
            "kernel_size": kernel_size,
            "max_displacement": max_displacement,
            "stride_1": stride_1,
            "stride_2": stride_2,
            "pad": pad,
            "data_format": data_format,
        }
        _correlation.cost_options(**options)
        super().__init__(options, **kwargs)

    def apply(self, *tensors: Any) -> tf.Tensor:
        return _correlation.correlation_cost(*tensors, **self.options)


@register
class CorrelationLookup(OpLayer):
    """`correlation_lookup` of `[a, b, coords]`, where `b` may be a list of levels.

    >>> x = tf.ones([1, 6, 6, 8])
    >>> tf_warp_ops.layers.CorrelationLookup(radius=1, levels=2)([x, x, x[..., :2]]).shape.as_list()
    [1, 6, 6, 18]
    """

    INPUTS = ("a", "b", "coords")
    IMAGE_INPUTS = 2

    def __init__(
        self,
        radius: int = 4,
        levels: int = 4,
        window_order: str = "xy",
        data_format: str = CHANNELS_LAST,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            {"radius": radius, "levels": levels, "window_order": window_order, "data_format": data_format}, **kwargs
        )

    def apply(self, *tensors: Any) -> tf.Tensor:
        return _correlation.correlation_lookup(*tensors, **self.options)
