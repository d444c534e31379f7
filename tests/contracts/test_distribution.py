"""Training under TensorFlow's distribution strategies."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.forked import run_module

pytestmark = pytest.mark.subprocess


def _assert_matches_one_device(output):
    errors = np.loadtxt(output.splitlines())
    assert errors.shape == (3, 2)
    assert errors.max() < 1e-4


def test_mirrored_strategy():
    _assert_matches_one_device(run_module("tests.contracts.distributed_worker", "mirrored"))


def test_multi_worker_strategy():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]}

    def work(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return run_module(
            "tests.contracts.distributed_worker",
            "workers",
            TF_CONFIG=config,
            no_proxy="127.0.0.1",
        )

    with ThreadPoolExecutor(2) as pool:
        for output in pool.map(work, range(2)):
            _assert_matches_one_device(output)
