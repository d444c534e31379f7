"""The table of exported files: ours in ONNX and TFLite, beside PyTorch's ONNX and TensorFlow's own op in TFLite."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.blocks import INPUTS, Block
from benchmarks.suites import Run, Table
from benchmarks.timing import apart, median_seconds

BLOCKS = [
    Block("Bilinear resize, `[1, 64, 64, 32]` by 4", "resize", (1, 64, 64, 32), size=(256, 256)),
    Block("`deform_conv2d`, `[1, 48, 48, 64]`, 3 x 3", "deform_conv", (1, 48, 48, 64)),
    Block(
        "Attention, 300 queries on 3 levels",
        "attention",
        batch=1,
        levels=((80, 80), (40, 40), (20, 20)),
        heads=8,
        channels=32,
        points=4,
        queries=300,
    ),
    Block(
        "`roi_align`, 100 boxes on `[1, 64, 64, 64]`", "roi_align", (1, 64, 64, 64), boxes=100, size=(7, 7), samples=2
    ),
    Block("The lookup, `[1, 32, 48, 128]`", "lookup", (1, 32, 48, 128)),
    Block("The flow network of the examples, at 192 x 256", "flow_network", (1, 192, 256, 3)),
]
COLUMNS = {
    "Our ONNX": "ours.onnx",
    "PyTorch's ONNX": "pytorch.onnx",
    "Our TFLite": "ours.tflite",
    "TensorFlow's own": "stock.tflite",
}


def inputs_of(block: Block) -> list[Any]:
    rng = np.random.default_rng(0)
    return [
        rng.standard_normal(x.value, np.float32) if isinstance(x.value, tuple) else x.value
        for x in INPUTS[block.op](block)
    ]


def _runner(path: Path, inputs: list[Any]) -> Callable[[], object]:
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        feed = {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)}
        return lambda: session.run(None, feed)
    import tensorflow as tf

    interpreter: Any = tf.lite.Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    for details, x in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], x)
    return interpreter.invoke


def time_files(folder: Path, rounds: int) -> dict[str, float]:
    """The least median seconds of each file in `folder`. They take turns, since a CPU's speed drifts."""
    paths = [path for name in COLUMNS.values() if (path := folder / name).exists()]
    calls = {path.name: _runner(path, list(np.load(folder / f"{path.stem}.npz").values())) for path in paths}
    times = [{name: median_seconds(call, lambda: None) for name, call in calls.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in calls}


def exported(run: Run) -> Table:
    """Exported files on one CPU thread, with their sizes, beside PyTorch's export."""
    table = [["Block (ms, kB)", *COLUMNS]]
    for block in run.chosen(BLOCKS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            apart("blocks_on_tensorflow", "write_files", block, folder)
            if "pytorch" in run.peers:
                apart("blocks_on_pytorch", "write_file", block, folder)
            times = apart("exported", "time_files", folder, run.rounds)
            cells = {
                file: f"{1e3 * seconds:.1f}, {math.ceil((folder / file).stat().st_size / 1e3)}"
                for file, seconds in times.items()
            }
        table.append([block.name, *(cells.get(file, "-") for file in COLUMNS.values())])
    return table


SUITES = {"exported": exported}
