"""The benchmark's tables of shapes beside the listed ones, where a kernel's fast path could end."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from benchmarks.suites import Run, Table, beside_peers, ratios
from benchmarks.timing import BUDGET, apart, in_turns
from benchmarks.workloads import Workload, listed

CHANNELS = (*range(1, 73), 96, 98, 104, 127, 128, 130, 136, 196, 200, 256, 258, 264)


def _off_list(device: str) -> Iterable[Workload]:
    if device == "gpu":
        yield Workload("warp, 5 channels", "sample", (8, 1077, 1917, 5))
        yield Workload("correlation, 34 channels", "correlation", (8, 109, 253, 34), max_displacement=4)
        yield Workload("correlation, 98 channels", "correlation", (16, 53, 125, 98), max_displacement=4)
        yield Workload("shrink, 5 channels", "resize", (16, 1077, 1917, 5), size=(384, 683), antialias=True)
        yield Workload(
            "random points, channels_first", "sample", (8, 128, 128, 256), "random", points=32768, channels_first=True
        )
        yield Workload("115,200 short signals", "sample", (115200, 180, 1), "random", points=9)
        return
    for kernel, stride in ((3, 1), (7, 1), (15, 1), (7, 2)):
        name = f"correlation_cost, patches of {kernel}, stride {stride}"
        yield Workload(name, "correlation", (1, 96, 96, 16), max_displacement=4, kernel_size=kernel, stride_1=stride)
    yield Workload("resize of 441,000 samples", "resize", (1, 441000, 1), size=(160000,))
    for boundary in ("edge", "reflect"):
        for zoom in (3, 9):
            yield Workload(
                f"zoom out by {zoom}, {boundary}", "sample", (1, 512, 512, 3), "zoom", zoom=zoom, boundary=boundary
            )
    how: dict[str, Any] = {"zoom": 5, "boundary": "reflect", "channels_first": True}
    yield Workload("zoom out by 5, reflect, channels_first", "sample", (2, 400, 600, 3), "zoom", **how)
    for width in (256, 500):
        yield Workload(f"reflect pad by {width}", "pad", (1, 1000, 1000, 1), mode="reflect", width=width)


def off_list(run: Run) -> Table:
    """Ordinary calls that are unlike the listed workloads, beside stock TensorFlow under XLA and PyTorch."""
    return beside_peers(run, run.chosen(w.varied(queued=True) for w in _off_list(run.device)))


def _by_channels(device: str, name: str, channels: int) -> Workload:
    height, width = (251, 317) if device == "gpu" else (61, 83)
    how: dict[str, dict[str, Any]] = {
        "warp": {"op": "sample"},
        "correlation": {"op": "correlation", "max_displacement": 4},
        "enlarge": {"op": "resize", "size": (height * 3 // 2, width * 5 // 3)},
        "shrink": {"op": "resize", "size": (height // 3, width * 2 // 5), "antialias": True},
        "pad": {"op": "pad", "mode": "reflect", "width": 2},
    }
    # Each case moves about as many bytes, so that none is too short to time.
    batch = (1024 if device == "gpu" else 64) // (channels + {"correlation": 80, "warp": 1}.get(name, 0))
    budget = BUDGET / 3 if device == "gpu" else BUDGET  # The cases are many, and a GPU's times are steady.
    shape = (max(batch, 1), height, width, channels)
    return Workload(name, shape=shape, queued=True, most_calls=4, budget=budget, **how[name])


def channels(run: Run) -> Table:
    """For each op, the channel count that is furthest from its floor, relative to the next multiple of 8."""
    rates = apart("on_peers", "rates", run.device)
    table = [["Op", "Worst count, forward", "Ratio", "Worst count, with backward", "Ratio"]]
    names = ("warp", "correlation", "enlarge", "shrink", "pad")
    for name in (name for name in names if not run.only or name in run.only):
        cases = [_by_channels(run.device, name, count) for count in CHANNELS]
        timed = dict(zip(CHANNELS, zip(cases, run.ours(cases), strict=True), strict=True))
        table.append([name])
        for part in range(2):
            distance = {count: times[part] / w.floor(*rates)[part] for count, (w, times) in timed.items()}
            ratio, count = max((distance[count] / distance[count + -count % 8], count) for count in CHANNELS)
            table[-1] += [str(count), f"{ratio:.2f}"]
    return table


def threads(run: Run) -> Table:
    """The CPU's workloads on 1, 2, 4 and more cores, as speed-ups on one."""
    cases, cores = run.chosen(w.varied(queued=True) for w in listed("cpu")), sorted(os.sched_getaffinity(0))
    counts = [2**k for k in range(len(cores).bit_length())]
    columns = []
    for count in counts:
        os.sched_setaffinity(0, cores[:count])  # A fresh process inherits this, and sizes its thread pool by it.
        columns.append(apart("on_tensorflow", "time_ours", "cpu", cases))
    os.sched_setaffinity(0, cores)
    table = [["Workload", "1 core (ms)", *(f"{count} cores" for count in counts[1:])]]
    for w, one, *more in zip(cases, *columns, strict=True):
        table.append([w.name, " / ".join(f"{1e3 * s:.1f}" for s in one), *(ratios(one, each) for each in more)])
    return table


def pillow(run: Run) -> Table:
    """Resizing one uint8 image on the CPU, beside Pillow."""
    cases = [
        Workload(
            f"{name}, {shape[0]} x {shape[1]} to {size[0]} x {size[1]}", "resize", (1, *shape, 3), size=size, mode=name
        )
        for shape, size in (((1080, 1920), (270, 480)), ((375, 500), (224, 224)), ((270, 480), (1080, 1920)))
        for name in ("bilinear", "bicubic", "lanczos3")
    ]
    cases = run.chosen(cases)
    rows = zip(
        cases,
        *in_turns([("on_tensorflow", "time_bytes", cases), ("on_peers", "time_pillow", cases)], run.rounds),
        strict=True,
    )
    return [
        ["Case (ms)", "tf_warp_ops", "Pillow"],
        *([w.name, *(f"{1e3 * t[0]:.2f}" for t in times)] for w, *times in rows),
    ]


SUITES = {suite.__name__: suite for suite in (off_list, channels, threads, pillow)}
