"""Times the measures on tf_warp_ops, and composed from stock TensorFlow. The gradient is in the second image."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_optimization_barrier  # noqa: TID251

import tf_warp_ops as ops
from benchmarks.blocks import Block
from benchmarks.measures import GREY, census_by_slices, census_gradient, composed, shifted_sums, soft_count, taps
from benchmarks.on_tensorflow import Function, select, time_both, with_gradients
from benchmarks.timing import Times, best
from tf_warp_ops._core.gradients import custom_gradient

Composition = Callable[[Block, tf.Tensor, tf.Tensor], tf.Tensor]


def _ours(case: Block, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    size = 2 * case.radius + 1
    calls = {
        "census": lambda: ops.census_distance(a, b, 1.0, size=size),
        "ssim": lambda: ops.ssim(a, b, 1.0, size=size),
        "ssim_box": lambda: ops.ssim(a, b, 1.0, size=size, sigma=None, boundary="reflect"),
        "ncc": lambda: ops.local_ncc(a, b, size),
        "blur": lambda: ops.blur(b, 1.5, size),
    }
    return calls[case.op]()


def _padded(case: Block, x: tf.Tensor) -> tf.Tensor:
    pairs = [[0, 0], *[[case.radius] * 2] * (len(case.shape) - 2), [0, 0]]
    return x if case.op == "ssim" else tf.pad(x, pairs, "CONSTANT" if case.op in ("ncc", "census") else "REFLECT")


def _grey(x: tf.Tensor) -> tf.Tensor:
    return 255 * (x if x.shape[-1] == 1 else tf.reduce_sum(x * GREY, -1, keepdims=True))


def _published(case: Block, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """UFlow's convolution with an identity, TensorFlow's SSIM, Monodepth2's pooling and VoxelMorph's box of ones."""
    size, axes = 2 * case.radius + 1, len(case.shape) - 2
    if case.op == "census":
        identity = tf.reshape(tf.eye(size * size), [size, size, 1, size * size])
        changes = [tf.nn.conv2d(x, identity, 1, "SAME") - x for x in (_grey(a), _grey(b))]
        return tf.reduce_sum(soft_count(changes[0], changes[1], tf.math.rsqrt), -1)
    if case.op == "ssim":
        return tf.image.ssim(a, b, 1.0, size, return_index_map=True)
    if case.op == "ncc":
        ones = tf.fill([*[size] * axes, 1, 1], size**-axes)
        return composed(case, lambda x: tf.nn.convolution(x, ones, padding="SAME"), a, b)
    if case.op == "ssim_box":
        return composed(case, lambda x: tf.nn.avg_pool2d(x, size, 1, "VALID"), _padded(case, a), _padded(case, b))
    kernel = np.float32(np.outer(taps(case), taps(case))[..., None, None].repeat(case.shape[-1], 2))
    return tf.nn.depthwise_conv2d(_padded(case, b), kernel, [1] * 4, "VALID")


def _barrier(x: tf.Tensor) -> tf.Tensor:
    return xla_optimization_barrier([x])[0]


@custom_gradient
def _stored(x: tf.Tensor) -> tuple[tf.Tensor, Function]:
    """XLA writes this and its gradient to memory, and so does not work them out again for each slice."""
    return _barrier(x), _barrier


def _census(a: tf.Tensor, b: tf.Tensor, radius: int) -> tf.Tensor:
    pad = partial(tf.pad, paddings=[[0, 0], [radius] * 2, [radius] * 2])

    def with_gradient(b: tf.Tensor) -> tuple[tf.Tensor, Function]:
        distance = census_by_slices(a, b, radius, tf.math.rsqrt)
        return distance, lambda upstream: census_gradient(a, b, upstream, radius, tf.math.rsqrt, pad, _barrier)

    return custom_gradient(with_gradient)(b)


def _by_slices(case: Block, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    if case.op == "census":
        a, b = (_stored(_padded(case, _grey(x))[..., 0]) for x in (a, b))
        return _census(a, b, case.radius)
    mean = partial(shifted_sums, weights=taps(case), axes=range(1, len(case.shape) - 1))
    return composed(case, mean, _padded(case, a), _padded(case, b))


def _by_pooling(case: Block, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """A box of 3 whole, and a wider one an axis at a time."""
    axes = len(case.shape) - 2

    def mean(x: tf.Tensor) -> tf.Tensor:
        for window in [[3] * axes] if case.radius == 1 else (1 + 2 * case.radius * np.eye(axes, dtype=int)).tolist():
            x = tf.nn.avg_pool(x, window, 1, "VALID")
        return x

    return composed(case, mean, _padded(case, a), _padded(case, b))


def _images(case: Block) -> list[tf.Tensor]:
    return [tf.random.stateless_uniform(case.shape, [i, 0]) for i in range(2)]


def _time(device: str, case: Block, function: Composition, xla: bool = False, calls: int = 8) -> Times:
    select(device)
    return time_both(device, partial(function, case), _images(case), [1], calls if device == "gpu" else 1, xla, True)


def time_ours(device: str, cases: list[Block]) -> list[Times]:
    return [_time(device, case, _ours, calls=16) for case in cases]


def time_published(device: str, cases: list[Block]) -> list[Times]:
    return [_time(device, case, _published, calls=1) for case in cases]


def time_by_hand(device: str, cases: list[Block]) -> list[Times]:
    """The better of sums of slices and, for a box, pooling."""
    ways = [[_by_slices, *[_by_pooling] * (case.op in ("ncc", "ssim_box"))] for case in cases]
    return [best(_time(device, case, way, True) for way in each) for case, each in zip(cases, ways, strict=True)]


def held_in_inputs(cases: list[Block]) -> list[float]:
    """The most GPU memory that a call and its gradient hold beyond their tensors, over the size of one input."""
    select("gpu")

    def measure(case: Block) -> float:
        tensors = _images(case)
        tensors.append(tf.ones_like(_ours(case, *tensors)))
        step = tf.function(with_gradients(partial(_ours, case), [1]), autograph=False)
        step(*tensors)
        tf.test.experimental.sync_devices()
        tf.config.experimental.reset_memory_stats("GPU:0")
        results = step(*tensors)
        memory = tf.config.experimental.get_memory_info("GPU:0")
        return (memory["peak"] - memory["current"]) / (results[1].dtype.size * math.prod(case.shape))

    return list(map(measure, cases))


def time_reprojection(device: str, cases: list[Block]) -> list[Times]:
    select(device)

    def seconds(case: Block) -> Times:
        depth = tf.random.stateless_uniform(case.shape, [0, 0], 10, 12)
        matrix = tf.tile([[[1.0, 0, 0, 60], [0, 1, 0, 10], [0, 0, 1, 0.2]]], [case.shape[0], 1, 1])
        function: Function = ops.sample if case.op == "sample" else ops.reproject
        tensors = [tf.ones([*case.shape, 3]), ops.reproject(depth, matrix)] if case.op == "sample" else [depth, matrix]
        sources = [1] if case.op == "sample" else [0, 1]
        with ops.portable() if case.stock else contextlib.nullcontext():
            return time_both(device, function, tensors, sources, 32 if device == "gpu" else 1, case.stock, True)

    return list(map(seconds, cases))
