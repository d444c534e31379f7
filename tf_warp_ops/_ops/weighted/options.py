"""The checked options. Field names are those of the raw ops' attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tf_warp_ops._core.types import Boundary, Indexing

MAX_LEVELS = 32


class Weighting(NamedTuple):
    """`layout` gives the tensors the shapes of `weighted_sample`, `correlation_at` or `deformable_attention`."""

    layout: Literal["groups", "shared", "levels"] = "groups"
    boundary: Boundary = "constant"
    indexing: Indexing = "xy"
    groups: int = 1
    normalize: str = "sum"
    points_per_level: Sequence[int] = ()
    order: Sequence[int] = ()  # Of the derivative along each component of the coordinates.
