"""Padding as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.layer import OpLayer, layer_format, register
from tf_warp_ops._core.shapes import image_shape
from tf_warp_ops._core.types import Boundary, DataFormat
from tf_warp_ops._ops.pad import functions


def pad_images(images: Any, paddings: Any, data_format: DataFormat, **options: Any) -> tf.Tensor:
    images = args.image("images", args.tensor("images", images), data_format)
    rank = images.shape.rank - 2
    if isinstance(paddings, int):
        paddings = (paddings,) * rank
    elif rank == 1 and len(paddings) == 2:
        paddings = (paddings,)
    if len(paddings) != rank:
        raise ValueError(f"paddings must have an entry for each of the {rank} spatial axes, got {paddings}.")
    pairs = [(entry, entry) if isinstance(entry, int) else entry for entry in paddings]
    return functions.pad(images, image_shape((0, 0), pairs, (0, 0), data_format), **options)


@register
class Pad(OpLayer):
    """`pad` of the spatial axes of one tensor.

    `paddings` reads as in `ZeroPadding2D` and its kin: one number for every side, or for each
    spatial axis one number or `(before, after)`.

    >>> tf_warp_ops.layers.Pad((1, 2), "edge")(tf.ones([1, 4, 4, 3])).shape.as_list()
    [1, 6, 8, 3]
    """

    FUNCTION = pad_images
    INPUTS = ("images",)

    def __init__(
        self,
        paddings: int | Sequence[int | Sequence[int]] = 1,
        mode: Boundary = "constant",
        constant_value: float = 0,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        data_format = layer_format(data_format)
        args.choice("mode", mode, args.BOUNDARIES)
        super().__init__(
            {
                "paddings": args.whole_numbers("paddings", paddings),
                "mode": mode,
                "constant_value": constant_value,
                "data_format": data_format,
            },
            **kwargs,
        )
