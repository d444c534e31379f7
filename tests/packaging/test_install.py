"""Builds and installs in clean environments outside the checkout. These need --install, and the network."""

import os
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.support import ROOT

pytestmark = pytest.mark.install
MINOR = ".".join(tf.__version__.split(".")[:2])
CHECK = """
import warnings
warnings.filterwarnings("error", "tf_warp_ops")
import tensorflow as tf, tf_warp_ops, tf_warp_ops.addons
model = tf.keras.Sequential([tf_warp_ops.layers.Resize([4])])
assert tf.function(model, jit_compile=True)(tf.constant([[[0.0], [4.0]]])).numpy().ravel().tolist() == [0, 1, 3, 4]
print(tf_warp_ops.__file__, tf_warp_ops.build_info())
"""


def _call(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-4000:]
    return result.stdout


def _environment(folder, *requirements):
    _call(sys.executable, "-m", "venv", "env", cwd=folder)
    _call("env/bin/pip", "install", "--no-compile", *requirements, cwd=folder)
    return folder / "env/bin/python"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    _call(ROOT / "pip_pkg.sh", folder, cwd=folder, PYTHON=sys.executable)
    (path,) = folder.glob("tf_warp_ops-*-py3-none-linux_*.whl")
    assert path.stat().st_size < 30e6
    return path


@pytest.mark.parametrize("distribution", ["tensorflow", "tensorflow-cpu"])
def test_the_wheel(wheel, tmp_path, distribution):
    output = _call(_environment(tmp_path, f"{distribution}=={MINOR}.*", wheel), "-c", CHECK, cwd=tmp_path)
    assert f"{tmp_path}/env/" in output
    assert "'native': True" in output


def test_the_wheel_under_another_tensorflow(wheel, tmp_path):
    other = "2.21" if MINOR != "2.21" else "2.20"
    python = _environment(tmp_path, f"tensorflow-cpu=={other}.*", wheel)
    output = _call(python, "-c", CHECK.replace('"error"', '"always"'), cwd=tmp_path)
    assert output.count(f"was built for TensorFlow {tf.__version__}, so under TensorFlow {other}") == 1
    assert "'native': False" in output


def test_a_git_url_without_nvcc(tmp_path):
    python = _environment(tmp_path, f"tensorflow-cpu=={MINOR}.*")
    path = os.pathsep.join(folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/nvcc"))
    _call(python, "-m", "pip", "install", f"git+file://{ROOT}", cwd=tmp_path, PATH=path, NVCC="", CUDA_HOME="")
    assert "'native': True, 'cuda': False" in _call(python, "-c", CHECK, cwd=tmp_path)
    assert "tensorflow==" not in _call(python, "-m", "pip", "freeze", cwd=tmp_path)
