"""Times the large RAFT of examples/ on a GPU, beside the same model on stock ops and beside torchvision's.

All have random weights, run 12 iterations, and may use TF32. Both of TensorFlow's run under XLA, as Keras's `fit` and
`predict` do. Each measurement has a process of its own.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.timing import apart, median_seconds

ITERATIONS = 12
# The training crop is the authors' for Sintel.
SHAPES = {"train": (8, 368, 768), "1080p": (1, 1080, 1920), "4K": (1, 2160, 3840)}
# Beyond this many pairs of pixels an int32 index cannot reach the volume, and stock ops gather the features instead.
MOST_STOCK_PAIRS = 2**31


class Job(NamedTuple):
    """`step` waits for the device. `peak_bytes` gives the most that tensors have held since its last call."""

    step: Callable[[], object]
    peak_bytes: Callable[[], int]
    out_of_memory: type[Exception]


def on_tensorflow(
    case: str, shape: tuple[int, int, int], options: argparse.Namespace, on_stock_ops: bool = False
) -> Job:
    import keras
    import tensorflow as tf

    from benchmarks import stock
    from examples.raft_model import RAFT, STRIDE, sequence_loss

    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    keras.config.set_dtype_policy("mixed_bfloat16" if options.bfloat16 else "float32")
    model = RAFT(iterations=ITERATIONS)
    if on_stock_ops and shape[0] * (shape[1] * shape[2] // STRIDE**2) ** 2 < MOST_STOCK_PAIRS:
        model.matcher = stock.all_pairs
    pair, truth = [tf.random.uniform([*shape, 3], 0, 255) for _ in range(2)], tf.random.normal([*shape, 2])
    optimizer = keras.optimizers.AdamW(1e-5)
    optimizer.build(model.trainable_variables)

    def train(pair: list[tf.Tensor], truth: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(sequence_loss(truth, model(pair, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    def infer(pair: list[tf.Tensor], truth: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(model(pair))

    def peak_bytes() -> int:
        peak = int(tf.config.experimental.get_memory_info("GPU:0")["peak"])
        tf.config.experimental.reset_memory_stats("GPU:0")
        return peak

    compiled = tf.function(train if case == "train" else infer, jit_compile=not options.no_xla, autograph=False)
    with stock.portable_path() if on_stock_ops else contextlib.nullcontext():
        traced = compiled.get_concrete_function(pair, truth)
    return Job(lambda: traced(pair, truth).numpy(), peak_bytes, tf.errors.ResourceExhaustedError)


def torchvision(case: str, shape: tuple[int, int, int], options: argparse.Namespace) -> Job:
    import torch
    from torchvision.models.optical_flow import raft_large

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.benchmark = True
    batch, *size = shape
    model = raft_large().cuda().train(case == "train")
    first, second = (torch.rand(batch, 3, *size, device="cuda") * 2 - 1 for _ in range(2))
    truth = torch.randn(batch, 2, *size, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

    def step() -> float:
        with torch.set_grad_enabled(case == "train"), torch.autocast("cuda", torch.bfloat16, options.bfloat16):
            flows = model(first, second, num_flow_updates=ITERATIONS)
        if case != "train":
            return float(flows[-1].mean())
        loss: Any = sum(0.8**age * (flow - truth).abs().mean() for age, flow in enumerate(reversed(flows)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    def peak_bytes() -> int:
        peak = int(torch.cuda.max_memory_allocated())
        torch.cuda.reset_peak_memory_stats()
        return peak

    return Job(step, peak_bytes, torch.OutOfMemoryError)


FRAMEWORKS: dict[str, Callable[..., Job]] = {
    "tf_warp_ops": on_tensorflow,
    "stock": functools.partial(on_tensorflow, on_stock_ops=True),
    "torchvision": torchvision,
}


def measure(framework: str, case: str, options: argparse.Namespace) -> str:
    """The median time of a step, and its peak memory."""
    job = FRAMEWORKS[framework](case, SHAPES[case], options)
    try:
        job.step()
        job.step()
    except job.out_of_memory:
        return "Out of memory"
    job.peak_bytes()  # Choosing convolution algorithms took memory that a step does not.
    return f"{1e3 * median_seconds(job.step, lambda: None):.1f} ms, {job.peak_bytes() / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.raft", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--bfloat16", action="store_true", help="mixed precision in all")
    parser.add_argument("--no-xla", action="store_true", help="TensorFlow's as plain graphs, which start sooner")
    options = parser.parse_args()
    print(f"| Case | {' | '.join(options.frameworks)} |\n|{' --- |' * (len(options.frameworks) + 1)}")
    for case in options.cases:
        cells = [apart("raft", "measure", framework, case, options) for framework in options.frameworks]
        print(f"| {case}, {' x '.join(map(str, SHAPES[case]))} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
