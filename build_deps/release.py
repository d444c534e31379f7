"""Writes the one wheel that serves everyone: `python -m build_deps.release DIR`.

It holds the kernels once, for every GPU, and a thin library for each minor version of TensorFlow. All of it is compiled
with fetched tools against glibc 2.28, so the machine that builds it leaves no mark on it.
"""

from __future__ import annotations

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import configure
from build_deps import barriers, nvcc
from build_deps.bazel import ROOT, Bazel
from build_deps.tools import BuildError, Tool, ask, cache, fetch, say

TENSORFLOWS = ("2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22")
# One for each major version, since machine code runs on its later minors. Any other GPU compiles the PTX.
ARCHITECTURES = ("sm_60", "sm_70", "sm_80", "sm_90", "sm_100", "sm_120", "compute_90")
PLATFORM = f"manylinux_2_28_{platform.machine()}"
MOST_BYTES = 60e6

OLD_LIBSTDCXX = Tool("libstdcxx-7", "GCC 7's libstdc++", ["libstdcxx-ng=7.5"], "A release needs the network.")


def _run(tool: str, *arguments: str | Path, **variables: str) -> None:
    """Runs a program of the `release` extra. auditwheel looks for patchelf on PATH."""
    programs = Path(sys.executable).parent
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", **variables}
    if subprocess.run([programs / tool, *arguments], env=environment, check=False).returncode:
        raise BuildError(f"{tool} failed; its messages are above.")


def _tensorflow(version: str) -> configure.TensorFlow:
    """tensorflow-cpu has the same headers and symbols as tensorflow, and is smaller."""
    python = cache() / f"tensorflow-{version}/bin/python"
    if not python.exists():
        say(f"Fetching TensorFlow {version} (about 300 MB) into {python.parent.parent}")
        _run("uv", "venv", "--quiet", "--python=>=3.10,<3.13", python.parent.parent)  # What every version runs on.
    _run("uv", "pip", "install", "--quiet", "--python", python, f"tensorflow-cpu=={version}.*")
    return configure.find_tensorflow([str(python), "-I"])


def _compiler_flags() -> list[str]:
    """Links to a libstdc++ as old as manylinux allows, and takes what GCC 12's headers need beyond it statically."""
    tools = fetch(nvcc.PINNED) / "bin"
    gcc = f"{tools}/{platform.machine()}-conda-linux-gnu-gcc"
    newer = ask(gcc, "-print-file-name=libstdc++.a").strip()
    libraries = [f"{fetch(OLD_LIBSTDCXX)}/lib/libstdc++.so.6", newer, "-Wl,--exclude-libs,libstdc++.a", "-lm"]
    linker = ["--linkopt=-fuse-ld=bfd", "--features=-supports_start_end_lib"]  # GCC's own, and not the machine's gold.
    return [f"--repo_env=CC={gcc}", f"--repo_env=BAZEL_LINKLIBS={':'.join(libraries)}", *linker]


def keep_relative_search_path(library: Path) -> None:
    """Drops this machine's folders from a library's RUNPATH: Bazel's, TensorFlow's, and that of conda-forge's GCC."""
    folders = ask(Path(sys.executable).with_name("patchelf"), "--print-rpath", library).strip().split(":")
    kept = [folder for folder in folders if folder.startswith("$ORIGIN") and "_solib_" not in folder]
    _run("patchelf", *(["--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]), library)


def build_libraries(folder: Path) -> None:
    toolkit = nvcc.pinned(ARCHITECTURES, nvcc.Gpus())
    flags = [*_compiler_flags(), "--platform_suffix=release", "--experimental_convenience_symlinks=ignore"]
    bazel = Bazel()
    try:
        bazel.install(folder, [*flags, *configure.bazel_flags(None, toolkit)])
        barriers.check(folder)
        for version in TENSORFLOWS:
            bazel.build_into(folder, "thin", [*flags, *configure.bazel_flags(_tensorflow(version), toolkit)])
    finally:
        bazel.stop()
    for library in folder.rglob("*.so"):
        keep_relative_search_path(library)


def write_wheel(libraries: Path, destination: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        _run("uv", "build", "--wheel", "--out-dir", folder, ROOT, TF_WARP_OPS_LIBRARIES=str(libraries))
        (untagged,) = Path(folder).glob("*.whl")
        # Python has opened these three by the time that a thin library needs them.
        loaded = ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2", "libwarp_*.so")
        options = [f"--plat={PLATFORM}", "--only-plat", *(f"--exclude={name}" for name in loaded)]
        _run("auditwheel", "repair", *options, "--wheel-dir", destination, untagged)
    wheel = destination / untagged.name.replace(f"linux_{platform.machine()}", PLATFORM)
    if wheel.stat().st_size > MOST_BYTES:
        raise BuildError(f"{wheel} has {wheel.stat().st_size / 1e6:.0f} MB, and the limit is {MOST_BYTES / 1e6:.0f}.")
    return wheel


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("usage: python -m build_deps.release DIR")
    try:
        with tempfile.TemporaryDirectory() as staging:
            build_libraries(Path(staging, "lib"))
            wheel = write_wheel(Path(staging, "lib"), Path(sys.argv[1]))
    except BuildError as error:
        sys.exit(str(error))
    print(f"Wrote {wheel} ({wheel.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
