"""Sizes that cannot exist are refused at once."""

import json

import pytest

from tests.forked import run_python


@pytest.mark.subprocess
def test_enormous_results_are_refused_within_a_second_under_a_memory_cap():
    code = """
        import json, resource, time, tensorflow as tf, tf_warp_ops as ops
        x, flow = tf.ones([1, 40, 40, 2]), tf.ones([1, 40, 40, 2])
        ops.warp(x, flow)
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
        outcomes = []
        for n in (30_000, 400_000, 10**9):
            size = (n, min(30 * n, 10**9))
            for call in (
                lambda: ops.resize(x, size),
                lambda: ops.transform(x, tf.eye(3), size),
                lambda: ops.splat(x, flow, size),
                lambda: ops.pad(x, [[0, 0], [0, size[0]], [0, size[1]], [0, 0]]),
                lambda: ops.correlation(x, x, n // 10),
                lambda: ops.correlation_lookup(tf.tile(x, [9, 1, 1, 1]), tf.tile(x, [9, 1, 1, 1]), flow, n // 30),
            ):
                start = time.perf_counter()
                try:
                    outcome = str(call().shape)
                except (ValueError, tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError):
                    outcome = "refused"
                outcomes.append([outcome, time.perf_counter() - start < 1])
        print(json.dumps(outcomes))
    """
    assert json.loads(run_python(code)) == [["refused", True]] * 18
