"""Large CPU results come from a pool of buffers, where TensorFlow's allocator has none of its own."""

import resource

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import noise, resident_bytes, run_python

pytestmark = pytest.mark.subprocess
PADDINGS = [[1, 1], [2, 2]]


def _run(*checks, megabytes):
    """Calls functions of this module in a process that allocates with malloc."""
    code = "import sys, tests.test_buffer_pool as t; [getattr(t, name)() for name in sys.argv[1:]]"
    variables = {"TF_ENABLE_ONEDNN_OPTS": "0", "CUDA_VISIBLE_DEVICES": "", "TF_WARP_OPS_CPU_POOL_MB": megabytes}
    return run_python(code, *(check.__name__ for check in checks), **variables)


def print_megabytes_kept():
    """Of four results of 64 MB, which malloc would unmap."""
    x = tf.ones([4096, 4096])
    ops.pad(x[:1], 1)
    before = resident_bytes()
    results = [ops.pad(x, 1) for _ in range(4)]
    del results
    print((resident_bytes() - before) >> 20)


def a_freed_result_is_reused_with_its_pages():
    x = tf.ones([4096, 4096])
    ops.pad(x, PADDINGS)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        ops.pad(x, PADDINGS)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 10 * 32  # Their huge pages, were they new.


def results_that_are_kept_stay_as_they_were():
    rng = np.random.default_rng(0)
    inputs, kept = [noise(rng, (300 - i % 3, 300)) for i in range(12)], []
    for x in inputs:
        ops.pad(-x, PADDINGS, "wrap")
        kept.append(np.asarray(memoryview(ops.pad(x, PADDINGS, "wrap"))))  # A view outlives its tensor.
    for x, result in zip(inputs, kept, strict=True):
        np.testing.assert_array_equal(result, np.pad(x, PADDINGS, "wrap"))


def stock_ops_and_variables_may_take_over_a_result():
    x, variable = noise(np.random.default_rng(0), (300, 300)), tf.Variable(tf.zeros([302, 304]))
    tf.function(lambda x: variable.assign(tf.nn.relu(ops.pad(x, PADDINGS))), autograph=False)(x)
    ops.pad(-x, PADDINGS)
    np.testing.assert_array_equal(variable.numpy(), np.maximum(np.pad(x, PADDINGS), 0))


def test_buffers_are_reused_safely_within_the_limit():
    kept = _run(
        print_megabytes_kept,
        a_freed_result_is_reused_with_its_pages,
        results_that_are_kept_stay_as_they_were,
        stock_ops_and_variables_may_take_over_a_result,
        megabytes="100",
    )
    assert 60 <= int(kept) <= 100


def test_zero_turns_the_pool_off():
    assert int(_run(print_megabytes_kept, megabytes="0")) < 16


def test_a_limit_that_is_no_number_is_refused():
    with pytest.raises(AssertionError, match="TF_WARP_OPS_CPU_POOL_MB must be a whole number"):
        _run(print_megabytes_kept, megabytes="2G")
