"""Times the blocks on PyTorch and torchvision, in their usual forms and with TF32 on, as TensorFlow has it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch.nn import functional

from benchmarks.blocks import INPUTS, Block, Given
from benchmarks.exported import inputs_of
from benchmarks.timing import Times, median_seconds
from benchmarks.workloads import pixel_grid

Function = Callable[..., Any]
Prepared = tuple[Function, list[Any]]


def _planar(x: Any) -> Any:
    return x.movedim(-1, 1).contiguous()


def _read(images: Any, pixels: Any, **how: str) -> Any:
    """`grid_sample` at pixel coordinates."""
    grid = [(2 * pixels[..., i] + 1) / n - 1 for i, n in enumerate(images.shape[:1:-1])]
    return functional.grid_sample(images, torch.stack(grid, -1), align_corners=False, **how)


def _attention(b: Block, *tensors: Any) -> Prepared:
    def run(values: Any, locations: Any, weights: Any) -> Any:
        levels = values.permute(0, 2, 3, 1).flatten(0, 1).split([h * w for h, w in b.levels], -1)
        grids, odds = (x.transpose(1, 2).flatten(0, 1) for x in (2 * locations - 1, weights))
        sums = [
            (
                functional.grid_sample(x.unflatten(-1, size), grids[:, :, i], align_corners=False) * odds[:, None, :, i]
            ).sum(-1)
            for i, (x, size) in enumerate(zip(levels, b.levels, strict=True))
        ]
        return torch.stack(sums).sum(0).view(b.batch, b.heads * b.channels, -1).transpose(1, 2).contiguous()

    return run, list(tensors)


def _deform_conv(b: Block, images: Any, offsets: Any, kernel: Any, mask: Any) -> Prepared:
    def run(images: Any, offsets: Any, kernel: Any, mask: Any) -> Any:
        return torchvision.ops.deform_conv2d(images, offsets, kernel, padding=1, mask=mask)

    return run, [_planar(images), _planar(offsets), kernel.permute(3, 2, 0, 1).contiguous(), _planar(mask)]


def _roi_align(b: Block, images: Any, boxes: Any) -> Prepared:
    index = torch.arange(len(boxes), device=boxes.device).repeat_interleave(b.boxes)[:, None]
    run = partial(torchvision.ops.roi_align, output_size=b.size, sampling_ratio=b.samples, aligned=True)
    return run, [_planar(images), torch.cat([index, boxes.flatten(0, 1)], 1)]


def _sweep(b: Block, first: Any, second: Any, coords: Any) -> Prepared:
    def run(first: Any, second: Any, coords: Any) -> Any:
        warped = _read(second, coords.flatten(1, 2)).unflatten(2, (b.planes, -1))
        return (warped * first[:, :, None]).unflatten(1, (b.groups, -1)).mean(2)

    return run, [_planar(first), _planar(second), coords.movedim(3, 1).contiguous()]


def _all_pairs(b: Block, first: Any, second: Any, coords: Any) -> Prepared:
    """RAFT's way, and RAFT-Stereo's: build the whole pyramid once, and sample it for each lookup."""
    rows, steps = b.op == "lookup_rows", torch.arange(-4.0, 5, device=first.device)
    window = torch.stack(torch.meshgrid(steps, steps[4:5] if rows else steps, indexing="ij"), -1)

    def run(first: Any, second: Any, coords: Any) -> list[Any]:
        first, second = (x.flatten(0, 1) if rows else x.flatten(1, 2) for x in (first, second))
        pyramid = [(first @ second.mT / math.sqrt(b.shape[-1])).reshape(-1, 1, 1 if rows else b.shape[1], b.shape[2])]
        for _ in range(3):
            pyramid.append(functional.avg_pool2d(pyramid[-1], (1 if rows else 2, 2)))
        results = []
        for i in range(b.iterations):
            centres = functional.pad(coords + i * b.drift, (0, int(rows))).view(-1, 1, 1, 2)
            results.append(torch.cat([_read(x, centres / 2**k + window).flatten(1) for k, x in enumerate(pyramid)], 1))
        return results

    return run, [first, second, coords]


def _convex(b: Block, values: Any, mask: Any) -> Prepared:
    batch, height, width, channels = b.shape

    def run(values: Any, mask: Any) -> Any:
        odds = mask.view(batch, 1, 9, 8, 8, height, width).softmax(2)
        around = functional.unfold(values, 3, padding=1).view(batch, channels, 9, 1, 1, height, width)
        return (odds * around).sum(2).permute(0, 1, 4, 2, 5, 3).reshape(batch, channels, 8 * height, 8 * width)

    return run, [_planar(values), _planar(mask)]


def _correlation_3d(b: Block, first: Any, second: Any) -> Prepared:
    def run(first: Any, second: Any) -> Any:
        padded, (d, h, w) = functional.pad(second, [b.radius] * 6), b.shape[1:4]
        corners = itertools.product(range(2 * b.radius + 1), repeat=3)
        return torch.stack([(first * padded[..., z : z + d, y : y + h, x : x + w]).mean(1) for z, y, x in corners], 1)

    return run, [_planar(first), _planar(second)]


def _grid(b: Block, like: Any) -> Any:
    return torch.tensor(pixel_grid(b.shape[1:-1]), device=like.device)


def _integrate(b: Block, velocity: Any) -> Prepared:
    grid = _grid(b, velocity)

    def run(flow: Any) -> Any:
        flow = flow / 2**b.steps
        for _ in range(b.steps):
            flow = flow + _read(flow, grid + flow.movedim(1, -1), padding_mode="border")
        return flow

    return run, [_planar(velocity)]


def _warp_cubic(b: Block, images: Any, flow: Any) -> Prepared:
    """The grid is normalised beforehand."""
    grid = (2 * (_grid(b, flow) + flow) + 1) / flow.new_tensor(b.shape[2:0:-1]) - 1
    return partial(functional.grid_sample, mode="bicubic", align_corners=False), [_planar(images), grid]


def _resize(b: Block, images: Any) -> Prepared:
    return partial(functional.interpolate, size=b.size, mode="bilinear"), [_planar(images)]


def _resize_cubic(b: Block, images: Any) -> Prepared:
    return partial(functional.interpolate, size=b.size, mode="bicubic", antialias=b.antialias), [_planar(images)]


def _rotate_uint8(b: Block, images: Any) -> Prepared:
    """The grid is made beforehand."""
    turn = torch.tensor([[[3**0.5 / 2, -0.5, 0], [0.5, 3**0.5 / 2, 0]]], device=images.device)
    grid = functional.affine_grid(turn, [1, 1, *b.shape[1:3]], align_corners=False).expand(len(images), -1, -1, -1)
    return lambda x: functional.grid_sample(x.float(), grid, align_corners=False).byte(), [_planar(images)]


def _flow_network(b: Block, *frames: Any) -> Prepared:
    """The network of examples/flow_network.py, with random weights."""

    def stack(inputs: int, *widths: int, stride: int = 1) -> Any:
        sizes = zip((inputs, *widths), widths, (stride, *[1] * len(widths)), strict=False)
        pairs = [(torch.nn.Conv2d(m, n, 3, step, 1), torch.nn.LeakyReLU(0.2)) for m, n, step in sizes]
        return torch.nn.Sequential(*itertools.chain(*pairs)).requires_grad_(False)

    encoders = [stack(m, n, n, stride=2) for m, n in ((3, 16), (16, 32), (32, 48))]
    decoders = [stack(inputs, 32, 16, 2)[:-1] for inputs in (81, 83, 83)]

    def run(*images: Any) -> Any:
        pyramid, flow = [[x - 0.5 for x in images]], None
        for encoder in encoders:
            pyramid.append([encoder(x) for x in pyramid[-1]])
        for decoder, level in zip(decoders, pyramid[:0:-1], strict=True):
            first, second = (functional.layer_norm(x.movedim(1, -1), x.shape[1:2]).movedim(-1, 1) for x in level)
            height, width = first.shape[2:]
            if flow is not None:
                second = _read(second, torch.tensor(pixel_grid((height, width))) + flow.movedim(1, -1))
            padded = functional.pad(second, [4] * 4)
            costs = [
                (first * padded[..., y : y + height, x : x + width]).mean(1, True) for y in range(9) for x in range(9)
            ]
            flow = decoder(torch.cat(costs, 1)) if flow is None else flow + decoder(torch.cat([*costs, flow], 1))
            flow = 2 * functional.interpolate(flow, scale_factor=2, mode="bilinear")
        return flow

    return run, [_planar(x) for x in frames]


# From a block and its tensors, with channels last, to a function and the tensors in its own layout.
PREPARE: dict[str, Callable[..., Prepared]] = {
    "attention": _attention,
    "deform_conv": _deform_conv,
    "roi_align": _roi_align,
    "sweep": _sweep,
    "lookup": _all_pairs,
    "lookup_rows": _all_pairs,
    "convex": _convex,
    "correlation_3d": _correlation_3d,
    "integrate": _integrate,
    "warp_cubic": _warp_cubic,
    "resize_cubic": _resize_cubic,
    "resize": _resize,
    "flow_network": _flow_network,
    "rotate_uint8": _rotate_uint8,
}


def _time(device: str, block: Block, compiled: bool) -> Times:
    place, inputs = "cuda" if device == "gpu" else "cpu", INPUTS[block.op](block)

    def tensor(given: Given) -> Any:
        return (
            torch.randn(given.value, device=place)
            if isinstance(given.value, tuple)
            else torch.tensor(given.value, device=place)
        )

    def seconds(call: Callable[[], object]) -> float:
        return median_seconds(call, torch.cuda.synchronize if device == "gpu" else lambda: None)

    function, tensors = PREPARE[block.op](block, *map(tensor, inputs))
    torch.compiler.reset()
    function = torch.compile(function, dynamic=False) if compiled else function
    forward = seconds(lambda: function(*tensors))
    sources = [x.requires_grad_() for x, given in zip(tensors, inputs, strict=True) if given.gradient]
    if not sources:
        return forward, math.nan
    result = function(*tensors)
    upstream = [torch.rand_like(result[0])] * len(result) if isinstance(result, list) else torch.rand_like(result)
    del result
    return forward, seconds(lambda: torch.autograd.grad(function(*tensors), sources, upstream))


def time_eager(device: str, cases: list[Block], compiled: bool = False) -> list[Times]:
    torch.backends.cuda.matmul.allow_tf32 = True
    return [_time(device, block, compiled) for block in cases]


def time_compiled(device: str, cases: list[Block]) -> list[Times]:
    """The two lookups and torchvision's two ops are left out: their time is in kernels that it does not replace."""
    skipped = ("lookup", "lookup_rows", "deform_conv", "roi_align")
    return [(math.nan, math.nan) if b.op in skipped else time_eager(device, [b], compiled=True)[0] for b in cases]


def write_file(block: Block, folder: Path) -> None:
    """Exports the block to ONNX's own operators, with its inputs, which have channels first, beside it."""
    function, tensors = PREPARE[block.op](block, *map(torch.tensor, inputs_of(block)))
    module = type("Block", (torch.nn.Module,), {"forward": lambda _, *xs: function(*xs)})().eval()
    torch.onnx.export(
        module, tuple(tensors), folder / "pytorch.onnx", opset_version=20, external_data=False, verbose=False
    )
    np.savez(folder / "pytorch.npz", *(x.numpy() for x in tensors))
