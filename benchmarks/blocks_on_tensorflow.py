"""Times the blocks on tf_warp_ops, and on stock TensorFlow."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

import tf_warp_ops as ops
from benchmarks import stock
from benchmarks.blocks import INPUTS, Block, Given, elements
from benchmarks.exported import inputs_of
from benchmarks.on_tensorflow import Function, select, time_both, with_gradients
from benchmarks.timing import Times
from tf_warp_ops import addons
from tf_warp_ops._core.private import disable_op_determinism


def _lookups(b: Block) -> Function:
    """The graph pools the second feature map once for all iterations."""

    def run(first: tf.Tensor, second: tf.Tensor, coords: tf.Tensor) -> list[tf.Tensor]:
        if b.stock:
            look_up = stock.all_pairs(first, second)
        else:
            pyramid = ops.correlation_pyramid(first, second) if b.stored else None
            look_up = partial(ops.correlation_lookup, first, second, pyramid=pyramid)
        return [look_up(coords + i * b.drift) for i in range(b.iterations)]

    return run


def _row_lookups(b: Block) -> Function:
    def run(left: tf.Tensor, right: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
        pyramid = ops.stereo_pyramid(left, right)
        return [ops.stereo_lookup(pyramid, x + i * b.drift) for i in range(b.iterations)]

    return run


def _flow_network(b: Block) -> Function:
    from examples import flow_network

    model = flow_network.build(b.shape[1:3], flow_network.Ops())
    return lambda *frames: model(list(frames))


FUNCTIONS: dict[str, Callable[[Block], Function]] = {
    "attention": lambda b: partial(ops.deformable_attention, level_sizes=b.levels),
    "deform_conv": lambda b: ops.deform_conv2d,
    "roi_align": lambda b: partial(ops.roi_align, size=b.size, sampling_ratio=b.samples),
    "sweep": lambda b: partial(ops.correlation_at, groups=b.groups),
    "lookup": _lookups,
    "lookup_rows": _row_lookups,
    "convex": lambda b: ops.convex_upsample,
    "correlation_3d": lambda b: partial(ops.correlation, displacement=b.radius),
    "integrate": lambda b: partial(ops.integrate_flow, steps=b.steps),
    "warp_cubic": lambda b: partial(ops.warp, interpolation="cubic"),
    "resize_cubic": lambda b: partial(ops.resize, size=b.size, interpolation="cubic", antialias=b.antialias),
    "resize": lambda b: partial(ops.resize, size=b.size),
    "flow_network": _flow_network,
    "rotate_uint8": lambda b: partial(addons.image.rotate, angles=math.pi / 6, interpolation="bilinear"),
}


def _tensor(block: Block, given: Given) -> tf.Tensor:
    x = tf.random.normal(given.value, seed=1) if isinstance(given.value, tuple) else tf.identity(given.value)
    return x if given.coordinates or not x.dtype.is_floating else tf.cast(x, block.dtype)


def _prepare(block: Block) -> tuple[Function, list[tf.Tensor], list[int], list[Given]]:
    inputs = INPUTS[block.op](block)
    sources = [i for i, given in enumerate(inputs) if given.gradient]
    return FUNCTIONS[block.op](block), [_tensor(block, given) for given in inputs], sources, inputs


def time_ours(device: str, cases: list[Block]) -> list[Times]:
    select(device)
    times = []
    for block in cases:
        function, tensors, sources, inputs = _prepare(block)
        queued = device == "gpu" and block.iterations == 1
        calls = min(max(2**29 // sum(map(elements, inputs)), 1), 6) if queued else 1
        if block.deterministic:
            tf.config.experimental.enable_op_determinism()
        try:
            times.append(time_both(device, function, tensors, sources, calls, block.xla, apart=True))
        except tf.errors.ResourceExhaustedError:
            if not block.stock:
                raise
            times.append((math.nan, math.nan))
        disable_op_determinism()
    return times


def time_stock(device: str, cases: list[Block]) -> list[Times]:
    """Stock ops under XLA: RAFT's volume of all pairs, and otherwise the portable path."""
    with stock.portable_path():
        return time_ours(device, [block.varied(stock=True, xla=True) for block in cases])


def peak_bytes(cases: list[Block]) -> list[tuple[int, int]]:
    """For one call with its gradients on the GPU: the size of its tensors, and the most that it holds besides."""
    select("gpu")

    def measure(block: Block) -> tuple[int, int]:
        def size(tensors: list[tf.Tensor]) -> int:
            return sum(int(tf.size(x, tf.int64)) * x.dtype.size for x in tf.nest.flatten(tensors))

        function, tensors, sources, _ = _prepare(block)
        tensors.append(tf.ones_like(tf.nest.flatten(function(*tensors))[0]))
        step = tf.function(with_gradients(function, sources), jit_compile=block.xla)
        step(*tensors)
        tf.test.experimental.sync_devices()
        tf.config.experimental.reset_memory_stats("GPU:0")
        before = tf.config.experimental.get_memory_info("GPU:0")["current"]
        results = step(*tensors)
        peak = tf.config.experimental.get_memory_info("GPU:0")["peak"]
        return size(tensors) + size(results), peak - before - size(results)

    return list(map(measure, cases))


def write_files(block: Block, folder: Path) -> None:
    """Exports the block, with its inputs beside it, and TensorFlow's own op too where there is one."""
    inputs, function = inputs_of(block), FUNCTIONS[block.op](block)
    files = {"ours.onnx": function, "ours.tflite": function}
    if block.op == "resize":
        files["stock.tflite"] = partial(tf.image.resize, size=block.size)
    for name, each in files.items():
        ops.export(each, folder / name, [inputs])
        np.savez((folder / name).with_suffix(".npz"), *inputs)
