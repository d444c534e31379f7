"""Times the measures on PyTorch: by separable convolutions eagerly, and by sums of slices under `torch.compile`."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from benchmarks.blocks import Block
from benchmarks.measures import GREY, census_by_slices, census_gradient, composed, shifted_sums, taps
from benchmarks.timing import Times, median_seconds


def _convolved(x: Any, weights: Any) -> Any:
    axes, channels = x.ndim - 2, x.shape[1]
    for axis in range(axes):
        kernel = weights.reshape(1, 1, *(-1 if i == axis else 1 for i in range(axes))).repeat_interleave(channels, 0)
        x = (functional.conv2d if axes == 2 else functional.conv3d)(x, kernel, groups=channels)
    return x


class _Census(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, a: Any, b: Any, radius: int) -> Any:
        context.save_for_backward(a, b)
        context.radius = radius
        return census_by_slices(a, b, radius, torch.rsqrt)

    @staticmethod
    def backward(context: Any, upstream: Any) -> Any:
        (a, b), radius = context.saved_tensors, context.radius
        return (
            None,
            census_gradient(a, b, upstream, radius, torch.rsqrt, lambda x: functional.pad(x, [radius] * 4)),
            None,
        )


def _time(device: str, case: Block, compiled: bool) -> Times:
    place, axes = "cuda" if device == "gpu" else "cpu", len(case.shape) - 2
    a, b = (torch.rand(case.shape[0], case.shape[-1], *case.shape[1:-1], device=place) for _ in range(2))
    if compiled:
        mean = partial(shifted_sums, weights=taps(case), axes=list(range(2, 2 + axes)))
    else:
        mean = partial(_convolved, weights=torch.tensor(taps(case), device=place))

    def padded(x: Any) -> Any:
        mode = "constant" if case.op in ("ncc", "census") else "reflect"
        return x if case.op == "ssim" else functional.pad(x, [case.radius] * 2 * axes, mode)

    def grey(x: Any) -> Any:
        return padded(255 * (x[:, 0] if x.shape[1] == 1 else sum(w * x[:, i] for i, w in enumerate(GREY))))

    def measure(a: Any, b: Any) -> Any:
        if case.op == "census":
            return _Census.apply(grey(a), grey(b), case.radius)
        return composed(case, mean, padded(a), padded(b))

    torch.compiler.reset()
    function = torch.compile(measure, dynamic=False) if compiled else measure
    wait = torch.cuda.synchronize if device == "gpu" else lambda: None
    forward = median_seconds(lambda: function(a, b), wait)
    upstream = torch.rand_like(function(a, b.requires_grad_()))
    return forward, median_seconds(lambda: torch.autograd.grad(function(a, b), b, upstream), wait)


def time_eager(device: str, cases: list[Block]) -> list[Times]:
    return [_time(device, case, False) for case in cases]


def time_compiled(device: str, cases: list[Block]) -> list[Times]:
    return [_time(device, case, True) for case in cases]
