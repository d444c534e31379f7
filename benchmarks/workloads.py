"""What is timed: workloads, their inputs, and the least work that they need."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.timing import BUDGET

Array = NDArray[np.float32]


@dataclass(frozen=True)
class Workload:
    """An entry of workloads.json, or a variation of one. `shape` has channels last."""

    name: str
    op: str
    shape: tuple[int, ...]
    coords: str = "flow"
    points: int = 0
    zoom: float = 1
    boundary: str = "constant"
    max_displacement: int = 0
    kernel_size: int = 1
    stride_1: int = 1
    stride_2: int = 1
    size: tuple[int, ...] = ()
    antialias: bool = False
    mode: str = "constant"
    width: int = 0
    dtype: str = "float32"
    channels_first: bool = False
    deterministic: bool = False
    xla: bool = False
    coords_only: bool = False
    queued: bool = False  # Whether to hide Python on the CPU too, as on the GPU.
    most_calls: int = 10  # In one traced function.
    budget: float = BUDGET

    def varied(self, **changes: Any) -> Workload:
        return replace(self, **changes)

    @property
    def spatial(self) -> tuple[int, ...]:
        return self.shape[1:-1]

    @property
    def is_flow(self) -> bool:
        return self.op == "sample" and self.coords in ("flow", "rough", "converging")

    @property
    def shifts(self) -> range:
        reach = self.max_displacement // self.stride_2 * self.stride_2
        return range(-reach, reach + 1, self.stride_2)

    @property
    def output_shape(self) -> tuple[int, ...]:
        batch, channels = self.shape[0], self.shape[-1]
        if self.op == "correlation":
            return (batch, *self.spatial, len(self.shifts) ** 2)
        size = (self.points,) if self.points else self.size or tuple(n + 2 * self.width for n in self.spatial)
        return (batch, *size, channels)

    def floor(self, bytes_per_second: float, flops: float) -> tuple[float, float]:
        """Seconds to move each tensor once or to do the arithmetic, forward and forward plus backward."""
        image, output = math.prod(self.shape), math.prod(self.output_shape)
        inputs, arithmetic = image, 0
        if self.op == "sample":
            inputs += output // self.shape[-1] * len(self.spatial)
        elif self.op == "correlation":
            inputs, arithmetic = 2 * image, 2 * output * self.shape[-1]
        backward = output + inputs * (1 if self.op in ("resize", "pad") else 2)
        return (
            max(4 * (inputs + output) / bytes_per_second, arithmetic / flops),
            max(4 * (inputs + output + backward) / bytes_per_second, 3 * arithmetic / flops),
        )


def listed(device: str) -> list[Workload]:
    def make(entry: dict[str, Any]) -> Workload:
        return Workload(**entry).varied(shape=tuple(entry["shape"]), size=tuple(entry.get("size", ())))

    return list(map(make, json.loads(Path(__file__).with_name("workloads.json").read_text())[device]))


def pixel_grid(size: tuple[int, ...]) -> Array:
    """Each pixel's `(x, y[, z])`."""
    return np.stack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in size), indexing="ij")[::-1], -1)


def offsets(w: Workload) -> Array:
    """The flow of one item, for the kinds of coordinates that are flows."""
    p, rank = pixel_grid(w.spatial), len(w.spatial)
    noise = np.random.default_rng(0).random(p.shape, np.float32) - 0.5
    if w.coords == "rough":
        return np.asarray(32 * noise, np.float32)
    if w.coords == "converging":
        return np.asarray(0.98 * (np.array(w.spatial[::-1]) / 2 - p) + noise, np.float32)
    waves = [8 * np.sin(p[..., i] / 37 + p[..., (i + 1) % rank] / 53 + i) for i in range(rank)]
    return np.asarray(np.stack(waves, -1) + noise, np.float32)


def rotation(w: Workload) -> Array:
    """30 degrees about the centre, as a 2 x 3 matrix."""
    turn, centre = np.array([[3**0.5, -1], [1, 3**0.5]]) / 2, (np.array(w.spatial[::-1]) - 1) / 2
    return np.asarray(np.column_stack([turn, centre - turn @ centre]), np.float32)


def coordinates(w: Workload) -> Array:
    """`(x, y[, z])` in pixels, for a batch of one or of all."""
    if w.coords == "random":
        unit = np.random.default_rng(0).random((*w.output_shape[:-1], len(w.spatial)), np.float32)
        return np.asarray(unit * (np.array(w.spatial[::-1], np.float32) - 1), np.float32)
    p = pixel_grid(w.spatial)
    if w.coords == "zoom":
        centre = (np.array(w.spatial[::-1]) - 1) / 2
        return np.asarray(((p - centre) * w.zoom + centre + 0.3)[None], np.float32)
    placed = p @ rotation(w)[:, :2].T + rotation(w)[:, 2] if w.coords in ("rotate", "matrix") else p + offsets(w)
    return np.asarray(placed[None], np.float32)
