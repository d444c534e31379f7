#!/usr/bin/env python3
"""Finds the installed TensorFlow and a CUDA compiler, and tells Bazel about them."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from build_deps import nvcc
from build_deps.tools import BuildError

SETTINGS = Path(__file__).resolve().parent / ".configure.bazelrc"
OLDEST_TENSORFLOW = (2, 16)

# Settings that hold this line are not kept for a wheel that goes to other machines.
_FOR_THIS_MACHINE = "# The GPU kernels are for this machine's GPU."

_PROBE = """
import json, tensorflow as tf
print(json.dumps({
    "version": tf.__version__,
    "directory": tf.sysconfig.get_lib(),
    "defines": [f[2:] for f in tf.sysconfig.get_compile_flags() if f.startswith("-D")],
    "uses_cuda": tf.test.is_built_with_cuda(),
}))
"""


class MissingTensorFlowError(BuildError):
    """The interpreter cannot import TensorFlow."""


@dataclass(frozen=True)
class TensorFlow:
    version: str
    directory: str
    defines: list[str]
    uses_cuda: bool

    @property
    def release(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)


def find_tensorflow(python: list[str]) -> TensorFlow:
    """The TensorFlow that the interpreter command `python` imports."""
    if not shutil.which(python[0]):
        raise BuildError(f"The Python interpreter {python[0]!r} does not exist.")
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    probe = subprocess.run([*python, "-c", _PROBE], capture_output=True, text=True, env=environment, check=False)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        raise MissingTensorFlowError(
            f"{python[0]} cannot import TensorFlow ({cause}); run `pip install tensorflow` first."
        )
    found = TensorFlow(**json.loads(probe.stdout.splitlines()[-1]))
    if found.release < OLDEST_TENSORFLOW:
        raise BuildError(f"tf_warp_ops needs TensorFlow 2.16 or later, found {found.version}.")
    return found


def choose_toolkit(
    tensorflow: TensorFlow | None, arguments: argparse.Namespace, gpus: nvcc.Gpus
) -> nvcc.Toolkit | None:
    """None for a build without GPU kernels. A TensorFlow that cannot use them gets them only on request."""
    if not (compiler := shutil.which(os.environ.get("CC") or "gcc")):
        raise BuildError("tf_warp_ops needs a C++17 compiler: install g++, or name another compiler in CC.")
    requested = arguments.cuda_archs or os.environ.get("NVCC")
    if arguments.cpu_only or (tensorflow and not tensorflow.uses_cuda and not requested):
        return None
    return nvcc.choose(arguments.cuda_archs, gpus._replace(driver=arguments.driver or gpus.driver), compiler)


def bazel_flags(tensorflow: TensorFlow | None, toolkit: nvcc.Toolkit | None) -> list[str]:
    """Every setting is given, so that these flags override all of .configure.bazelrc."""
    settings = {
        "TF_DIR": tensorflow and tensorflow.directory,
        "TF_VERSION": tensorflow and tensorflow.version,
        "TF_DEFINES": tensorflow and ",".join(tensorflow.defines),
        "NVCC": toolkit and toolkit.nvcc,
        "NVCC_VARIABLES": toolkit and json.dumps(toolkit.variables),
        "CUDART": toolkit and toolkit.runtime,
        "CUDA_INCLUDE": toolkit and toolkit.headers,
        "CUDA_VERSION": toolkit and toolkit.version,
        "CUDA_ARCHS": toolkit and ",".join(toolkit.architectures),
    }
    return [f"--repo_env=WARP_{name}={value or ''}" for name, value in settings.items()]


def summary(tensorflow: TensorFlow | None, toolkit: nvcc.Toolkit | None) -> str:
    version = f"TensorFlow {tensorflow.version}" if tensorflow else "any TensorFlow"
    cuda = f"CUDA {toolkit.version} for {','.join(toolkit.architectures)}" if toolkit else "CPU only"
    return f"Configured for {version}, {cuda}."


def suits_a_wheel_for(tensorflow: TensorFlow) -> bool:
    """Whether .configure.bazelrc is for `tensorflow`, and was not narrowed to this machine's GPU by default."""
    text = SETTINGS.read_text() if SETTINGS.exists() else ""
    wanted = {f"--repo_env=WARP_TF_DIR={tensorflow.directory}", f"--repo_env=WARP_TF_VERSION={tensorflow.version}"}
    return _FOR_THIS_MACHINE not in text and wanted <= set(shlex.split(text, comments=True))


def parse_arguments(argv: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="nvcc is $NVCC, or else that of $CUDA_HOME or PATH if it suits, or else a pinned one that is fetched.",
    )
    parser.add_argument(
        "--cpu-only",
        action="store_true",
        default=os.environ.get("TF_WARP_OPS_CPU_ONLY", "0") not in ("", "0"),
        help="build no CUDA kernels (or set TF_WARP_OPS_CPU_ONLY=1); the default under tensorflow-cpu",
    )
    parser.add_argument(
        "--cuda-archs",
        default=os.environ.get("TF_WARP_OPS_CUDA_ARCHS", ""),
        metavar="LIST",
        help="such as 80,90 for machine code or compute_80 for PTX (or set TF_WARP_OPS_CUDA_ARCHS); "
        "the default is this machine's GPU, or with none everything from sm_60 to sm_90, plus PTX",
    )
    parser.add_argument(
        "--driver",
        type=int,
        metavar="VERSION",
        help="of the GPU driver that will run the kernels, such as 580, which allows CUDA 13 (default: this machine's)",
    )
    return parser.parse_args(argv)


def main() -> None:
    arguments = parse_arguments()
    try:
        tensorflow, gpus = find_tensorflow([sys.executable]), nvcc.local_gpus()
        toolkit = choose_toolkit(tensorflow, arguments, gpus)
        lines = [f"common {shlex.quote(flag)}" for flag in bazel_flags(tensorflow, toolkit)]
    except BuildError as error:
        sys.exit(f"configure.py: {error}")
    if toolkit and gpus.capabilities and not arguments.cuda_archs:
        lines.append(_FOR_THIS_MACHINE)
    SETTINGS.write_text("\n".join(lines) + "\n")
    print(summary(tensorflow, toolkit))


if __name__ == "__main__":
    main()
