"""Times PyTorch and OpenCV, and measures the rates that set the floor."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks import workloads
from benchmarks.timing import Times, median_seconds
from benchmarks.workloads import Workload

Function = Callable[..., Any]
PADDING_MODES = {"constant": "zeros", "edge": "border", "reflect": "reflection", "symmetric": "reflection"}


def _seconds(device: str, call: Callable[[], object]) -> float:
    return median_seconds(call, torch.cuda.synchronize if device == "gpu" else lambda: None)


def _place(device: str) -> str:
    return "cuda" if device == "gpu" else "cpu"


def rates(device: str) -> tuple[float, float]:
    """Bytes a second of a large copy, and float32 operations a second of a matrix product."""
    side = 8192 if device == "gpu" else 1536
    source, square = torch.ones(2**26, device=_place(device)), torch.ones(side, side, device=_place(device))
    target = torch.empty_like(source)
    return 8 * 2**26 / _seconds(device, lambda: target.copy_(source)), 2 * side**3 / _seconds(
        device, lambda: square @ square
    )


def _correlation(w: Workload, a: Any, b: Any) -> Any:
    reach, (height, width) = w.shifts[-1], w.spatial
    b = functional.pad(b, [reach] * 4)
    corners = itertools.product([reach + shift for shift in w.shifts], repeat=2)
    volume = torch.stack([(a * b[:, :, y : y + height, x : x + width]).mean(1) for y, x in corners], 1)
    plain = w.kernel_size == w.stride_1 == 1
    return volume if plain else functional.avg_pool2d(volume, w.kernel_size, w.stride_1, w.kernel_size // 2)


def _function(w: Workload) -> Function:
    if w.op == "sample":  # It has no wrap mode; reflection is the nearest in cost.
        return lambda x, grid: functional.grid_sample(
            x, grid, "bilinear", PADDING_MODES.get(w.boundary, "reflection"), True
        )
    if w.op == "correlation":
        return lambda a, b: _correlation(w, a, b)
    if w.op == "resize":
        mode = ("linear", "bilinear", "trilinear")[len(w.size) - 1]
        return lambda x: functional.interpolate(x, w.size, mode=mode, antialias=w.antialias)
    mode = {"edge": "replicate", "wrap": "circular"}.get(w.mode, w.mode)
    return lambda x: functional.pad(x, [w.width] * 2 * len(w.spatial), mode)


def _inputs(device: str, w: Workload, channels_last: bool) -> list[Any]:
    def image() -> Any:
        x = torch.rand(w.shape, device=_place(device)).movedim(-1, 1)
        return x if channels_last else x.contiguous()

    tensors = [image() for _ in range(2 if w.op == "correlation" else 1)]
    if w.op == "sample":
        grid = torch.from_numpy(workloads.coordinates(w) * 2 / (np.array(w.spatial[::-1], np.float32) - 1) - 1).to(
            _place(device)
        )
        if len(w.spatial) == 1:  # It has no 1-D form, so signals are images of one row.
            tensors, grid = [tensors[0][:, :, None]], functional.pad(grid, (0, 1))
        grid = grid[:, None] if w.points else grid
        tensors.append(grid.expand(w.shape[0], *grid.shape[1:]).contiguous())
    return tensors


def _time(device: str, function: Function, tensors: list[Any]) -> Times:
    forward, upstream = _seconds(device, lambda: function(*tensors)), torch.rand_like(function(*tensors))
    sources = [x.requires_grad_() for x in tensors]
    return forward, _seconds(device, lambda: torch.autograd.grad(function(*sources), sources, upstream))


def time_pytorch(device: str, cases: list[Workload]) -> list[Times]:
    """Eager mode, in the faster of its two layouts."""
    results = []
    for w in cases:
        planar, interleaved = (_time(device, _function(w), _inputs(device, w, last)) for last in (False, True))
        results.append((min(planar[0], interleaved[0]), min(planar[1], interleaved[1])))
    return results


def time_compiled(device: str, cases: list[Workload]) -> list[Times]:
    """`torch.compile`, in NCHW. A window of over 100 displacements, which takes it many minutes, is left out."""

    def compiled(w: Workload) -> Times:
        torch.compiler.reset()
        return _time(device, torch.compile(_function(w), dynamic=False), _inputs(device, w, False))

    return [(math.nan, math.nan) if len(w.shifts) > 10 else compiled(w) for w in cases]


def _opencv_call(w: Workload) -> Callable[[], object] | None:
    if len(w.spatial) != 2 or w.op == "correlation" or w.antialias or w.shape[-1] > 128:
        return None
    import cv2  # Only a run on the CPU needs it.

    images = np.random.default_rng(0).random(w.shape, np.float32)
    if w.op == "resize":
        return lambda: [cv2.resize(image, w.size[::-1]) for image in images]
    if w.op == "pad":
        border = cv2.BORDER_REPLICATE if w.mode == "edge" else cv2.BORDER_REFLECT_101
        return lambda: [cv2.copyMakeBorder(image, w.width, w.width, w.width, w.width, border) for image in images]
    coords = workloads.coordinates(w)
    maps = np.ascontiguousarray(np.broadcast_to(coords, (len(images), *coords.shape[1:])))
    return lambda: [cv2.remap(image, xy, None, cv2.INTER_LINEAR) for image, xy in zip(images, maps, strict=True)]


def time_opencv(device: str, cases: list[Workload]) -> list[Times]:
    """It has no gradients, no volumes, and at most 128 channels."""
    return [(_seconds(device, call) if (call := _opencv_call(w)) else math.nan, math.nan) for w in cases]


def time_pillow(device: str, cases: list[Workload]) -> list[Times]:
    """One uint8 image, by the filter that `mode` names."""
    from PIL import Image

    def seconds(w: Workload) -> float:
        image = Image.fromarray(np.random.default_rng(0).integers(0, 256, w.shape[1:], np.uint8))
        resample = Image.Resampling[w.mode.removesuffix("3").upper()]
        return _seconds(device, lambda: image.resize((w.size[1], w.size[0]), resample))

    return [(seconds(w), math.nan) for w in cases]
