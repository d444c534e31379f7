"""The benchmark's tables. Each suite returns a header and rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from benchmarks.blocks import Block
from benchmarks.timing import Column, Times, apart, best, in_turns
from benchmarks.workloads import Workload, listed

Case = TypeVar("Case", Workload, Block)
Table = list[list[str]]
PEERS = ("tensorflow", "xla", "pytorch", "opencv", "compile")


@dataclass
class Run:
    """One run of the benchmark: its choices, and the main table's times for the chart."""

    device: str
    only: list[str]
    peers: list[str]
    rounds: int
    times: dict[str, dict[str, Times]] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        return "µs" if self.device == "gpu" else "ms"

    def chosen(self, cases: Iterable[Case]) -> list[Case]:
        return [w for w in cases if not self.only or any(part in w.name for part in self.only)]

    def cell(self, *seconds: float) -> str:
        def number(s: float) -> str:
            return f"{s * 1e6:.0f}" if self.device == "gpu" else f"{s * 1e3:.{1 if s >= 1e-3 else 2}f}"

        return " / ".join("-" if math.isnan(s) else number(s) for s in seconds)

    def measure(self, cases: list[Workload], *peers: Column) -> list[list[Times]]:
        """Our times, then each peer's."""
        return self.columns([("on_tensorflow", "time_ours", cases), *peers])

    def columns(self, columns: list[Column]) -> list[list[Times]]:
        if self.device == "cpu":
            return in_turns(columns, self.rounds)
        return [apart(module, function, self.device, given) for module, function, given in columns]

    def ours(self, cases: list[Workload]) -> list[Times]:
        return self.measure(cases)[0]


def ratios(slow: Times, fast: Times) -> str:
    return " / ".join("-" if math.isnan(s / f) else f"{s / f:.2f}" for s, f in zip(slow, fast, strict=True))


def workloads(run: Run) -> Table:
    """Every listed workload, beside the floor and the peers."""
    cases, device = run.chosen(listed(run.device)), run.device
    peers: dict[str, tuple[str, Column]] = {
        "tensorflow": ("Stock TensorFlow", ("on_tensorflow", "time_stock", cases)),
        "xla": ("Stock, XLA", ("on_tensorflow", "time_stock", [w.varied(xla=True) for w in cases])),
        "pytorch": ("PyTorch", ("on_peers", "time_pytorch", cases)),
        "compile": ("`torch.compile`", ("on_peers", "time_compiled", cases)),
        "opencv": ("OpenCV", ("on_peers", "time_opencv", cases)),
    }
    chosen = dict(peers[key] for key in run.peers if key in peers and (key != "opencv" or device == "cpu"))
    rates = apart("on_peers", "rates", device)
    columns = {"Floor": [w.floor(*rates) for w in cases]}
    columns.update(zip(["tf_warp_ops", *chosen], run.measure(cases, *chosen.values()), strict=True))
    table = [[f"Workload ({run.unit})", *columns, "Speed-up on the best"]]
    for i, w in enumerate(cases):
        run.times[w.name] = {title: column[i] for title, column in columns.items()}
        floor, ours, *others = run.times[w.name].values()
        table.append([w.name, *(run.cell(*times) for times in (floor, ours, *others)), ratios(best(others), ours)])
    return table


def _larger(w: Workload) -> Workload:
    return w.varied(shape=(10 * w.shape[0], *w.shape[1:]))


def variants(run: Run) -> Table:
    """Each workload in other types, layouts and modes, as ratios to its own time."""
    changes: dict[str, Callable[[Workload], Workload | None]] = {
        "float32": lambda w: w,
        "float16": lambda w: w.varied(dtype="float16"),
        "bfloat16": lambda w: w.varied(dtype="bfloat16"),
        "channels_first": lambda w: w.varied(channels_first=True),
        "XLA": lambda w: w.varied(xla=True),
        "Deterministic": lambda w: w.varied(deterministic=True) if w.op == "sample" and run.device == "gpu" else None,
        "Coordinates only": lambda w: w.varied(coords_only=True) if w.op == "sample" else None,
        "Batch of one": lambda w: w.varied(shape=(1, *w.shape[1:])) if run.device == "cpu" else None,
        "Ten times the batch": _larger,
    }
    rows = [[change(w) for change in changes.values()] for w in run.chosen(listed(run.device))]
    cases = [w for row in rows for w in row if w]
    times = dict(zip(cases, run.ours(cases), strict=True))
    table = [["Workload", f"float32 ({run.unit})", *list(changes)[1:]]]
    for base, *others in rows:
        assert base
        table.append([base.name, run.cell(*times[base]), *(ratios(times[w], times[base]) if w else "" for w in others)])
    return table


def beside_peers(run: Run, cases: list[Workload]) -> Table:
    """Our times beside those of stock TensorFlow under XLA and of PyTorch."""
    peers: dict[str, tuple[str, Column]] = {
        "xla": ("Stock, XLA", ("on_tensorflow", "time_stock", [w.varied(xla=True) for w in cases])),
        "pytorch": ("PyTorch", ("on_peers", "time_pytorch", cases)),
    }
    chosen = dict(peer for key, peer in peers.items() if key in run.peers)
    table = [[f"Case ({run.unit})", "tf_warp_ops", *chosen, "Speed-up on the best"]]
    for w, ours, *others in zip(cases, *run.measure(cases, *chosen.values()), strict=True):
        table.append([w.name, *(run.cell(*times) for times in (ours, *others)), ratios(best(others), ours)])
    return table


def _sweep_cases(device: str) -> Iterable[Workload]:
    height, width = (251, 317) if device == "gpu" else (61, 83)

    def shape(channels: int) -> tuple[int, ...]:
        return (max(2, (256 if device == "gpu" else 64) // channels), height, width, channels)

    for channels in (1, 2, 3, 4, 5, 8, 19, 32, 33, 196):
        cases: dict[str, dict[str, Any]] = {
            "warp": {"op": "sample"},
            "correlation": {"op": "correlation", "max_displacement": 3},
            "enlarge": {"op": "resize", "size": (height * 3 // 2, width * 5 // 3)},
            "shrink": {"op": "resize", "size": (height // 3, width * 2 // 5), "antialias": True},
            "pad": {"op": "pad", "mode": "reflect", "width": 2},
        }
        yield from (
            Workload(f"{name}, {channels} channels", shape=shape(channels), **how) for name, how in cases.items()
        )
    for channels in (3, 32):
        for boundary in ("edge", "reflect", "symmetric", "wrap"):
            yield Workload(
                f"boundaries, {boundary}, {channels}", "sample", shape(channels), "rotate", boundary=boundary
            )
        for coords in ("rough", "converging", "random"):
            yield Workload(f"irregular flow, {coords}, {channels}", "sample", shape(channels), coords)
    for level in ((8, 7, 16, 196), (8, 14, 32, 128), (8, 28, 64, 96)):
        yield Workload(f"small warp, {level}", "sample", level)
        yield Workload(f"small correlation, {level}", "correlation", level, max_displacement=4)


def sweep(run: Run) -> Table:
    """Shapes and flows outside the list, beside stock TensorFlow under XLA and PyTorch."""
    return beside_peers(run, run.chosen(w.varied(queued=True) for w in _sweep_cases(run.device)))


def transform(run: Run) -> Table:
    """One rotation, from a matrix and from a grid of coordinates."""
    (rotate,) = (w for w in listed(run.device) if w.coords == "rotate")
    grid, matrix = run.ours([rotate, rotate.varied(coords="matrix")])
    return [
        [f"Rotation ({run.unit})", "sample", "transform"],
        [str(list(rotate.shape)), run.cell(*grid), run.cell(*matrix)],
    ]


def training(run: Run) -> Table:
    """A training step of the example flow network under XLA."""
    shape = (8, 384, 512) if run.device == "gpu" else (2, 128, 128)
    ours, stock = apart("training", "time_steps", run.device, shape)
    return [
        [f"Training step ({run.unit})", "tf_warp_ops", "Stock, XLA", "Speed-up"],
        [str(list(shape)), run.cell(ours), run.cell(stock), f"{stock / ours:.2f}"],
    ]


def overhead(run: Run) -> Table:
    """One small eager call, beside stock functions."""
    seconds = apart("on_tensorflow", "eager_overheads", run.device)
    return [["Eager call", *seconds], ["µs", *(f"{s * 1e6:.0f}" for s in seconds.values())]]


SUITES = {suite.__name__: suite for suite in (workloads, variants, sweep, transform, training, overhead)}
