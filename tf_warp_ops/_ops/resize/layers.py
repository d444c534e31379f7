"""Resizing as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.layer import DEFAULT_FORMAT, OpLayer, layer_format, register
from tf_warp_ops._core.types import DataFormat
from tf_warp_ops._ops.resize import functions
from tf_warp_ops._ops.resize.options import Alignment, Interpolation, check_options


@register
class Resize(OpLayer):
    """`resize` of one tensor.

    >>> tf_warp_ops.layers.Resize((2, 5))(tf.ones([1, 4, 4, 3])).shape.as_list()
    [1, 2, 5, 3]
    """

    INPUTS = ("images",)

    def __init__(
        self,
        size: Sequence[int],
        interpolation: Interpolation = "linear",
        align: Alignment = "half_pixel",
        antialias: bool = False,
        data_format: DataFormat | None = DEFAULT_FORMAT,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        options = check_options(interpolation, align, antialias, data_format)
        super().__init__({"size": args.size_list(size, least=1), **options._asdict()}, **kwargs)

    def apply(self, *tensors: Any) -> tf.Tensor:
        return functions.resize(*tensors, **self.options)
