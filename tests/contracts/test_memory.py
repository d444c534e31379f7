"""The portable path's memory grows with its inputs and results, and not with their product."""

import ctypes
import functools
import gc
import json
import re
import resource
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import LARGE, make_call
from tests.support import check_gradients, resident_bytes, run
from tf_warp_ops._core import pieces


def _step(function, differentiable, *inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs if differentiable else [])
        output = function(*inputs)
    return [output, tape.gradient(output, inputs, output) if differentiable else []]


def _forget_peak():
    """Returns what malloc kept of earlier calls, which would count against the next, and resets the peak."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def _peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main():
    """Prints the process's greatest growth, in MB, during each call: eagerly, and in a graph of unknown sizes."""
    ops.pad([1.0], 1)
    gc.freeze()
    resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
    start, growth = resident_bytes(), {}
    for name, call in LARGE.items():
        function, inputs = make_call(name, table=LARGE)
        specs = [tf.TensorSpec([None] * (x.shape.rank - 1) + [x.shape[-1]]) for x in inputs]

        step = functools.partial(_step, function, call.differentiable)
        for mode, version in {
            "eager": step,
            "graph": tf.function(step, input_signature=specs, autograph=False),
        }.items():
            _forget_peak()
            with ops.portable():
                version(*inputs)
            growth[f"{name}, {mode}"] = (_peak_bytes() - start) >> 20
    print(json.dumps(growth))


@pytest.mark.subprocess
def test_large_calls_and_their_gradients_stay_under_600_megabytes():
    # With a fixed threshold malloc returns each large tensor when it is freed, so what is resident is in use.
    variables = {"CUDA_VISIBLE_DEVICES": "", "TF_ENABLE_ONEDNN_OPTS": "0", "MALLOC_MMAP_THRESHOLD_": str(1 << 20)}
    growth = json.loads(run(sys.executable, "-m", __name__, **variables))
    assert len(growth) == 2 * len(LARGE)
    assert max(growth.values()) < 600, growth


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
