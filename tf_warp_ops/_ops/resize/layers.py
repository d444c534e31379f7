"""Resizing as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import type_name
from tf_warp_ops._core.layer import OpLayer, layer_format, register
from tf_warp_ops._core.types import DataFormat, DTypeLike
from tf_warp_ops._ops.resize import functions
from tf_warp_ops._ops.resize.options import Alignment, Interpolation, check_options
from tf_warp_ops._ops.resize.sizes import check_one_of, factors


@register
class Resize(OpLayer):
    """`resize` of one tensor. Its `dtype` is called `output_dtype` here, as Keras has taken that name.

    >>> tf_warp_ops.layers.Resize((2, 5))(tf.ones([1, 4, 4, 3])).shape.as_list()
    [1, 2, 5, 3]
    """

    FUNCTION = functions.resize
    INPUTS = ("images",)

    def __init__(
        self,
        size: Sequence[int] | None = None,
        interpolation: Interpolation = "linear",
        align: Alignment = "half_pixel",
        antialias: bool = False,
        data_format: DataFormat | None = None,
        scale_factor: float | Sequence[float] | None = None,
        output_dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        options = check_options(interpolation, align, antialias, data_format)
        check_one_of(size, scale_factor)
        if size is None:
            factors(scale_factor)
        sizes = {"size": None if size is None else args.size_list(size, least=1), "scale_factor": scale_factor}
        super().__init__(sizes | options._asdict() | {"output_dtype": type_name(output_dtype)}, **kwargs)
