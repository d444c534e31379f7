"""The one way that everything is timed, and a process for each framework to do it in."""

from __future__ import annotations

import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

Times = tuple[float, float]
"""Seconds forward, and forward plus backward; NaN where there is no such thing."""


def median_seconds(call: Callable[[], object], wait: Callable[[], object], budget: float = 0.15) -> float:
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


def apart(module: str, function: str, *arguments: Any) -> Any:
    """Calls a function in a fresh process, so that frameworks share no threads, allocator or CUDA libraries."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, module, function, arguments).result()
