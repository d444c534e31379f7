"""What shows only in a fresh process: imports, fallbacks, instruction sets, threads and strategies."""

import json
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tf_warp_ops
from tests.support import needs_xla, run, run_python

pytestmark = pytest.mark.subprocess
PACKAGE = Path(tf_warp_ops.__file__).parent
INFO = tf_warp_ops.build_info()


def test_the_module_reports_each_device():
    output = run(sys.executable, "-m", "tf_warp_ops")
    assert "native: True" in output
    assert all(line.endswith(": ok") for line in output.splitlines() if line.startswith("/device"))
    assert "CPU:0: ok" in output


@pytest.mark.parametrize("library", sorted(PACKAGE.glob("lib/*.so")), ids=lambda path: path.name)
def test_no_cuda_symbol_is_left_for_tensorflow(library):
    assert [name for name in run("nm", "-D", "-u", "-j", library).split() if name.lstrip("_").startswith("cu")] == []


@needs_xla
@pytest.mark.parametrize("before", ["", "tf.function(tf.sin, jit_compile=True)(1.0)"], ids=["first", "late"])
def test_xla_whenever_it_is_imported_and_addons_names_only_on_request(before):
    code = f"""
        import tensorflow as tf
        from tensorflow.python.framework import op_def_registry
        {before}
        import tf_warp_ops
        x = tf.reshape([1.0, 3.0], [1, 1, 2, 1])
        widen = tf.function(lambda x: tf_warp_ops.resize(x, tf.shape(x)[1:3] * [1, 2]), jit_compile=True)
        print(widen(x).numpy().ravel())
        print(op_def_registry.get("Addons>Resampler"))
        from tf_warp_ops.addons._saved_models import ops
        print(tf.function(ops.addons_resampler, jit_compile=True)(x, tf.constant([[[0.5, 0.0]]])).numpy().ravel())
    """
    assert run_python(code).splitlines() == ["[1.  1.5 2.5 3. ]", "None", "[2.]"]


@pytest.mark.parametrize("damage", ["version", "library"])
def test_a_library_that_does_not_fit_warns_once_and_falls_back(tmp_path, damage):
    copy = shutil.copytree(PACKAGE, tmp_path / "tf_warp_ops")
    if damage == "version":
        (copy / "lib/build.json").write_text(
            json.dumps(json.loads((copy / "lib/build.json").read_text()) | {"tensorflow": "2.9.1"})
        )
    else:
        (copy / "lib/libwarp_ops.so").write_bytes(b"")
    code = """
        import json, warnings, tensorflow as tf, tensorflow.keras
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            import tf_warp_ops, tf_warp_ops.addons
            result = tf_warp_ops.layers.Resize([4])(tf.constant([[[0.0], [4.0]]])).numpy().ravel().tolist()
        messages = [str(warning.message) for warning in caught]
        print(json.dumps([messages, tf_warp_ops.build_info()["native"], result, tf.__version__]))
    """
    (message,), native, result, version = json.loads(run_python(code, cwd=tmp_path))
    assert all(part in message for part in ("2.9.1" if damage == "version" else "did not load", version, "pip install"))
    assert not native
    assert result == [0, 1, 3, 4]


@pytest.mark.parametrize("isa", [isa for isa in INFO["cpu_isas"] if isa != INFO["cpu_isa"]])
def test_other_instruction_sets(isa):
    files = [f"tests/test_{name}.py" for name in ("sampling", "correlation", "resize", "peer_cases")]
    files.append("tests/test_pad.py::test_outputs_larger_than_the_caches")
    slow = ("portable", "second_order", "loop", "real_sizes", "published", "test_lookup[5-", "test_lookup[64-")
    selection = " and ".join(f"not {name}" for name in slow)
    output = run(
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "-k",
        selection,
        *files,
        TF_WARP_OPS_CPU_ISA=isa,
        CUDA_VISIBLE_DEVICES="",
    )
    assert f"'cpu_isa': '{isa}'" in output


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(AssertionError, match="TF_WARP_OPS_CPU_ISA must be one of"):
        run_python("import tf_warp_ops", TF_WARP_OPS_CPU_ISA="mmx")


def _assert_matches_one_device(output):
    errors = np.loadtxt(output.splitlines())
    assert errors.shape == (3, 2)
    assert errors.max() < 1e-4


def test_mirrored_strategy():
    _assert_matches_one_device(run(sys.executable, "-m", "tests.distributed_worker", "mirrored"))


def test_multi_worker_strategy():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]}

    def work(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        return run(sys.executable, "-m", "tests.distributed_worker", "workers", TF_CONFIG=config, no_proxy="127.0.0.1")

    with ThreadPoolExecutor(2) as pool:
        for output in pool.map(work, range(2)):
            _assert_matches_one_device(output)
