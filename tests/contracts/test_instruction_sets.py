"""The CPU kernels of the instruction sets that this machine would not choose."""

import pytest

import tf_warp_ops as ops
from tests.forked import run_module
from tf_warp_ops._core.primitive import PRIMITIVES

pytestmark = pytest.mark.subprocess
INFO = ops.build_info()
_MODULES = {primitive.portable.__module__ for primitive in PRIMITIVES.values()}
FAMILIES = sorted({module.split(".")[2] for module in _MODULES if module.startswith("tf_warp_ops._ops.")})
# The op of this family has no public function of its own: it serves Addons' transforms.
ELSEWHERE = {"projection": "tests/addons/test_transform.py"}


@pytest.mark.parametrize("isa", [isa for isa in INFO["cpu_isas"] if isa != INFO["cpu_isa"]])
def test_other_instruction_sets(isa):
    # A family that has a raw op and lacks such a file fails here.
    files = [ELSEWHERE.get(family, f"tests/{family}/test_{family}.py") for family in FAMILIES]
    files.append("tests/contracts/test_peer_cases.py")
    slow = ("portable", "second_order", "loop", "real_sizes", "published", "xla", "test_lookup[5-", "test_lookup[64-")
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
