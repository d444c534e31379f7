"""Seeded properties of every row of the table of calls, on both paths."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from tests.calls import CALLS, every_row, make_call
from tests.rows import BATCH
from tests.support import TOLERANCE, wide


def _results(function, inputs, upstream):
    """The result, then each input's gradient, which is zero where there is none."""
    inputs = [tf.convert_to_tensor(x) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = function(*inputs)
    if not output.dtype.is_floating:
        return [output]
    return [output, *tape.gradient(output, inputs, tf.cast(upstream, output.dtype), tf.UnconnectedGradients.ZERO)]


def _versions(name, backend):
    """The row's function; on the native path, which is quick, its variants too."""
    call = CALLS[name]
    return [functools.partial(call.function, **options) for options in [{}, *call.variants * (backend == "native")]]


@every_row
def test_a_non_finite_value_stays_in_its_batch_element(rng, backend, name):
    inputs = [x.numpy() for x in make_call(name)[1]]
    batched = [x.shape[:1] == (BATCH,) for x in inputs]
    for function in _versions(name, backend):
        tensors = [*inputs, np.float32(rng.standard_normal(function(*map(tf.constant, inputs)).shape))]
        clean = _results(function, tensors[:-1], tensors[-1])
        for target in np.flatnonzero([*batched, True]):
            for element, poison in enumerate([np.nan, rng.choice([np.inf, -np.inf])]):
                spoiled = [x.copy() for x in tensors]
                values = spoiled[target].reshape(BATCH, -1)[element]
                # The first and the last value are where a stray index would point.
                values[[0, -1, *rng.integers(values.size, size=3)]] = poison
                actual = _results(function, spoiled[:-1], spoiled[-1])
                for got, wanted, is_batched in zip(actual, clean, [True, *batched], strict=False):
                    if is_batched:
                        np.testing.assert_allclose(
                            wide(got)[1 - element],
                            wide(wanted)[1 - element],
                            1e-5,
                            1e-5,
                            err_msg=f"{function}, {target}",
                        )


@every_row
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=lambda dtype: dtype.name)
def test_half_precision_is_accurate_whenever_the_true_values_fit(rng, backend, name, dtype):
    """Each upstream gradient is scaled up, by 2^15 at most, as far as the true gradients still fit."""
    function, specs, largest = CALLS[name].function, CALLS[name].specs, 65000 if dtype == tf.float16 else 1e38
    shape = function(*make_call(name)[1]).shape
    for seed, size in enumerate([0.01, 1, 100] if dtype == tf.float16 else [1]):
        inputs = [
            x if spec.coordinates else tf.cast(x if np.any(spec.mean) else size * (x if seed else abs(x)), dtype)
            for x, spec in zip(make_call(name, seed=seed)[1], specs, strict=True)
        ]
        # Small positive inputs and a positive upstream make the sums on the way large beside the true gradients.
        upstream = wide(tf.cast(rng.uniform(0.5, 1, shape) * (rng.choice([-1, 1], shape) if seed else 1), dtype))
        exact = [wide(x) for x in _results(function, map(wide, inputs), upstream)]
        scale = 2.0 ** min(15, np.floor(np.log2(largest / max([1e-30, *(np.abs(x).max() for x in exact[1:])]))))
        actual = _results(function, inputs, scale * upstream)
        for i, (got, wanted) in enumerate(zip(actual, exact, strict=True)):
            if got.dtype.is_floating:
                wanted = wanted * (scale if i else 1)
                fits = np.abs(wanted) < largest
                tolerance = 2 * TOLERANCE[dtype] * np.abs(wanted).max() + 1e-7
                np.testing.assert_allclose(
                    wide(got)[fits], wanted[fits], 0, tolerance, err_msg=f"size {size}, result {i}"
                )
