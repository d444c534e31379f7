"""Prints what a bug report needs: the machine, the build, and whether the kernels run on each device."""

from __future__ import annotations

import importlib.metadata
import platform
import sys
import warnings

import tensorflow as tf

import tf_warp_ops
from tf_warp_ops._core import gpus, library
from tf_warp_ops._export import command


def _value_and_slope(image: tf.Tensor, point: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        tape.watch(point)
        value = tf_warp_ops.sample(image, point)
    return tf.reshape(tf.concat([value, tf.convert_to_tensor(tape.gradient(value, point))], 0), [2])


def _check(device: str, *, xla: bool) -> str:
    """Samples a quarter of the way from 1 to 3, where the value is 1.5 and the slope is 2."""
    function = tf.function(_value_and_slope, jit_compile=True, autograph=False) if xla else _value_and_slope
    try:
        with tf.device(device):
            result = function(tf.constant([[[1.0], [3.0]]]), tf.constant([[[0.25]]])).numpy().tolist()
    except tf.errors.OpError as error:
        return f"FAILED: {error.message}"
    return "ok" if result == [1.5, 2] else f"FAILED: expected [1.5, 2.0], got {result}"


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
    print("\n".join(lines))
    return any("FAILED" in line for line in lines)


if __name__ == "__main__":
    if sys.argv[1:2] not in ([], ["export"]):
        sys.exit("usage: python -m tf_warp_ops [export SAVED_MODEL OUT]")
    sys.exit(command.main(sys.argv[2:]) if sys.argv[1:] else main())
