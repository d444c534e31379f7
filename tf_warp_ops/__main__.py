"""Prints what a bug report needs: the machine, the build, and whether the kernels run on each device."""

from __future__ import annotations

import importlib.metadata
import platform
import sys
import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf

import tf_warp_ops
from tf_warp_ops._core import gpus, library
from tf_warp_ops._export import command


def _try(function: Callable[..., tf.Tensor], inputs: list[Any], expected: list[float], device: str, xla: bool) -> str:
    run = tf.function(function, jit_compile=True, autograph=False) if xla else function
    try:
        with tf.device(device):
            result = run(*map(tf.constant, inputs)).numpy().tolist()
    except tf.errors.OpError as error:
        return f"FAILED: {error.message}"
    return "ok" if result == expected else f"FAILED: expected {expected}, got {result}"


def _value_and_slope(image: tf.Tensor, point: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        tape.watch(point)
        value = tf_warp_ops.sample(image, point)
    return tf.reshape(tf.concat([value, tf.convert_to_tensor(tape.gradient(value, point))], 0), [2])


def _check(device: str, *, xla: bool) -> str:
    """Samples a quarter of the way from 1 to 3, where the value is 1.5 and the slope is 2."""
    return _try(_value_and_slope, [[[[1.0], [3.0]]], [[[0.25]]]], [1.5, 2], device, xla)


def _resized_with_slopes(image: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        tape.watch(image)
        resized = tf.image.resize(image, (1, 1), "bicubic")
    slopes = tf.convert_to_tensor(tape.gradient(resized, image))
    return tf.concat([tf.reshape(resized, [-1]), tf.reshape(slopes, [-1])], 0)


def _check_accelerated(device: str, *, xla: bool) -> str:
    """Takes the mean of 1 and 3 by TensorFlow's bicubic op, which by itself runs neither on a GPU nor under XLA."""
    return _try(_resized_with_slopes, [[[[[1.0], [3.0]]]]], [2, 0.5, 0.5], device, xla)


def _machine() -> dict[str, str]:
    installed = importlib.metadata.packages_distributions()
    packages = sorted(
        {name for module in ("tensorflow", "keras", "tf_keras", "numpy") for name in installed.get(module, ())}
    )
    driver = gpus.driver_cuda_version()
    seen = ", ".join(gpus.describe(gpu)[0] for gpu in tf.config.get_visible_devices("GPU"))
    return {
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "packages": ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages),
        "driver": f"for CUDA {driver[0]}.{driver[1]}" if driver else "none",
        "gpus": seen or ("none that TensorFlow sees; it needs tensorflow[and-cuda] for one" if driver else "none"),
    }


def main() -> int:
    warnings.filterwarnings("ignore", "tf_warp_ops")  # Each of them is reported below as a failure.
    print(f"tf_warp_ops {tf_warp_ops.__version__} in {tf_warp_ops.__path__[0]}, under TensorFlow {tf.__version__}")
    for key, value in (tf_warp_ops.build_info() | _machine()).items():
        print(f"  {key}: {value}")
    problems = [library.problem or gpus.unserved(), library.xla_problem]
    lines = [f"FAILED: {problem}" for problem in problems if problem]
    for device in tf.config.list_logical_devices():
        lines.append(f"{device.name}: {_check(device.name, xla=False)}")
        lines.append(f"{device.name} under XLA: {_check(device.name, xla=True)}")
    if not any(problems):
        lines.append(f"accelerate takes {len(tf_warp_ops.accelerate())} of TensorFlow's ops")
        for device in tf.config.list_logical_devices():
            lines.append(f"{device.name} accelerated: {_check_accelerated(device.name, xla=False)}")
            lines.append(f"{device.name} accelerated under XLA: {_check_accelerated(device.name, xla=True)}")
    print("\n".join(lines))
    return any("FAILED" in line for line in lines)


if __name__ == "__main__":
    if sys.argv[1:2] not in ([], ["export"]):
        sys.exit("usage: python -m tf_warp_ops [export SAVED_MODEL OUT]")
    sys.exit(command.main(sys.argv[2:]) if sys.argv[1:] else main())
