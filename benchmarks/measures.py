"""The benchmark's tables of similarity measures, and the formulas that their compositions share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.blocks import Block
from benchmarks.suites import Run, Table, ratios
from benchmarks.timing import Column, apart, best

OURS = "measures_on_tensorflow"
PEERS = {
    "tensorflow": ("As published", OURS, "time_published"),
    "xla": ("By hand, XLA", OURS, "time_by_hand"),
    "pytorch": ("PyTorch", "measures_on_pytorch", "time_eager"),
    "compile": ("`torch.compile`", "measures_on_pytorch", "time_compiled"),
}
GREY = (0.2989, 0.587, 0.114)
FUSED_TERMS = 24

USUAL = [
    Block("census, 7 x 7", "census", (8, 384, 512, 3), radius=3),
    Block("SSIM, Gaussian", "ssim", (2, 1080, 1920, 3), radius=5),
    Block("SSIM, 3 x 3 box", "ssim_box", (12, 192, 640, 3), radius=1),
    Block("NCC, 9 x 9 x 9", "ncc", (1, 160, 192, 224, 1), radius=4),
    Block("blur, Gaussian", "blur", (2, 1080, 1920, 3), radius=5),
]
ODD = [
    Block("census, 5 x 5, grey", "census", (5, 375, 1242, 1), radius=2),
    Block("SSIM, Gaussian of 13", "ssim", (3, 701, 933, 3), radius=6),
    Block("SSIM, 7 x 7 box, 19 channels", "ssim_box", (4, 203, 301, 19), radius=3),
    Block("NCC, 5 x 5 x 5", "ncc", (2, 97, 131, 113, 1), radius=2),
    Block("NCC, 21 x 21", "ncc", (16, 511, 509, 1), radius=10),
]


def taps(case: Block) -> list[float]:
    """The weights along one axis."""
    offsets = np.arange(-case.radius, case.radius + 1)
    weights = np.exp(-(offsets**2) / (2 * 1.5**2)) if case.op in ("ssim", "blur") else np.ones(len(offsets))
    return list(map(float, weights / weights.sum()))


def shifted_sums(x: Any, weights: Sequence[float], axes: Sequence[int]) -> Any:
    """A separable filter as sums of slices, which a compiler can fuse."""
    for axis in axes:
        length = x.shape[axis] - len(weights) + 1
        terms = [w * x[(*[slice(None)] * axis, slice(k, k + length))] for k, w in enumerate(weights)]
        x = sum(terms[1:], terms[0])
    return x


def composed(case: Block, mean: Callable[[Any], Any], a: Any, b: Any) -> Any:
    """Blur, SSIM or NCC of padded images in either framework, from raw moments as they are usually written."""
    if case.op == "blur":
        return mean(b)
    mean_a, mean_b = mean(a), mean(b)
    covariance = mean(a * b) - mean_a * mean_b
    if case.op == "ncc":
        return covariance * covariance / ((mean(a * a) - mean_a * mean_a) * (mean(b * b) - mean_b * mean_b) + 1e-5)
    squares = mean_a * mean_a + mean_b * mean_b
    return (
        (2 * mean_a * mean_b + 1e-4)
        * (2 * covariance + 9e-4)
        / ((squares + 1e-4) * (mean(a * a + b * b) - squares + 9e-4))
    )


def soft_count(a: Any, b: Any, rsqrt: Callable[[Any], Any]) -> Any:
    """The census's term for two differences of grey values."""
    error = a * rsqrt(0.81 + a * a) - b * rsqrt(0.81 + b * b)
    return error * error / (0.1 + error * error)


def _over_patches(term: Callable[..., Any], maps: Sequence[Any], radius: int) -> list[Any]:
    """`term(own, other)` for each of a pixel's neighbours. Both list a value of each of the padded `maps`."""
    height, width, side = maps[0].shape[1] - 2 * radius, maps[0].shape[2] - 2 * radius, range(2 * radius + 1)

    def at(i: int, j: int) -> list[Any]:
        return [x[:, i : i + height, j : j + width] for x in maps]

    own = at(radius, radius)
    return [term(own, at(i, j)) for i in side for j in side if not i == j == radius]


def census_by_slices(a: Any, b: Any, radius: int, rsqrt: Callable[[Any], Any]) -> Any:
    """Of padded grey images, `[N, H, W]`."""
    terms = _over_patches(lambda own, other: soft_count(other[0] - own[0], other[1] - own[1], rsqrt), [a, b], radius)
    return sum(terms[1:], terms[0])


def census_gradient(
    a: Any,
    b: Any,
    upstream: Any,
    radius: int,
    rsqrt: Callable[[Any], Any],
    pad: Callable[[Any], Any],
    stored: Callable[[Any], Any] = lambda x: x,
) -> Any:
    """Its gradient in `b`, as a sum of slices. A compiler fuses that far better than what a tape gives.

    `stored` ends a fusion. XLA's is five times as slow if it holds all the terms of a 7 x 7 patch.
    """

    def slope(own: list[Any], other: list[Any]) -> Any:
        a, b = other[0] - own[0], other[1] - own[1]
        by_b = rsqrt(0.81 + b * b)
        error = a * rsqrt(0.81 + a * a) - b * by_b
        both = by_b / (0.1 + error * error)
        return (own[2] + other[2]) * error * by_b * both * both

    total, *terms = _over_patches(slope, [stored(pad(x)) for x in (a, b, pad(upstream))], radius)
    for count, term in enumerate(terms, 1):
        total = (total if count % FUSED_TERMS else stored(total)) + term
    return 2 * 0.81 * 0.1 * total


def _sized(run: Run, cases: list[Block]) -> list[Block]:
    return run.chosen(case if run.device == "gpu" else case.eighth() for case in cases)


def _beside_peers(run: Run, cases: list[Block]) -> Table:
    columns: dict[str, Column] = {"tf_warp_ops": (OURS, "time_ours", cases)}
    columns |= {title: (module, timer, cases) for key, (title, module, timer) in PEERS.items() if key in run.peers}
    table = [[f"Measure ({run.unit})", "Shape", *columns, "Speed-up on the best"]]
    for case, ours, *peers in zip(cases, *run.columns(list(columns.values())), strict=True):
        cells = [run.cell(*each) for each in (ours, *peers)]
        table.append([case.name, str(list(case.shape)), *cells, ratios(best(peers), ours)])
    if run.device == "gpu":
        table[0].append("Most held, in inputs")
        for row, held in zip(table[1:], apart(OURS, "held_in_inputs", cases), strict=True):
            row.append(f"{held:.1f}")
    return table


def measures(run: Run) -> Table:
    """Blur, SSIM, NCC and the census, beside their published forms, those by hand under XLA, and PyTorch's."""
    return _beside_peers(run, _sized(run, USUAL))


def odd_measures(run: Run) -> Table:
    """Measures of odd sizes, beside the same peers."""
    return _beside_peers(run, _sized(run, ODD))


def reprojection(run: Run) -> Table:
    """`reproject` with both gradients, beside its stock ops under XLA and the `sample` that it feeds."""
    case = Block("reproject", "reproject", (12, 192, 640) if run.device == "gpu" else (2, 192, 640))
    cases = {"`reproject`": case, "Stock, XLA": case.varied(stock=True), "`sample`": case.varied(op="sample")}
    (times,) = run.columns([(OURS, "time_reprojection", list(cases.values()))])
    return [[f"Depth ({run.unit})", *cases], [str(list(case.shape)), *(run.cell(*each) for each in times)]]


SUITES = {suite.__name__: suite for suite in (measures, odd_measures, reprojection)}
