#!/usr/bin/env python3
"""Finds the installed TensorFlow and nvcc, and tells Bazel about them."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SETTINGS = Path(__file__).resolve().parent / ".configure.bazelrc"

# Machine code for one architecture also runs on later ones of the same major version.
SPREAD = (60, 70, 75, 80, 90)
OLDEST_TENSORFLOW = (2, 16)
OLDEST_TENSORFLOW_WITH_XLA = (2, 20)

_PROBE = """
import importlib.metadata, json, tensorflow as tf
print(json.dumps({
    "version": tf.__version__,
    "directory": tf.sysconfig.get_lib(),
    "defines": [f[2:] for f in tf.sysconfig.get_compile_flags() if f.startswith("-D")],
    "distribution": importlib.metadata.packages_distributions().get("tensorflow", ["tensorflow"])[0],
}))
"""


class ConfigureError(Exception):
    """Something that the build needs is missing or unsuitable."""


class MissingTensorFlowError(ConfigureError):
    """The interpreter cannot import TensorFlow."""


@dataclass(frozen=True)
class TensorFlow:
    version: str
    directory: str
    defines: list[str]
    distribution: str

    @property
    def release(self) -> tuple[int, int]:
        major, minor = self.version.split(".")[:2]
        return int(major), int(minor)


def find_tensorflow(python: list[str]) -> TensorFlow:
    """The TensorFlow that the interpreter command `python` imports."""
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    probe = subprocess.run([*python, "-c", _PROBE], capture_output=True, text=True, env=environment, check=False)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        raise MissingTensorFlowError(
            f"{python[0]} cannot import TensorFlow ({cause}); run `pip install tensorflow` first."
        )
    found = TensorFlow(**json.loads(probe.stdout.splitlines()[-1]))
    if found.release < OLDEST_TENSORFLOW:
        raise ConfigureError(f"tf_warp_ops needs TensorFlow 2.16 or later, found {found.version}.")
    return found


def _find_nvcc() -> str | None:
    if named := os.environ.get("NVCC"):
        if not (nvcc := shutil.which(named)):
            raise ConfigureError(f"NVCC is {named!r}, which is not a program.")
        return nvcc
    home = os.environ.get("CUDA_HOME")
    return (home and shutil.which("nvcc", path=f"{home}/bin")) or shutil.which("nvcc")


def _ask(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False).stdout


def _toolkit_file(nvcc: str, name: str) -> Path:
    """nvcc may be a wrapper script, so it is asked where its libraries and headers are."""
    plan = _ask(nvcc, "--dryrun", "nothing.cu")
    folders = re.findall(r'-[LI]"?([^"\s]+)', plan)
    folders += [f"{top}/{lib}" for top in re.findall(r"TOP=(\S+)", plan) for lib in ("lib64", "lib", "include")]
    folders += ["/usr/include", *map(str, Path("/usr/lib").glob("*-linux-gnu"))]
    for folder in folders:
        if (file := Path(folder, name)).is_file():
            return file.resolve()
    raise ConfigureError(f"{nvcc} has no {name}; install the CUDA runtime, or pass --cpu-only.")


def _architectures(nvcc: str, wanted: str) -> list[str]:
    supported = {int(n) for n in re.findall(r"compute_(\d+)", _ask(nvcc, "--list-gpu-arch")) if int(n) >= SPREAD[0]}
    if not wanted:
        spread = [n for n in SPREAD if n in supported and not (n == 75 and 70 in supported)]
        return [f"sm_{n}" for n in spread] + [f"compute_{spread[-1]}"]
    architectures = []
    for name in wanted.split(","):
        match = re.fullmatch(r"(sm_|compute_)?(\d+)\.?(\d)", name.strip())
        if not match or int(match[2] + match[3]) not in supported:
            raise ConfigureError(f"Unknown CUDA architecture {name!r}; {nvcc} builds for {sorted(supported)}.")
        architectures.append(f"{match[1] or 'sm_'}{match[2]}{match[3]}")
    return architectures


def _cuda_settings(nvcc: str, architectures: str) -> dict[str, str]:
    version = re.search(r"release (\d+\.\d+)", _ask(nvcc, "--version"))
    if not version:
        raise ConfigureError(f"{nvcc} does not report a CUDA version; pass --cpu-only to build without it.")
    return {
        "WARP_NVCC": os.path.abspath(nvcc),
        "WARP_CUDART": str(_toolkit_file(nvcc, "libcudart_static.a")),
        "WARP_CUDA_INCLUDE": str(_toolkit_file(nvcc, "cuda_runtime_api.h").parent),
        "WARP_CUDA_VERSION": version[1],
        "WARP_CUDA_ARCHS": ",".join(_architectures(nvcc, architectures)),
    }


def configure(tensorflow: TensorFlow, arguments: argparse.Namespace) -> str:
    """Writes .configure.bazelrc and returns a summary."""
    settings = {
        "WARP_TF_DIR": tensorflow.directory,
        "WARP_TF_VERSION": tensorflow.version,
        "WARP_TF_DEFINES": ",".join(tensorflow.defines),
        "WARP_TF_XLA": str(int(tensorflow.release >= OLDEST_TENSORFLOW_WITH_XLA)),
        "WARP_NVCC": "",
    }
    cuda = "CPU only"
    if nvcc := None if arguments.cpu_only else _find_nvcc():
        settings |= _cuda_settings(nvcc, arguments.cuda_archs)
        cuda = f"CUDA {settings['WARP_CUDA_VERSION']} for {settings['WARP_CUDA_ARCHS']}"
    lines = [f"common {shlex.quote(f'--repo_env={name}={value}')}\n" for name, value in settings.items()]
    SETTINGS.write_text("".join(lines))
    return f"Configured for TensorFlow {tensorflow.version}, {cuda}."


def is_configured_for(tensorflow: TensorFlow) -> bool:
    wanted = {f"--repo_env=WARP_TF_DIR={tensorflow.directory}", f"--repo_env=WARP_TF_VERSION={tensorflow.version}"}
    return SETTINGS.exists() and wanted <= set(shlex.split(SETTINGS.read_text()))


def parse_arguments(argv: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="nvcc is $NVCC, or else in $CUDA_HOME/bin or on PATH.")
    parser.add_argument(
        "--cpu-only",
        action="store_true",
        default=os.environ.get("TF_WARP_OPS_CPU_ONLY", "0") not in ("", "0"),
        help="build no CUDA kernels (or set TF_WARP_OPS_CPU_ONLY=1)",
    )
    parser.add_argument(
        "--cuda-archs",
        default=os.environ.get("TF_WARP_OPS_CUDA_ARCHS", ""),
        metavar="LIST",
        help="such as 80,90 for machine code or compute_80 for PTX (or set TF_WARP_OPS_CUDA_ARCHS); "
        "the default is everything from nvcc's oldest to sm_90, plus PTX",
    )
    return parser.parse_args(argv)


def main() -> None:
    arguments = parse_arguments()
    try:
        print(configure(find_tensorflow([sys.executable]), arguments))
    except ConfigureError as error:
        sys.exit(f"configure.py: {error}")


if __name__ == "__main__":
    main()
