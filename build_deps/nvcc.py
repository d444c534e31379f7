"""Chooses a CUDA compiler that works here, and the architectures that it builds for."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from build_deps.tools import BuildError, Tool, ask, fetch, say

OLDEST_GPU = 60
OLDEST_CUDA = 12
# Machine code also runs on the later GPUs of its major version, and PTX on every later GPU.
SPREAD = (60, 70, 75, 80, 90)
# The first driver of each major version of CUDA, from its release notes.
FIRST_DRIVER = {12: 525, 13: 580}

_OFFLINE = "Set NVCC to an nvcc of CUDA 12 or later, or TF_WARP_OPS_CPU_ONLY=1 to build without GPU kernels."
_SUBDIR = "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"
NVCC = Tool("nvcc-12.9", "nvcc 12.9", ["cuda-nvcc-impl=12.9"], _OFFLINE)
# nvcc refuses a GCC or a glibc that is newer than itself. It prefers a GCC in its own folder to the machine's.
NVCC_AND_GCC = Tool(
    "nvcc-12.9-gcc-12",
    "nvcc 12.9 with GCC 12 and glibc 2.28's headers",
    [*NVCC.packages, "gxx=12", f"sysroot_{_SUBDIR}=2.28"],
    _OFFLINE,
)

_TRIAL = """
#include <cmath>
#include <functional>
__global__ void Kernel(float* x) { *x = std::floor(*x); }
std::function<void(float*)> launch = [](float* x) { Kernel<<<1, 1>>>(x); };
"""


class Gpus(NamedTuple):
    """The GPUs that a build is for. With no capabilities, it is for any."""

    capabilities: Sequence[int] = ()
    driver: int | None = None


class Toolkit(NamedTuple):
    nvcc: str
    version: str
    architectures: Sequence[str]

    def file(self, name: str) -> Path:
        """nvcc may be a wrapper script, so it is asked where its libraries and headers are."""
        plan = ask(self.nvcc, "--dryrun", "nothing.cu")
        folders = re.findall(r'-[LI]"?([^"\s]+)', plan)
        folders += [f"{top}/{lib}" for top in re.findall(r"TOP=(\S+)", plan) for lib in ("lib64", "lib", "include")]
        folders += ["/usr/include", *map(str, Path("/usr/lib").glob("*-linux-gnu"))]
        for folder in folders:
            if (file := Path(folder, name)).is_file():
                return file.resolve()
        raise UnsuitableError(f"{self.nvcc} has no {name}")


class UnsuitableError(BuildError):
    """One nvcc cannot make this build, though another might."""


class HostCompilerError(UnsuitableError):
    """nvcc rejects the machine's C++ compiler, or its C library's headers."""


def local_gpus() -> Gpus:
    def query(field: str) -> list[tuple[str, str]]:
        answer = ask("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader")
        return re.findall(r"^(\d+)\.(\d+)", answer, re.MULTILINE)

    if not shutil.which("nvidia-smi"):
        return Gpus()
    capabilities = {int(major + minor) for major, minor in query("compute_cap")}
    drivers = [int(major) for major, _ in query("driver_version")]
    return Gpus(sorted(n for n in capabilities if n >= OLDEST_GPU), min(drivers, default=None))


def parse_architectures(text: str) -> list[str]:
    """Gives each of a list such as "8.0,90,compute_90" nvcc's name for it."""
    names = []
    for name in filter(None, re.split(r"[,;\s]+", text)):
        match = re.fullmatch(r"(sm_|compute_)?(\d+)\.?(\d)", name)
        if not match or int(match[2] + match[3]) < OLDEST_GPU:
            raise BuildError(f"Unknown CUDA architecture {name!r}: give a list such as 80,90,compute_90, from 60 up.")
        names.append(f"{match[1] or 'sm_'}{match[2]}{match[3]}")
    return list(dict.fromkeys(names))


def _default_architectures(supported: set[int], gpus: Gpus) -> list[str]:
    if not gpus.capabilities:
        numbers = [n for n in SPREAD if n in supported and not (n == 75 and 70 in supported)]
    else:
        # A GPU that nvcc does not know runs the code of the last one before it.
        numbers = sorted({max((n for n in supported if n <= gpu), default=gpu) for gpu in gpus.capabilities})
    return [f"sm_{n}" for n in numbers] + [f"compute_{numbers[-1]}"]


def _try_compiling(toolkit: Toolkit) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cu").write_text(_TRIAL)
        command = [toolkit.nvcc, "-std=c++17", f"-arch={toolkit.architectures[-1]}", "-c", "trial.cu"]
        trial = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if trial.returncode:
        lines = trial.stderr.strip().splitlines() or ["no message"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise HostCompilerError(f"{toolkit.nvcc} does not work with this machine's C++ compiler ({cause.strip()})")


def _examine(nvcc: str, wanted: Sequence[str], gpus: Gpus, *, named: bool) -> Toolkit:
    """The toolkit of `nvcc`, if it suits. Where the GPU is unknown, only one that the user `named` may be CUDA 13."""
    release = re.search(r"release ((\d+)\.\d+)", ask(nvcc, "--version"))
    if not release:
        raise UnsuitableError(f"{nvcc} does not report a CUDA version")
    version, major = release[1], int(release[2])
    if major < OLDEST_CUDA:
        raise UnsuitableError(f"{nvcc} is CUDA {version}, and the kernels need {OLDEST_CUDA}.0 or later")
    if major > OLDEST_CUDA:
        first_driver = FIRST_DRIVER.get(major, max(FIRST_DRIVER.values()))
        if gpus.driver and gpus.driver < first_driver:
            raise UnsuitableError(f"{nvcc} is CUDA {version}, which needs driver {first_driver}, not {gpus.driver}")
        if not gpus.driver and not named:
            raise UnsuitableError(f"{nvcc} is CUDA {version}, whose kernels would not run on older drivers and GPUs")
    supported = {n for n in map(int, re.findall(r"compute_(\d+)", ask(nvcc, "--list-gpu-arch"))) if n >= OLDEST_GPU}
    if not supported:
        raise UnsuitableError(f"{nvcc} does not list its architectures")
    # An nvcc that was only found must know the GPU itself, since the one that would be fetched may.
    needed = wanted or ([f"sm_{n}" for n in gpus.capabilities] if not named else [])
    toolkit = Toolkit(os.path.abspath(nvcc), version, wanted or _default_architectures(supported, gpus))
    for name in (*needed, *toolkit.architectures):
        if int(name.partition("_")[2]) not in supported:
            raise UnsuitableError(f"{nvcc} does not know {name}; it builds for {sorted(supported)}")
    toolkit.file("libcudart_static.a")
    _try_compiling(toolkit)
    return toolkit


def fetched(tool: Tool, wanted: Sequence[str], gpus: Gpus) -> Toolkit:
    return _examine(str(fetch(tool) / "bin/nvcc"), wanted, gpus, named=True)


def choose(architectures: str, gpus: Gpus) -> Toolkit:
    """$NVCC; or else the first that suits of $CUDA_HOME's, the one on PATH, and one that is fetched."""
    wanted = parse_architectures(architectures)
    if name := os.environ.get("NVCC"):
        if not (nvcc := shutil.which(name)):
            raise BuildError(f"NVCC is {name!r}, which is not a program.")
        try:
            # With architectures named as well, the build may be for another machine's driver.
            return _examine(nvcc, wanted, Gpus() if wanted else gpus, named=True)
        except UnsuitableError as error:
            raise BuildError(f"{error}. Unset NVCC to have one that works chosen.") from error
    home = os.environ.get("CUDA_HOME")
    in_home = shutil.which("nvcc", path=f"{home}/bin") if home else None
    for nvcc in dict.fromkeys(filter(None, (in_home, shutil.which("nvcc")))):
        try:
            return _examine(nvcc, wanted, gpus, named=nvcc == in_home and not gpus.capabilities)
        except UnsuitableError as error:
            say(f"{error}, so it is passed over.")
    try:
        return fetched(NVCC, wanted, gpus)
    except HostCompilerError as error:
        say(f"{error}, so it gets a compiler of its own.")
    return fetched(NVCC_AND_GCC, wanted, gpus)
