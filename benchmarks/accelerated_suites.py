"""The benchmark's tables of TensorFlow's own ops, before and after `accelerate`."""

from __future__ import annotations

import math
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks.suites import Run, Table
from benchmarks.timing import apart

MODELS = [
    ("U-Net", "float32"),
    ("U-Net", "mixed_bfloat16"),
    ("SegFormer's head", "mixed_bfloat16"),
    ("Augmented MobileNetV2", "float32"),
    ("Augmented MobileNetV2", "mixed_bfloat16"),
]


def stock_ops(run: Run) -> Table:
    """TensorFlow's own ops before and after `accelerate`, beside our calls that do the same work."""
    stock, accelerated = (apart("accelerated", "time_calls", run.device, run.only, on) for on in (False, True))
    kinds = [f"{kind}{mode}" for kind in ("Stock", "Accelerated", "Our call") for mode in ("", ", XLA")]
    return [
        [f"Call ({run.unit})", *kinds],
        *([name, *(run.cell(*times) for times in stock[name] + accelerated[name])] for name in stock),
    ]


def stock_models(run: Run) -> Table:
    """Training steps of Keras models before and after `accelerate`, with and without XLA."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # The models share the GPU.
    chosen = [model for model in MODELS if not run.only or any(part in ", ".join(model) for part in run.only)]
    with multiprocessing.Manager() as manager, ThreadPoolExecutor(len(MODELS)) as pool:
        turns = manager.Barrier(max(len(chosen), 1)), manager.Lock()
        rows = list(
            pool.map(lambda model: apart("accelerated_models", "time_steps", run.device, *model, *turns), chosen)
        )
    return [
        ["Training step (ms)", "Stock", "Stock, XLA", "Accelerated", "Accelerated, XLA"],
        *(
            [", ".join(model), *("-" if math.isnan(s) else f"{s * 1e3:.1f}" for s in row)]
            for model, row in zip(chosen, rows, strict=True)
        ),
    ]


def stock_pipeline(run: Run) -> Table:
    """The CPU time of a `tf.data` pipeline that decodes, resizes, rotates, zooms and shifts."""
    stock, accelerated = (apart("accelerated", "time_pipeline", on) for on in (False, True))
    rows = zip(("Decoding alone", "Whole"), stock, accelerated, strict=True)
    return [
        ["Pipeline (CPU ms an image)", "Stock", "Accelerated"],
        *([name, *(f"{s * 1e3:.2f}" for s in row)] for name, *row in rows),
    ]


SUITES = {suite.__name__: suite for suite in (stock_ops, stock_models, stock_pipeline)}
