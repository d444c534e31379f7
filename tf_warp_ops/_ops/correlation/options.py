"""The checked options. Field names are those of the raw ops' attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices, integer
from tf_warp_ops._core.types import DataFormat

Normalization: TypeAlias = Literal["mean", "sqrt", "sum"]
Displacement: TypeAlias = int | Sequence[Sequence[int]]

NORMALIZATIONS = choices(Normalization)
MAX_STEP = 2**15
VOLUME_ATTRIBUTES = ("window", "dilation", "groups", "normalize")


class Window(NamedTuple):
    window: Sequence[int]  # The least and the greatest displacement along each axis.
    dilation: int
    groups: int
    normalize: Normalization
    data_format: DataFormat = "channels_last"
    kernel_size: int = 1
    stride: int = 1
    margin: int = 0

    @property
    def counts(self) -> list[int]:
        """Of the displacements along each axis."""
        return [high - low + 1 for low, high in zip(self.window[::2], self.window[1::2], strict=True)]


def _displacements(displacement: Displacement, axes: int) -> tuple[int, ...]:
    given = args.whole_numbers("displacement", displacement)
    if not isinstance(given, list):
        radius = integer("displacement", given, 0, MAX_STEP)
        return (-radius, radius) * axes
    if len(given) not in (2, 3) or not all(isinstance(pair, list) and len(pair) == 2 for pair in given):
        raise ValueError(
            "displacement must be a radius or ((y_lo, y_hi), (x_lo, x_hi)), with (z_lo, z_hi) first for volumes; "
            f"got {displacement!r}."
        )
    ends = tuple(integer("displacement", n, -MAX_STEP, MAX_STEP) for pair in given for n in pair)
    if any(low > high for low, high in given):
        raise ValueError(f"Each range of displacement must have lo <= hi, got {displacement!r}.")
    return ends


def window_options(
    displacement: Displacement,
    dilation: int,
    groups: int,
    normalize: Normalization,
    data_format: DataFormat,
    axes: int = 2,
) -> Window:
    """A radius stands for `axes` ranges."""
    return Window(
        _displacements(displacement, axes),
        integer("dilation", dilation, 1, MAX_STEP),
        integer("groups", groups, 1, args.MAX_AXIS),
        choice("normalize", normalize, NORMALIZATIONS),
        choice("data_format", data_format, args.DATA_FORMATS),
    )


def cost_options(
    kernel_size: int, max_displacement: int, stride_1: int, stride_2: int, pad: int, data_format: DataFormat
) -> Window:
    kernel = integer("kernel_size", kernel_size, 1, MAX_STEP)
    if kernel % 2 == 0:
        raise ValueError(f"kernel_size must be odd, got {kernel}.")
    reach, dilation = (
        integer("max_displacement", max_displacement, 0, MAX_STEP),
        integer("stride_2", stride_2, 1, MAX_STEP),
    )
    radius, margin = reach // dilation, reach + kernel // 2 - integer("pad", pad, 0, args.MAX_AXIS)
    return Window(
        (-radius, radius, -radius, radius),
        dilation,
        1,
        "mean",
        choice("data_format", data_format, args.DATA_FORMATS),
        kernel,
        integer("stride_1", stride_1, 1, args.MAX_AXIS),
        margin,
    )
