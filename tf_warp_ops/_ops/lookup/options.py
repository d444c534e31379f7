"""The checked options. Field names are those of the raw ops' attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from tf_warp_ops._core.arguments import choices

WindowOrder: TypeAlias = Literal["xy", "yx"]

WINDOW_ORDERS: dict[str, WindowOrder] = choices(WindowOrder)


class Lookup(NamedTuple):
    radius: int
    level: int
    window_order: WindowOrder
    order: Sequence[int] = ()  # Of the derivative along x and y.
