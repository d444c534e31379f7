"""Chooses a CUDA compiler that works here, and the architectures that it builds for."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from build_deps.tools import BuildError, Tool, ask, fetch, named_program, say

OLDEST_GPU = 60
OLDEST_CUDA = 12
# Machine code also runs on the later GPUs of its major version, and PTX on every later GPU.
SPREAD = (60, 70, 75, 80, 90)
# The first driver of each major version of CUDA, from its release notes.
FIRST_DRIVER = {12: 525, 13: 580}

# Arch's and conda's CUDA name their host compiler in these. Bazel hands nvcc nothing else but the search paths.
VARIABLES = ("NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "TMPDIR")

# nvcc refuses a GCC or a glibc that is newer than itself, so the pinned one comes with its own.
_GCC = 12
PINNED = Tool(
    f"nvcc-12.9-gcc-{_GCC}",
    f"nvcc 12.9 with GCC {_GCC} and glibc 2.28's headers",
    ["cuda-nvcc-impl=12.9", f"gxx={_GCC}", f"sysroot_linux-{platform.machine().removeprefix('x86_')}=2.28"],
    "Set NVCC to an nvcc of CUDA 12 or later, or TF_WARP_OPS_CPU_ONLY=1 to build without GPU kernels.",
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
    variables: Mapping[str, str]
    version: str
    architectures: Sequence[str]
    headers: Path
    runtime: Path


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


def _trial(nvcc: str, variables: Mapping[str, str], architecture: str) -> tuple[Path, Path]:
    """Compiles a kernel as Bazel will. Returns the folder of the headers that it read, and the runtime beside them."""
    environment = {name: os.environ[name] for name in _SEARCH_PATHS if name in os.environ} | dict(variables)
    command = [nvcc, "-std=c++17", f"-arch={architecture}", "-MD", "-MF", "trial.d", "-c", "trial.cu"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cu").write_text(_TRIAL)
        trial = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if trial.returncode:
            lines = trial.stderr.strip().splitlines() or ["no message"]
            cause = next((line for line in lines if "error" in line), lines[-1])
            raise BuildError(f"{nvcc} does not work with its C++ compiler ({cause.strip()})")
        read = map(Path, shlex.split(Path(folder, "trial.d").read_text().replace("\\\n", " ")))
    for headers in (file.parent.resolve() for file in read if file.name == "cuda_runtime.h"):
        for pattern in ("lib*/libcudart_static.a", f"lib/{platform.machine()}*/libcudart_static.a"):
            for runtime in headers.parent.glob(pattern):
                return headers, runtime.resolve()
    raise BuildError(f"{nvcc} has no libcudart_static.a")


def _examine(nvcc: str, variables: Mapping[str, str], wanted: Sequence[str], gpus: Gpus, *, named: bool) -> Toolkit:
    """The toolkit of `nvcc`, if it suits. Where the GPU is unknown, only one that the user `named` may be CUDA 13."""
    release = re.search(r"release ((\d+)\.\d+)", ask(nvcc, "--version"))
    if not release:
        raise BuildError(f"{nvcc} does not report a CUDA version")
    version, major = release[1], int(release[2])
    if major < OLDEST_CUDA:
        raise BuildError(f"{nvcc} is CUDA {version}, and the kernels need {OLDEST_CUDA}.0 or later")
    if major > OLDEST_CUDA:
        first_driver = FIRST_DRIVER.get(major, max(FIRST_DRIVER.values()))
        if gpus.driver and gpus.driver < first_driver:
            raise BuildError(f"{nvcc} is CUDA {version}, which needs driver {first_driver}, not {gpus.driver}")
        if not gpus.driver and not named:
            raise BuildError(f"{nvcc} is CUDA {version}, whose kernels would not run on older drivers and GPUs")
    supported = {n for n in map(int, re.findall(r"compute_(\d+)", ask(nvcc, "--list-gpu-arch"))) if n >= OLDEST_GPU}
    if not supported:
        raise BuildError(f"{nvcc} does not list its architectures")
    architectures = wanted or _default_architectures(supported, gpus)
    # An nvcc that was only found must know the GPU itself, since the pinned one may.
    for name in (*architectures, *(f"sm_{n}" for n in gpus.capabilities if not wanted and not named)):
        if int(name.partition("_")[2]) not in supported:
            raise BuildError(f"{nvcc} does not know {name}; it builds for {sorted(supported)}")
    return Toolkit(
        os.path.abspath(nvcc), variables, version, architectures, *_trial(nvcc, variables, architectures[-1])
    )


def pinned(wanted: Sequence[str], gpus: Gpus, host_compiler: str | None = None) -> Toolkit:
    variables = {"NVCC_CCBIN": host_compiler} if host_compiler else {}
    return _examine(str(fetch(PINNED) / "bin/nvcc"), variables, wanted, gpus, named=True)


def choose(architectures: str, gpus: Gpus, compiler: str) -> Toolkit:
    """$NVCC; or else that of $CUDA_HOME or PATH, if it suits; or else the pinned one. `compiler` links the result."""
    wanted = parse_architectures(architectures)
    variables = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
    if nvcc := named_program("NVCC"):
        try:
            # With architectures named as well, the build may be for another machine's driver.
            return _examine(nvcc, variables, wanted, Gpus() if wanted else gpus, named=True)
        except BuildError as error:
            raise BuildError(f"{error}. Unset NVCC to have one that works chosen.") from error
    in_home = shutil.which(f"{home}/bin/nvcc") if (home := os.environ.get("CUDA_HOME")) else None
    if nvcc := in_home or shutil.which("nvcc"):
        try:
            return _examine(nvcc, variables, wanted, gpus, named=bool(in_home) and not gpus.capabilities)
        except BuildError as error:
            say(f"{error}, so it is passed over.")
    # An older GCC could not link what the pinned one compiles, and nvcc has no objection to it.
    is_older = ask(compiler, "-dumpversion").partition(".")[0].strip() in map(str, range(_GCC))
    return pinned(wanted, gpus, compiler if is_older else None)
