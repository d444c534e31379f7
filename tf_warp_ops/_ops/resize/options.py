"""The checked options. Field names are those of the raw ops' attributes."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices
from tf_warp_ops._core.types import DataFormat

Interpolation: TypeAlias = Literal[
    "linear",
    "nearest",
    "cubic",
    "catmull_rom",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "mitchell",
    "area",
    "bspline",
    "bilinear",
    "trilinear",
    "bicubic",
    "mitchellcubic",
]
Alignment: TypeAlias = Literal["half_pixel", "corners", "asymmetric"]

INTERPOLATIONS = choices(
    Interpolation, bilinear="linear", trilinear="linear", bicubic="cubic", mitchellcubic="mitchell"
)
ALIGNMENTS = choices(Alignment)


class Resizing(NamedTuple):
    interpolation: Interpolation = "linear"
    align: Alignment = "half_pixel"
    antialias: bool = False
    data_format: DataFormat = "channels_last"


def check_options(interpolation: Interpolation, align: Alignment, antialias: bool, data_format: DataFormat) -> Resizing:
    options = Resizing(
        choice("interpolation", interpolation, INTERPOLATIONS),
        choice("align", align, ALIGNMENTS),
        args.flag("antialias", antialias),
        choice("data_format", data_format, args.DATA_FORMATS),
    )
    if options.antialias and (options.interpolation == "nearest" or options.align != "half_pixel"):
        raise ValueError(
            'antialias needs align="half_pixel" and an interpolation other than "nearest", '
            f"got {align!r} and {interpolation!r}."
        )
    if options.interpolation == "area" and options.align != "half_pixel":
        raise ValueError(f'interpolation="area" needs align="half_pixel", got {align!r}.')
    return options
