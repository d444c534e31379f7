"""The checked options. Field names are those of the raw ops' attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, DataFormat, Indexing

Interpolation: TypeAlias = Literal["nearest", "linear", "cubic", "bspline", "bilinear", "trilinear", "bicubic"]
PaddingMode: TypeAlias = Literal[Boundary, "reflection"]
SplatMode: TypeAlias = Literal["sum", "average", "softmax"]
Source: TypeAlias = Literal["points", "flow", "matrix"]

INTERPOLATIONS = choices(Interpolation, bilinear="linear", trilinear="linear", bicubic="cubic")
PADDING_MODES = choices(PaddingMode) | args.BOUNDARIES
SPLAT_MODES = choices(SplatMode)


class Sampling(NamedTuple):
    interpolation: str = "linear"
    boundary: Boundary = "constant"
    source: Source = "points"
    units: Literal["pixels", "negated", "corners", "edges"] = "pixels"
    indexing: Indexing = "xy"
    data_format: DataFormat = CHANNELS_LAST
    order: Sequence[int] = ()  # Of the derivative along each component of the coordinates.

    @property
    def nearest(self) -> bool:
        return self.interpolation.startswith("nearest")


def check_options(
    source: Source, interpolation: Interpolation, boundary: Boundary, indexing: Indexing, data_format: DataFormat
) -> Sampling:
    return Sampling(
        choice("interpolation", interpolation, INTERPOLATIONS),
        choice("boundary", boundary, args.BOUNDARIES),
        source,
        "pixels",
        choice("indexing", indexing, args.INDEXINGS),
        choice("data_format", data_format, args.DATA_FORMATS),
    )
