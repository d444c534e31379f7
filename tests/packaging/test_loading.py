"""What shows only in a fresh process: loading the libraries, and falling back without them."""

import json
import re
import shutil
from pathlib import Path

import pytest

import tf_warp_ops
from tests.forked import run_module, run_python
from tests.support import MINOR, run

pytestmark = pytest.mark.subprocess
PACKAGE = Path(tf_warp_ops.__file__).parent


def test_the_module_reports_each_device():
    output = run_module("tf_warp_ops")
    assert "native: True" in output
    assert all(line.endswith(": ok") for line in output.splitlines() if line.startswith("/device"))
    assert "CPU:0: ok" in output and "CPU:0 under XLA: ok" in output
    assert "CPU:0 accelerated: ok" in output and "CPU:0 accelerated under XLA: ok" in output


@pytest.mark.parametrize("library", sorted(PACKAGE.glob("lib/**/*.so")), ids=lambda path: path.name)
def test_no_cuda_symbol_is_left_for_tensorflow(library):
    assert [name for name in run("nm", "-D", "-u", "-j", library).split() if name.lstrip("_").startswith("cu")] == []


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


@pytest.mark.parametrize(
    ("damage", "cause"), [("libwarp_kernels.so", "did not load.*pip install"), ("*/libwarp_ops.so", "install g")]
)
def test_a_library_that_does_not_fit_warns_once_and_falls_back(tmp_path, damage, cause):
    for library in (shutil.copytree(PACKAGE, tmp_path / "tf_warp_ops") / "lib").glob(damage):
        library.write_bytes(b"")
    code = """
        import json, warnings, tensorflow as tf, tensorflow.keras
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            import tf_warp_ops, tf_warp_ops.addons
            result = tf_warp_ops.layers.Resize([4])(tf.constant([[[0.0], [4.0]]])).numpy().ravel().tolist()
        messages = [str(warning.message) for warning in caught]
        print(json.dumps([messages, tf_warp_ops.build_info()["native"], result, tf.__version__]))
    """
    (message,), native, result, version = json.loads(run_python(code, cwd=tmp_path, CXX="no-compiler"))
    assert version in message and re.search(cause, message)
    assert not native
    assert result == [0, 1, 3, 4]


def test_each_thin_library_is_linked_after_those_that_it_calls():
    linked = {"libwarp_kernels.so"}
    for name, _ in json.loads((PACKAGE / "lib/src/libraries.json").read_text()):
        built = PACKAGE / f"lib/tensorflow-{MINOR}/{name}"
        needed = set(re.findall(r"NEEDED.*(libwarp_\w+\.so)", run("readelf", "--dynamic", built)))
        assert needed and needed <= linked
        linked.add(name)
    assert linked == {path.name for path in PACKAGE.glob("lib/**/*.so")}


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(AssertionError, match="TF_WARP_OPS_CPU_ISA must be one of"):
        run_python("import tf_warp_ops", TF_WARP_OPS_CPU_ISA="mmx")


def test_the_variable_of_the_buffer_pool_is_harmless():
    code = "import numpy as np, tf_warp_ops; print(tf_warp_ops.pad(np.ones((512, 512)), 1).numpy().sum())"
    assert float(run_python(code, TF_WARP_OPS_CPU_POOL_MB="64")) == 512 * 512
