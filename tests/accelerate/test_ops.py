"""Every op that `accelerate` takes gives the results and refusals of TensorFlow's CPU kernel, on every device."""

import json

import pytest

from tests.accelerate.cases import CALLS
from tests.accelerate.oracle import SEEDS
from tests.forked import run_python

pytestmark = pytest.mark.subprocess


@pytest.mark.parametrize("family", ["Resize", "Scale", "Image", "Mirror", "Crop"])
def test_agrees_with_tensorflows_cpu_kernel(family):
    ops = [op for op in CALLS if op.startswith(family)]
    report = json.loads(run_python("import sys; from tests.accelerate import oracle; oracle.main(sys.argv[1:])", *ops))
    assert list(report) == ops
    for op, found in report.items():
        assert not found["faults"], "\n".join([op, *found["faults"]])
        assert found["taken"] >= SEEDS, op
        assert found["refused"] >= SEEDS // 10, op
