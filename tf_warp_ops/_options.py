"""The checked options of each family. Field names are those of the ops' attributes."""

from __future__ import annotations

from typing import NamedTuple

CHANNELS_FIRST = "channels_first"
CHANNELS_LAST = "channels_last"


class Sampling(NamedTuple):
    interpolation: str = "linear"
    boundary: str = "constant"
    source: str = "points"
    units: str = "pixels"
    indexing: str = "xy"
    data_format: str = CHANNELS_LAST

    @property
    def nearest(self) -> bool:
        return self.interpolation.startswith("nearest")


class Window(NamedTuple):
    window: tuple[int, int, int, int]
    dilation: int
    groups: int
    normalize: str
    data_format: str
    kernel_size: int = 1
    stride: int = 1
    margin: int = 0


class Lookup(NamedTuple):
    radius: int
    level: int
    window_order: str


class Resizing(NamedTuple):
    interpolation: str
    align: str
    antialias: bool
    data_format: str
