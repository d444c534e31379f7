"""The CPU kernels of the instruction sets that this machine would not choose."""

import pytest

import tf_warp_ops as ops
from tests.forked import run_module

pytestmark = pytest.mark.subprocess
INFO = ops.build_info()


@pytest.mark.parametrize("isa", [isa for isa in INFO["cpu_isas"] if isa != INFO["cpu_isa"]])
def test_other_instruction_sets(isa):
    files = [f"tests/{name}/test_{name}.py" for name in ("sampling", "correlation", "lookup", "resize")]
    files += ["tests/contracts/test_peer_cases.py", "tests/pad/test_pad.py::test_outputs_larger_than_the_caches"]
    slow = ("portable", "second_order", "loop", "real_sizes", "published", "test_lookup[5-", "test_lookup[64-")
    selection = " and ".join(f"not {name}" for name in slow)
    output = run_module(
        "pytest",
        "--disable-plugin-autoload",
        "-p",
        "no:cacheprovider",
        "-k",
        selection,
        *files,
        TF_WARP_OPS_CPU_ISA=isa,
        CUDA_VISIBLE_DEVICES="",
    )
    assert f"'cpu_isa': '{isa}'" in output
