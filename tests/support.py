"""Comparisons, gradient checks and fresh processes."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import tf_warp_ops
from tests.forked import ROOT
from tf_warp_ops._core import library

MINOR = ".".join(tf.__version__.split(".")[:2])
DATA = ROOT / "tests/data"
BOUNDARIES = ["constant", "edge", "reflect", "symmetric", "wrap"]
FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
# Relative to the largest magnitude: one rounding for half types, and short sums for the others.
TOLERANCE = {tf.float16: 2**-10, tf.bfloat16: 2**-7, tf.float32: 1e-5, tf.float64: 1e-12}
ROW = np.tile(np.float32([1, 2, 4, 8]).reshape(1, 1, 4, 1), (1, 3, 1, 1))
HAS_GPU = bool(tf.config.list_physical_devices("GPU"))


def wide(x):
    return np.asarray(x if isinstance(x, np.ndarray) else tf.convert_to_tensor(x).numpy()).astype(np.float64)


def assert_close(actual, expected, tolerance=None):
    actual, expected = tf.convert_to_tensor(actual), wide(expected)
    assert tuple(actual.shape) == expected.shape
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(wide(actual), expected, rtol=0, atol=(tolerance or TOLERANCE[actual.dtype]) * largest)


def noise(rng, shape, dtype=tf.float32):
    return tf.cast(rng.standard_normal(shape), dtype)


def first(x):
    return tf.transpose(x, [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)])


def last(x):
    return tf.transpose(x, [0, *range(2, len(x.shape)), 1])


def value_and_gradients(function, inputs, upstream=None):
    inputs = [tf.convert_to_tensor(x) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = function(*inputs)
    if upstream is None:
        # From a table, as a GPU's cosine differs in its last bit from the one that a graph folds on the CPU.
        waves = tf.gather(np.cos(np.arange(101, dtype=np.float32)), tf.range(tf.size(output)) % 101)
        upstream = tf.cast(tf.reshape(waves, tf.shape(output)), output.dtype)
    return [output, *tape.gradient(output, inputs, tf.convert_to_tensor(upstream))]


def assert_all_close(actual, expected, tolerance=None):
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, tolerance)


def assert_adjoint(rng, function, x):
    """<f(x), g> == <x, f'(g)> for a linear f, to within the rounding of the terms."""
    upstream = noise(rng, function(x).shape, x.dtype)
    output, gradient = value_and_gradients(function, [x], upstream)
    forward, backward = wide(output) * wide(upstream), wide(x) * wide(gradient)
    assert abs(forward.sum() - backward.sum()) <= 4 * TOLERANCE[x.dtype] * (
        np.linalg.norm(forward) + np.linalg.norm(backward)
    )


def central_difference(function, inputs, tangents):
    high, low = (function(*(x + s * t for x, t in zip(inputs, tangents, strict=True))) for s in (1e-6, -1e-6))
    return (high - low) / 2e-6


def check_gradients(rng, function, inputs, order=2):
    """Checks each input's gradient against central differences in float64, then those gradients' own."""
    inputs = [tf.constant(x, tf.float64) for x in inputs]
    upstream = noise(rng, function(*inputs).shape, tf.float64)

    def gradients(*arguments):
        *xs, g = arguments
        return value_and_gradients(lambda *xs: tf.sin(function(*xs)), xs, g)[1:]

    for i, gradient in enumerate(gradients(*inputs, upstream)):
        assert gradient is not None, f"input {i} has no gradient"
        step = 1e-6 * noise(rng, inputs[i].shape, tf.float64)
        high, low = (tf.sin(function(*inputs[:i], inputs[i] + s, *inputs[i + 1 :])) for s in (step, -step))
        np.testing.assert_allclose(
            np.sum(wide(gradient) * step) * 1e6, np.sum((high - low) * upstream) / 2e-6, rtol=1e-5, atol=1e-5
        )
    if order > 1:
        check_gradients(
            rng,
            lambda *xs: tf.concat([tf.reshape(g, [-1]) for g in gradients(*xs)], 0) / 30,
            [*inputs, upstream],
            order - 1,
        )


def training_losses(model, *data, **options):
    """Fits a compiled model, and returns each epoch's loss."""
    model.optimizer.build(model.trainable_variables)  # A step that creates variables is traced twice.
    return model.fit(*data, verbose=0, **options).history["loss"]


def repeatable(function, runs=6):
    results = [tf.nest.flatten(function()) for _ in range(runs)]
    assert len({b"".join(x.numpy().tobytes() for x in result) for result in results}) == 1
    return results[0]


def every_refusal(rows):
    """Parametrises a test over rows of an error's type, a pattern of its message, and a call that raises it."""
    return pytest.mark.parametrize(("error", "message", "call"), rows, ids=[row[1] for row in rows])


def with_unknown_sizes(function, inputs, **options):
    """A `tf.function` that knows only the ranks and types of `inputs`."""
    return tf.function(function, input_signature=[tf.TensorSpec([None] * x.ndim, x.dtype) for x in inputs], **options)


def assert_refused_at_run_time(message, function, inputs):
    traced = with_unknown_sizes(function, inputs)
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"\b{message}\b"):
        traced(*inputs)


def op_types(graph_def):
    return {node.op for node in [*graph_def.node, *(node for f in graph_def.library.function for node in f.node_def)]}


def op_definitions():
    """Those of every raw op, by name."""
    names = [name for name in vars(library.ops) if name.startswith("WarpOps")]
    return {name: op_def_registry.get(name) for name in sorted(names)}


def python_environment(**variables):
    package = str(Path(tf_warp_ops.__file__).parent.parent)
    path = os.pathsep.join(filter(None, [package, str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **variables}


def run(*command, cwd=ROOT, **variables):
    result = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=python_environment(**variables),
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert result.returncode == 0, f"{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


def resident_bytes():
    on_gpu = tf.config.experimental.get_memory_info("GPU:0")["current"] if HAS_GPU else 0
    return on_gpu + int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


INTEGERS = [np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.uint64, np.int64]


def integers(rng, shape, dtype):
    """Values over all of a type's range, or as much of it as float64 can add up exactly."""
    info = np.iinfo(dtype)
    return rng.integers(max(info.min, -(2**40)), min(info.max, 2**40), shape, dtype, endpoint=True)


def assert_rounded(actual, exact, dtype):
    """`actual` is `exact` rounded to nearest and saturated, though the error of a sum may decide a near tie."""
    info = np.iinfo(dtype)
    assert (actual.dtype, tuple(actual.shape)) == (dtype, exact.shape)
    error = (1e-5 if info.bits <= 16 else 1e-13) * np.abs(exact).max()
    np.testing.assert_allclose(wide(actual), np.clip(exact, info.min, float(info.max)), rtol=0, atol=0.5 + error)
