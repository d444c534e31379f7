"""Prints how the package was built, and runs one op on each device."""

import sys

import tensorflow as tf

import tf_warp_ops


def _check(device: str) -> str:
    try:
        with tf.device(device):
            result = tf_warp_ops.sample([[[1.0], [2.0]]], [[[0.25]]])
    except tf.errors.OpError as error:
        return f"FAILED: {error.message}"
    if float(result[0, 0, 0]) != 1.25:
        return f"FAILED: expected 1.25, got {result}"
    return "ok" if result.device.endswith(device) else f"ok, but it ran on {result.device}"


def main() -> int:
    print(f"tf_warp_ops {tf_warp_ops.__version__}")
    for key, value in tf_warp_ops.build_info().items():
        print(f"  {key}: {value}")
    results = {device.name: _check(device.name) for device in tf.config.list_logical_devices()}
    for device, result in results.items():
        print(f"{device}: {result}")
    return any(result.startswith("FAILED") for result in results.values())


if __name__ == "__main__":
    sys.exit(main())
