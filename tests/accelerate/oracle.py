"""Compares accelerated ops with TensorFlow's CPU kernels. It calls `accelerate`, so it needs a process of its own.

The oracle's results are all taken first, while its kernels are still the only ones.
"""

import json
import os

import numpy as np
import tensorflow as tf

import tf_warp_ops
from tests.accelerate.cases import CALLS, spoil
from tf_warp_ops._core.private import disable_op_determinism

SEEDS = int(os.environ.get("ACCELERATE_SEEDS", "100"))
COMPILED_EVERY = 25
# Relative to the largest magnitude. TensorFlow's own sums are float32, or of the half type in three gradient ops.
TOLERANCE = {"float16": 2**-8, "bfloat16": 2**-5}
CONSTANTS = {"size", "crop_size", "image_size", "output_shape", "paddings", "scale", "translation"}


def _outcome(op, call, device, xla=False):
    """The result, or the type of the error."""
    tensors = {key: value for key, value in call.items() if isinstance(value, np.ndarray | np.generic)}
    variable = {key: value for key, value in tensors.items() if key not in CONSTANTS}

    def run(given):
        return getattr(tf.raw_ops, op)(**call | given)

    try:
        with tf.device(device):
            given = {key: tf.constant(value) for key, value in (variable if xla else tensors).items()}
            return np.asarray((tf.function(run, jit_compile=True, autograph=False) if xla else run)(given).numpy())
    except tf.errors.OpError as error:
        return type(error)


def _check(op, call, actual, expected):
    if isinstance(expected, type) or isinstance(actual, type):
        assert actual is expected, f"gave {actual if isinstance(actual, type) else 'a result'} for {expected!s:.60}"
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    copies = op in ("MirrorPad", "ResizeNearestNeighbor") or "NEAREST" in str(call.get("interpolation"))
    integers, tolerance = expected.dtype.kind in "iub", TOLERANCE.get(expected.dtype.name, 1e-5)
    actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
    if copies or (integers and op.endswith("Grad")):
        return np.testing.assert_array_equal(actual, expected)
    if integers:  # Truncation turns the last bit of a float32 sum into 1.
        assert np.abs(actual - expected).max(initial=0) <= 1
        return None
    # Where an infinity is weighed, the order of the steps decides between it and NaN.
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(actual), finite)
    if not any(
        np.isinf(x.astype(np.complex128)).any() for x in call.values() if isinstance(x, np.ndarray | np.generic)
    ):
        np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    largest = np.abs(expected[finite]).max(initial=1)
    return np.testing.assert_allclose(actual[finite], expected[finite], rtol=0, atol=tolerance * largest)


def _describe(call):
    return {
        key: f"{x.dtype}{x.shape}" if getattr(x, "size", 0) > 10 and x is not call.get("T") else x
        for key, x in call.items()
    }


def _compiles(op, call):
    """The sums of integers stay with TensorFlow, which has no lowering of one."""
    return op != "ResizeNearestNeighborGrad" or call["grads"].dtype.kind not in "iu"


def main(ops):
    """Prints, for each op, the faults that were found and how many calls the oracle took and refused."""
    cases = []
    for op in ops:
        for seed in range(SEEDS):
            rng = np.random.default_rng([seed, *op.encode()])
            call = CALLS[op](rng)
            cases.append((op, seed, call, seed % COMPILED_EVERY == 0 and _compiles(op, call)))
            # Empty boxes of another rank abort the process in TensorFlow's gradient kernels.
            if seed % 2 == 0 and len(call.get("boxes", [0])):
                cases.append((op, seed, spoil(rng, call), False))
    # Otherwise the threads of TensorFlow's CropAndResizeGradImage race, and lose terms.
    tf.config.experimental.enable_op_determinism()
    expected = [_outcome(op, call, "CPU") for op, _, call, _ in cases]
    disable_op_determinism()
    assert set(ops) <= set(tf_warp_ops.accelerate())

    report = {op: {"faults": [], "taken": 0, "refused": 0} for op in ops}
    devices = sorted({device.device_type for device in tf.config.list_logical_devices()})
    for (op, seed, call, compiled), wanted in zip(cases, expected, strict=True):
        report[op]["refused" if isinstance(wanted, type) else "taken"] += 1
        for device, xla in [(device, xla) for device in devices for xla in {False, compiled}]:
            try:
                _check(op, call, _outcome(op, call, device, xla), wanted)
            except AssertionError as error:
                report[op]["faults"].append(f"seed {seed}, {device}, xla={xla}, {_describe(call)}: {error!s:.400}")
    print(json.dumps(report))
