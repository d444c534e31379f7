"""The portable path's memory grows with its inputs and results, and not with their product."""

import functools
import gc
import json
import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import LARGE, make_call
from tests.forked import run_module
from tests.support import check_gradients, resident_bytes
from tf_warp_ops._core import pieces

# The allocator keeps its pages, so one process for all calls would also count the holes that earlier ones left.
SHARDS = [list(LARGE)[i::4] for i in range(4)]


def _step(function, differentiable, *inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs if differentiable else [])
        output = function(*inputs)
    return [output, tape.gradient(output, inputs, output) if differentiable else []]


def _peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main():
    """Prints the most MB that tensors held during each call, eagerly and in a graph of unknown sizes.

    It also prints how far the whole process grew, which counts NumPy's arrays, graphs and fragmentation too.
    """
    ops.pad([1.0], 1)
    gc.freeze()
    resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
    start, peaks = resident_bytes(), {}
    for name in SHARDS[int(os.environ["SHARD"])]:
        function, inputs = make_call(name, table=LARGE)
        specs = [tf.TensorSpec([None] * (x.shape.rank - 1) + [x.shape[-1]]) for x in inputs]

        step = functools.partial(_step, function, LARGE[name].differentiable)
        for mode, version in {
            "eager": step,
            "graph": tf.function(step, input_signature=specs, autograph=False),
        }.items():
            tf.config.experimental.reset_memory_stats("CPU:0")
            with ops.portable():
                version(*inputs)
            peaks[f"{name}, {mode}"] = tf.config.experimental.get_memory_info("CPU:0")["peak"] >> 20
        gc.collect()  # A graph is a cycle, and would otherwise count towards the next call's growth.
    print(json.dumps([peaks, (_peak_bytes() - start) >> 20]))


@pytest.mark.subprocess
@pytest.mark.parametrize("shard", range(len(SHARDS)))
def test_large_calls_and_their_gradients_stay_under_600_megabytes(shard):
    # This allocator counts the bytes in use. It also keeps freed pages, which saves faulting them in again.
    variables = {"CUDA_VISIBLE_DEVICES": "", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPU_ALLOCATOR_USE_BFC": "true"}
    # Each thread has a stack and a heap of its own, so the process's growth would depend on the machine's cores.
    variables |= {"TF_NUM_INTRAOP_THREADS": "2", "TF_NUM_INTEROP_THREADS": "2"}
    peaks, growth = json.loads(run_module(__name__, SHARD=str(shard), **variables))
    assert len(peaks) == 2 * len(SHARDS[shard])
    assert 100 < max(peaks.values()) < 600, peaks
    assert growth < 1000


@pytest.mark.filterwarnings("error:Converting sparse IndexedSlices")
@pytest.mark.parametrize("name", ["correlation", "weighted_sample"])
def test_gathers_in_several_pieces_have_gradients_to_second_order(rng, monkeypatch, name):
    monkeypatch.setattr(pieces, "_PIECE_SIZE", 1)
    monkeypatch.setattr(pieces, "_MAX_PIECES", 2)
    function, inputs = make_call(name, np.float64)
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype) for x in inputs]
    with ops.portable():
        check_gradients(rng, function, inputs)
        tf.function(functools.partial(_step, function, True), autograph=False).get_concrete_function(*specs)


if __name__ == "__main__":
    main()
