"""Times tf_warp_ops and stock TensorFlow, inside `tf.function`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

import tf_warp_ops as ops
from benchmarks import stock, workloads
from benchmarks.timing import BUDGET, Times, median_seconds
from benchmarks.workloads import Workload

Function = Callable[..., Any]
wait = tf.test.experimental.sync_devices


def _laid_out(w: Workload, x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [0, x.shape.rank - 1, *range(1, x.shape.rank - 1)]) if w.channels_first else x


def _noise(w: Workload, shape: Sequence[int]) -> tf.Tensor:
    return tf.cast(_laid_out(w, tf.random.uniform(shape, seed=1)), w.dtype)


def inputs(w: Workload) -> list[tf.Tensor]:
    tensors = [_noise(w, w.shape) for _ in range(2 if w.op == "correlation" else 1)]
    if w.op == "sample":
        given = (
            workloads.rotation(w)[None]
            if w.coords == "matrix"
            else workloads.offsets(w)[None]
            if w.is_flow
            else workloads.coordinates(w)
        )
        coords = tf.broadcast_to(given, (w.shape[0], *given.shape[1:]))
        tensors.append(_laid_out(w, coords) if w.is_flow else coords)
    return tensors


def _paddings(w: Workload) -> list[list[int]]:
    spatial = [[w.width, w.width]] * len(w.spatial)
    return [[0, 0], [0, 0], *spatial] if w.channels_first else [[0, 0], *spatial, [0, 0]]


def _ours(w: Workload) -> Function:
    layout = "channels_first" if w.channels_first else "channels_last"
    if w.op == "sample":
        read: Function = ops.transform if w.coords == "matrix" else ops.warp if w.is_flow else ops.sample
        return lambda images, coords: read(images, coords, boundary=w.boundary, data_format=layout)
    if w.op == "correlation":
        reach, margin = w.max_displacement, w.kernel_size // 2
        return lambda a, b: ops.correlation_cost(
            a, b, w.kernel_size, reach, w.stride_1, w.stride_2, reach + margin, layout
        )
    if w.op == "resize":
        return lambda x: ops.resize(x, w.size, antialias=w.antialias, data_format=layout)
    return lambda x: ops.pad(x, _paddings(w), w.mode)


def _stock(w: Workload) -> Function:
    if w.op == "sample":
        return stock.warp if w.is_flow else stock.sample
    if w.op == "correlation":
        return lambda a, b: stock.correlation(a, b, w.shifts)
    if w.op == "resize":
        return lambda x: tf.image.resize(x, w.size, antialias=w.antialias)
    return lambda x: tf.pad(x, _paddings(w), "symmetric" if w.mode == "edge" else w.mode)  # It has no edge mode.


def _one_by_one(step: Function, argument_lists: list[Sequence[tf.Tensor]]) -> list[Any]:
    """Each call waits until the results of the one before are freed, as in an eager loop, so caches fare alike."""
    kept: list[list[tf.Tensor]] = [[]]  # An element of each result, without which its op would be pruned.
    for arguments in argument_lists[:-1]:
        with tf.control_dependencies(kept[-1]):
            kept.append([tf.gather(tf.reshape(result, [-1]), 0) for result in tf.nest.flatten(step(*arguments))])
    with tf.control_dependencies(kept[-1]):
        return [*kept, step(*argument_lists[-1])]


def with_gradients(function: Function, sources: Sequence[int]) -> Function:
    """A function of the same tensors and an upstream gradient, which also gives the gradients in those at `sources`."""

    def backward(*tensors: tf.Tensor) -> list[tf.Tensor]:
        *arguments, upstream = tensors
        watched = [arguments[i] for i in sources]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            output = function(*arguments)
        return [output, *tape.gradient(output, watched, tf.nest.map_structure(lambda _: upstream, output))]

    return backward


def time_both(
    device: str,
    function: Function,
    tensors: list[tf.Tensor],
    sources: Sequence[int],
    calls: int,
    xla: bool,
    apart: bool = False,
    budget: float = BUDGET,
) -> Times:
    """Each traced function makes `calls` calls, so that a short kernel does not wait for Python.

    Under XLA they are compiled together or, if that would take too long, `apart`.
    """

    def seconds(step: Function, tensors: list[tf.Tensor]) -> float:
        step = tf.function(step, jit_compile=True, autograph=False) if xla and apart else step
        # Distinct handles become distinct inputs, which TensorFlow cannot merge.
        copies = [tf.identity(x) for x in tensors * calls]

        def split(flat: Sequence[tf.Tensor]) -> list[Sequence[tf.Tensor]]:
            return [flat[i : i + len(tensors)] for i in range(0, len(flat), len(tensors))]

        def queue(*flat: tf.Tensor) -> list[Any]:
            if device == "gpu":
                return [step(*each) for each in split(copies)]
            return _one_by_one(step, split(flat))

        # Python takes longer to bind an argument than a GPU to run a short kernel, so there they are captured.
        arguments = [] if device == "gpu" else copies
        concrete = tf.function(queue, jit_compile=xla and not apart, autograph=False).get_concrete_function(*arguments)
        return median_seconds(lambda: concrete(*arguments), wait, budget) / calls

    if not sources:
        return seconds(function, tensors), math.nan
    result = tf.nest.flatten(tf.function(function, autograph=False).get_concrete_function(*tensors).structured_outputs)[
        0
    ]
    upstream = tf.cast(tf.random.stateless_uniform(result.shape, [1, 2]), result.dtype)
    return seconds(function, tensors), seconds(with_gradients(function, sources), [*tensors, upstream])


def _time(device: str, w: Workload, function: Function, calls: int) -> Times:
    tensors = inputs(w)
    return time_both(
        device, function, tensors, range(w.coords_only, len(tensors)), calls, w.xla, w.op == "correlation", w.budget
    )


def select(device: str) -> None:
    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    elif not tf.config.list_physical_devices("GPU"):
        raise RuntimeError("TensorFlow sees no GPU.")
    if not ops.build_info()["native"]:
        raise RuntimeError("The native library did not load; run `make build`.")


def _calls(device: str, w: Workload) -> int:
    """How many calls one traced function makes."""
    if not (device == "gpu" or w.queued):
        return 1
    elements = 2**30 if device == "gpu" else 2**25
    return min(max(elements // max(math.prod(w.shape), math.prod(w.output_shape)), 1), w.most_calls)


def time_ours(device: str, cases: list[Workload]) -> list[Times]:
    select(device)
    times = {}
    for w in sorted(cases, key=lambda w: w.deterministic):  # Determinism cannot be switched off again.
        if w.deterministic:
            tf.random.set_seed(0)
            tf.config.experimental.enable_op_determinism()
        times[w] = _time(device, w, _ours(w), _calls(device, w))
    return [times[w] for w in cases]


def _has_stock_form(w: Workload) -> bool:
    """Whether `_stock` does the same work."""
    is_plain = w.boundary == "constant" and w.kernel_size == w.stride_1 == 1 and not w.channels_first
    return is_plain and (w.op != "resize" or len(w.size) == 2)


def time_stock(device: str, cases: list[Workload]) -> list[Times]:
    """Under XLA, what TensorFlow has no op or no lowering for runs on our portable path, which is stock ops too."""
    select(device)
    times = []
    for w in cases:
        if w.xla and (w.antialias or not _has_stock_form(w)):
            with stock.portable_path():
                times.append(_time(device, w, _ours(w), 1))
            continue
        try:
            # Plain stock sampling and correlation take milliseconds and gigabytes a call, and need no queue.
            queued = w.xla or (w.op in ("resize", "pad") and not w.antialias)
            times.append(_time(device, w, _stock(w), _calls(device, w) if queued else 1))
        except tf.errors.OpError as error:
            print(f"Stock TensorFlow cannot run {w.name}: {error.message[:100]}", file=sys.stderr)
            times.append((math.nan, math.nan))
    return times


def time_bytes(device: str, cases: list[Workload]) -> list[Times]:
    """Antialiased resizing of uint8 images, by the filter that `mode` names, in one eager call."""
    select(device)

    def seconds(w: Workload) -> float:
        images = tf.cast(255 * tf.random.uniform(w.shape), tf.uint8)
        return median_seconds(
            lambda: ops.resize(images, w.size, interpolation=w.mode, antialias=True, dtype=tf.uint8), wait
        )

    return [(seconds(w), math.nan) for w in cases]


def eager_overheads(device: str) -> dict[str, float]:
    """Seconds for one eager call on an 8 x 8 image. The calls take turns, and each keeps its least."""
    select(device)
    x, flow, paddings = tf.random.normal([1, 8, 8, 4]), tf.random.normal([1, 8, 8, 2]), [[0, 0], [1, 1], [1, 1], [0, 0]]
    calls: dict[str, Callable[[], object]] = {
        "warp": lambda: ops.warp(x, flow),
        "correlation": lambda: ops.correlation(x, x, 1),
        "resize": lambda: ops.resize(x, (4, 4)),
        "pad": lambda: ops.pad(x, paddings, "reflect"),
        "tf.nn.avg_pool2d": lambda: tf.nn.avg_pool2d(x, 2, 2, "VALID"),
        "tf.image.resize": lambda: tf.image.resize(x, (4, 4)),
        "tf.pad": lambda: tf.pad(x, paddings, "reflect"),
    }
    rounds = [[median_seconds(call, wait) for call in calls.values()] for _ in range(10)]
    return dict(zip(calls, map(min, zip(*rounds, strict=True)), strict=True))
