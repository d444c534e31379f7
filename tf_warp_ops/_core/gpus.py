"""Whether this build's kernels can run on the GPUs that TensorFlow sees."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import library

_OLDEST, _TENSOR_CORES = 60, 80


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports, or None without a driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    return (
        None
        if driver.cuDriverGetVersion(ctypes.byref(version))
        else (version.value // 1000, version.value % 1000 // 10)
    )


def obstacle(
    capability: int, driver: tuple[int, int] | None, cuda_version: str | None, architectures: Sequence[str]
) -> str | None:
    """Why a build cannot serve a GPU of a compute capability such as 86, and the cure; None if it can.

    Machine code needs a GPU of its own major version and a driver of CUDA's. PTX needs only a GPU that is no older,
    but a driver that is as new as the compiler.
    """
    rebuild = f"TF_WARP_OPS_CUDA_ARCHS={capability} {library.REINSTALL}"
    if capability < _OLDEST:
        return f"The kernels need sm_{_OLDEST} or later. To hide this GPU, set CUDA_VISIBLE_DEVICES."
    if not cuda_version:
        return f"It was built without GPU kernels. To get them: {rebuild}"
    major, minor = map(int, cuda_version.split("."))
    if driver and driver[0] < major:
        return (
            f"It was built with CUDA {cuda_version}, and the driver stops at {driver[0]}.{driver[1]}. "
            f"Update the driver, or rebuild with NVCC unset: {rebuild}"
        )
    codes = [(kind, int(number)) for kind, _, number in (name.partition("_") for name in architectures)]
    if any(kind == "sm" and number // 10 == capability // 10 and number <= capability for kind, number in codes):
        return None
    if not any(kind == "compute" and number <= capability for kind, number in codes):
        return f"It was built for {', '.join(architectures)} alone. To rebuild it: {rebuild}"
    if driver and driver < (major, minor):
        return (
            f"It has only CUDA {cuda_version}'s PTX for this GPU, and the driver stops at {driver[0]}.{driver[1]}. "
            f"Update the driver, or rebuild: {rebuild}"
        )
    return None


def describe(gpu: Any) -> tuple[str, int]:
    """The name and the compute capability of a physical device, which is 0 for one that is not NVIDIA's."""
    details = tf.config.experimental.get_device_details(gpu)
    major, minor = details.get("compute_capability", (0, 0))
    return f"{details.get('device_name', gpu.name)} (sm_{major}{minor})", 10 * major + minor


def unserved() -> str | None:
    """A message about the first visible GPU that this build cannot serve, if there is one."""
    info = library.build_info()
    for name, capability in map(describe, tf.config.get_visible_devices("GPU")):
        if cause := obstacle(capability, driver_cuda_version(), info["cuda_version"], info["cuda_archs"]):
            return f"tf_warp_ops cannot run its kernels on the {name}, so it is slower there. {cause}"
    return None


def have_tensor_cores() -> bool:
    """Whether there are GPUs, all of sm_80 or later, and this build has code for such."""
    visible = [describe(gpu)[1] for gpu in tf.config.get_visible_devices("GPU")]
    built = [int(name.partition("_")[2]) for name in library.build_info()["cuda_archs"]]
    return min(visible, default=0) >= _TENSOR_CORES and any(_TENSOR_CORES <= number <= min(visible) for number in built)
