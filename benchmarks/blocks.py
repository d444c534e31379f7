"""The blocks of real networks that are timed, and their inputs. Channels are last."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.workloads import Array, pixel_grid


@dataclass(frozen=True)
class Block:
    """An entry of blocks.json, or a variation of one."""

    name: str
    op: str
    shape: tuple[int, ...] = ()
    batch: int = 0
    levels: tuple[tuple[int, int], ...] = ()
    heads: int = 0
    channels: int = 0
    points: int = 0
    queries: int = 0
    iterations: int = 1
    planes: int = 0
    groups: int = 1
    radius: int = 0
    boxes: int = 0
    size: tuple[int, ...] = ()
    samples: int = 0
    steps: int = 0
    antialias: bool = False
    stored: bool = False  # Whether the lookups read a pyramid of all pairs.
    roughness: float = 1.0  # The width of the uniform noise on a flow, in pixels.
    drift: float = 0.125  # How far the coordinates move between two iterations, in pixels along each axis.
    dtype: str = "float32"
    xla: bool = False
    stock: bool = False
    deterministic: bool = False

    def varied(self, **changes: Any) -> Block:
        return replace(self, **changes)

    def eighth(self) -> Block:
        """About an eighth of the work, for the CPU: a smaller batch, and then a shorter first axis."""
        batch = self.batch or self.shape[0]
        rest = 8 // min(batch, 8)
        if self.levels:
            return self.varied(batch=max(batch // 8, 1), levels=tuple((-(-h // rest), w) for h, w in self.levels))
        size = (self.size[0] // rest, *self.size[1:]) if self.size and not self.boxes else self.size
        shape = (max(batch // 8, 1), self.shape[1] // rest, *self.shape[2:])
        return self.varied(shape=shape, size=size, boxes=self.boxes // rest)


class Given(NamedTuple):
    """An input: an array, or the shape of standard normal noise."""

    value: NDArray[Any] | tuple[int, ...]
    gradient: bool = True
    coordinates: bool = False  # Whether it stays float32 whatever the block's type.


def listed(device: str) -> list[Block]:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    entries = json.loads(Path(__file__).with_name("blocks.json").read_text())
    blocks = [Block(**{key: frozen(value) for key, value in entry.items()}) for entry in entries]
    return blocks if device == "gpu" else [block.eighth() for block in blocks]


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def smooth_flow(block: Block, amplitude: float = 8) -> Array:
    """The flow of workloads.py, for each batch element."""
    p = pixel_grid(block.shape[1:-1])
    rank = p.shape[-1]
    waves = np.stack([amplitude * np.sin(p[..., i] / 37 + p[..., (i + 1) % rank] / 53 + i) for i in range(rank)], -1)
    noise = _rng().random((block.shape[0], *p.shape), np.float32) - 0.5
    return np.asarray(waves + block.roughness * noise, np.float32)


def _attention(b: Block) -> list[Given]:
    """Point p of head h lies p pixels from its query, in the head's direction, with a pixel of normal noise."""
    sizes, rng = np.array(b.levels, np.float32)[:, ::-1], _rng()
    centres = np.concatenate([((pixel_grid(size) + 0.5) / size[::-1]).reshape(-1, 2) for size in b.levels])
    queries = rng.random((b.batch, b.queries, 2)) if b.queries else np.broadcast_to(centres, (b.batch, *centres.shape))
    angles = 2 * np.pi * np.arange(b.heads) / b.heads
    steps = np.stack([np.cos(angles), np.sin(angles)], -1)[:, None, None] * np.arange(1, b.points + 1)[:, None]
    samples = (*queries.shape[:2], b.heads, len(b.levels), b.points)
    offsets = (rng.standard_normal((*samples, 2), np.float32) + steps.astype(np.float32)) / sizes[:, None]
    locations = queries[:, :, None, None, None].astype(np.float32) + offsets
    return [Given((b.batch, len(centres), b.heads, b.channels)), Given(locations, coordinates=True), Given(samples)]


def _deform_conv(b: Block) -> list[Given]:
    *grid, channels = b.shape
    mask = _rng().random((*grid, 9), np.float32)
    return [Given(b.shape), Given((*grid, 18), coordinates=True), Given((3, 3, channels, channels)), Given(mask)]


def _roi_align(b: Block) -> list[Given]:
    rng = _rng()
    sides = rng.uniform(8, 40, (b.shape[0], b.boxes, 2))
    corners = rng.random(sides.shape) * (b.shape[2:0:-1] - sides)
    return [Given(b.shape), Given(np.concatenate([corners, corners + sides], -1).astype(np.float32), False, True)]


def _sweep(b: Block) -> list[Given]:
    line = np.linspace((-20, -4), (20, 4), b.planes, dtype=np.float32)
    coords = (pixel_grid(b.shape[1:3]) + smooth_flow(b, 2))[..., None, :] + line
    return [Given(b.shape), Given(b.shape), Given(coords, False, True)]


def _lookup(b: Block) -> list[Given]:
    coords = (pixel_grid(b.shape[1:3]) + smooth_flow(b))[..., : 2 if b.op == "lookup" else 1]
    return [Given(b.shape), Given(b.shape), Given(np.ascontiguousarray(coords), False, True)]


def _bytes(b: Block) -> list[Given]:
    return [Given(_rng().integers(0, 256, b.shape, np.uint8), gradient=False)]


INPUTS: dict[str, Callable[[Block], list[Given]]] = {
    "attention": _attention,
    "deform_conv": _deform_conv,
    "roi_align": _roi_align,
    "sweep": _sweep,
    "lookup": _lookup,
    "lookup_rows": _lookup,
    "convex": lambda b: [Given(b.shape), Given((*b.shape[:3], 9 * 64))],
    "correlation_3d": lambda b: [Given(b.shape), Given(b.shape)],
    "integrate": lambda b: [Given(smooth_flow(b), coordinates=True)],
    "warp_cubic": lambda b: [Given(b.shape), Given(smooth_flow(b), coordinates=True)],
    "resize_cubic": lambda b: [Given(b.shape)],
    "resize": lambda b: [Given(b.shape)],
    "flow_network": lambda b: [Given(b.shape), Given(b.shape)],
    "rotate_uint8": _bytes,
}


def elements(given: Given) -> int:
    return math.prod(given.value if isinstance(given.value, tuple) else given.value.shape)
