"""Large batches, many threads and many calls."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, every_call, make_call
from tests.forked import run_python
from tests.rows import BATCH
from tests.support import assert_all_close, noise, value_and_gradients


@every_call
def test_a_batch_of_70000(name):
    function, inputs = make_call(name)
    upstream = tf.ones_like(function(*inputs))
    repeat = lambda x: tf.tile(x, [35_000] + [1] * (x.shape.rank - 1)) if x.shape[:1] == [BATCH] else x  # noqa: E731
    small, large = (
        value_and_gradients(function, inputs, upstream),
        value_and_gradients(function, list(map(repeat, inputs)), repeat(upstream)),
    )
    assert_all_close([x[-2:] for x in large[:2]], small[:2])


def test_eight_threads_at_once(rng):
    native = [name for name, call in CALLS.items() if call.native and call.differentiable]
    calls = [(tf.function(function, autograph=False), inputs) for function, inputs in map(make_call, native)]
    # Eager calls too, but none with stock arithmetic, whose eager gradients race on a GPU.
    calls += [make_call(name) for name in ("warp", "correlation", "correlation_cost", "resize", "pad")]
    calls.append((ops.warp, [noise(rng, (1, 200, 200, 2)) for _ in range(2)]))
    calls = [(function, inputs, noise(rng, function(*inputs).shape)) for function, inputs in calls]
    expected = [value_and_gradients(*call) for call in calls]
    with ThreadPoolExecutor(8) as pool:
        for i, actual in enumerate(pool.map(lambda call: value_and_gradients(*call), calls * 8)):
            assert_all_close(actual, expected[i % len(calls)])


@pytest.mark.subprocess
def test_no_growth_over_100000_calls():
    code = """
        import tensorflow as tf, tf_warp_ops as ops
        from tests.support import resident_bytes
        x = tf.ones([1, 4, 4, 2])
        def calls(count):
            for _ in range(count // 5):
                ops.warp(x, x), ops.splat(x, x, (3, 3)), ops.correlation(x, x, 1), ops.resize(x, (3, 5)), ops.pad(x, 1)
            tf.test.experimental.sync_devices()
            return resident_bytes()
        print(-calls(10_000) + calls(100_000))
    """
    assert int(run_python(code)) < 1_000_000  # The smallest allocation, leaked by each call, would be three times this.
