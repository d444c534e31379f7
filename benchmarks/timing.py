"""The one way that everything is timed, and a process for each framework to do it in."""

from __future__ import annotations

import importlib
import itertools
import math
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any

Times = tuple[float, float]
"""Seconds forward, and forward plus backward; NaN where there is no such thing."""

Column = tuple[str, str, list[Any]]
"""A module of this package, its function from a device and cases to their times, and the cases."""

BUDGET = 0.15
"""The seconds that one figure is timed for, roughly."""


def median_seconds(call: Callable[[], object], wait: Callable[[], object], budget: float = BUDGET) -> float:
    """The median wall-clock time that one more call adds to a queue of calls.

    Starting a GPU's queue and waiting for it cost up to a millisecond, so a queue of one is subtracted.
    """

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return time.perf_counter() - start

    batch(1)  # Tracing, compiling and the first allocations.
    once = batch(1)
    if once > budget / 5:
        return statistics.median(batch(1) for _ in range(5 if once < budget else 3 if once < 1 else 1))
    count = max(3, min(50, int(budget / 5 / once)))
    return statistics.median((batch(count + 1) - batch(1)) / count for _ in range(5))


def _call(module: str, function: str, arguments: tuple[Any, ...]) -> Any:
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(*arguments)


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(module: str, function: str, *arguments: Any) -> Any:
    """Calls a function in a fresh process, so that frameworks share no threads, allocator or CUDA libraries."""
    with _process() as pool:
        return pool.submit(_call, module, function, arguments).result()


def best(times: Iterable[Times]) -> Times:
    forward, both = zip(*times, (math.nan, math.nan), strict=True)
    return min(forward, key=lambda s: (math.isnan(s), s)), min(both, key=lambda s: (math.isnan(s), s))


def in_turns(columns: Sequence[Column], rounds: int) -> list[list[Times]]:
    """Each column's least times on the CPU, whose speed drifts: the columns take turns at each case.

    After the first round, a column skips a case on which both its times are over thrice those of two others.
    """
    times: list[list[Times]] = [[(math.nan, math.nan)] * len(cases) for _, _, cases in columns]

    def contends(k: int, i: int) -> bool:
        return sum(all(3 * a < b for a, b in zip(other[i], times[k][i], strict=True)) for other in times) < 2

    with ExitStack() as stack:
        pools = [stack.enter_context(_process()) for _ in columns]
        for _, i, k in itertools.product(range(rounds), range(len(times[0])), range(len(columns))):
            module, function, cases = columns[k]
            if contends(k, i):
                latest = pools[k].submit(_call, module, function, ("cpu", [cases[i]])).result()
                times[k][i] = best([times[k][i], *latest])
    return times
