"""Builds and installs as users do, in clean environments outside the checkout. These need --install and the network."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from build_deps import release
from tests.packaging.test_toolchain import script
from tests.support import MINOR, ROOT

pytestmark = pytest.mark.install
UV = Path(sys.executable).with_name("uv")
COMPILING = "tf_warp_ops: compiling for TensorFlow"


class User:
    """A virtual environment, in which nothing names a Bazel, an nvcc or the checkout."""

    def __init__(self, folder, *requirements):
        self.folder, self.python = folder, folder / "env/bin/python"
        unset = ("PYTHONPATH", "BAZEL", "NVCC", "CUDA_HOME", "TF_WARP_OPS_")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
        self.variables["PATH"] = os.pathsep.join(f for f in os.get_exec_path() if not any(Path(f).glob("bazel*")))
        self.call(UV, "venv", "--seed", "--python", sys.executable, "env")
        if requirements:
            self.uv_install(*requirements)

    def call(self, *command, **variables):
        options = {"cwd": self.folder, "env": self.variables | variables, "text": True}
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        assert result.returncode == 0, result.stdout[-6000:]
        return result.stdout

    def pip_install(self, *arguments, **variables):
        return self.call(self.python, "-m", "pip", "install", "--verbose", "--no-compile", *arguments, **variables)

    def uv_install(self, *arguments, **variables):
        return self.call(UV, "pip", "install", "--python", self.python, *arguments, **variables)

    def tensorflows(self):
        return re.findall(
            r"^tensorflow(?:[-_]cpu)?==\d+\.\d+", self.call(self.python, "-m", "pip", "freeze"), re.MULTILINE
        )

    def works(self, minor, compiles=False):
        """Checks that the installed package is native under that TensorFlow, XLA included, and returns its build."""
        output = self.call(
            self.python, ROOT / "tests/packaging/as_a_user.py", XDG_CACHE_HOME=str(self.folder / "cache")
        )
        info = json.loads(re.search(r'^\{"native.*', output, re.MULTILINE)[0])
        assert info["folder"].startswith(str(self.folder))
        assert (info["native"], info["xla"]) == (True, True)
        assert info["running"].startswith(minor) and info["tensorflow"].startswith(minor)
        assert output.count(COMPILING) == compiles
        return info


def test_pip_with_no_bazel_beside_a_tensorflow_of_the_user_who_then_upgrades_it(tmp_path):
    user = User(tmp_path)
    # Only an environment that sees the system's packages also sees those of `pip install --user`.
    settings = tmp_path / "env/pyvenv.cfg"
    settings.write_text(settings.read_text().replace("site-packages = false", "site-packages = true"))
    user.variables |= {"PYTHONUSERBASE": str(tmp_path / "user")}
    user.uv_install("--prefix", tmp_path / "user", "tensorflow-cpu==2.19.*")

    output = user.pip_install(f"git+file://{ROOT}", XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert re.search(r"Fetching Bazel \S+ \(\d+ MB\)", output)
    assert user.tensorflows() == ["tensorflow_cpu==2.19"]
    assert not user.works("2.19")["cuda"]

    user.uv_install("tensorflow-cpu==2.20.*")
    user.works("2.20", compiles=True)
    user.works("2.20")


def test_uv_with_an_sdist(tmp_path):
    user = User(tmp_path, "tensorflow-cpu==2.19.*")
    user.call(UV, "build", "--sdist", "--out-dir", "dist", ROOT)
    user.uv_install(*tmp_path.glob("dist/*.tar.gz"), TF_WARP_OPS_CPU_ONLY="1")
    assert user.tensorflows() == ["tensorflow_cpu==2.19"]
    user.works("2.19", compiles=True)


def test_a_gpu_gets_kernels_although_the_only_nvcc_is_too_old(tmp_path):
    user = User(tmp_path, f"tensorflow=={MINOR}.*")
    script(tmp_path / "bin/nvcc", "echo 'Cuda compilation tools, release 11.5, V11.5.119'")
    script(tmp_path / "bin/nvidia-smi", "case $1 in *cap) echo 9.0;; *) echo 535.104.05;; esac")
    output = user.pip_install(ROOT, PATH=f"{tmp_path}/bin{os.pathsep}{user.variables['PATH']}")
    assert "is CUDA 11.5, and the kernels need 12.0 or later, so it is passed over" in output
    info = user.works(MINOR)
    assert (info["cuda_version"], info["cuda_archs"]) == ("12.9", ["sm_90", "compute_90"])


def test_pip_pkg_writes_a_wheel_for_this_tensorflow(tmp_path):
    user = User(tmp_path, f"tensorflow-cpu=={MINOR}.*")
    user.call(ROOT / "pip_pkg.sh", "dist", PYTHON=sys.executable)
    user.uv_install(*tmp_path.glob("dist/tf_warp_ops-*-py3-none-linux_*.whl"))
    assert user.tensorflows() == [f"tensorflow_cpu=={MINOR}"]
    user.works(MINOR)
    (library,) = tmp_path.glob("env/**/libwarp_xla.so")
    folders = re.search(r"RUNPATH.*\[(.*)\]", user.call("readelf", "--dynamic", library))[1].split(":")
    assert all(folder.startswith("$ORIGIN") for folder in folders)
    user.call(user.python, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", library)


@pytest.fixture(scope="module")
def release_wheel(tmp_path_factory):
    """RELEASE_WHEEL names one that is already built, which saves an hour."""
    if named := os.environ.get("RELEASE_WHEEL"):
        return Path(named).resolve()
    folder = tmp_path_factory.mktemp("release")
    subprocess.run([sys.executable, "-m", "build_deps.release", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def test_the_release_wheel_holds_the_kernels_once(release_wheel):
    assert "-py3-none-manylinux_2_28_" in release_wheel.name
    assert release_wheel.stat().st_size < 60e6
    assert sum("libwarp_kernels" in name for name in zipfile.ZipFile(release_wheel).namelist()) == 1


@pytest.mark.parametrize("minor", release.TENSORFLOWS)
def test_the_release_wheel_under_each_tensorflow(release_wheel, tmp_path, minor):
    user = User(tmp_path, f"tensorflow-cpu=={minor}.*", release_wheel)
    user.variables["CXX"] = "no-compiler"
    info = user.works(minor)
    assert info["cuda_version"] == "12.9"
    assert {"sm_60", "sm_120"} < set(info["cuda_archs"])
