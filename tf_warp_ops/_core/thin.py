"""Compiles the thin libraries for a TensorFlow that the package was not built for, into the user's cache.

They hold no kernel, only the few files that speak TensorFlow's C++ interface, which changes with each minor version.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensorflow as tf

# These are the folders that build_deps/repositories.bzl and cc/runtime/BUILD give Bazel.
_TENSORFLOW_INCLUDES = ("external/highwayhash", "external/farmhash_archive/src")
_STAND_INS = "cc/runtime/llvm_stand_ins"
# The XLA library is optional: without it, calls under XLA use stock ops.
_REQUIRED = ("libwarp_ops.so", "libwarp_addons.so")


class CompileError(Exception):
    """There is no thin library for this TensorFlow. The message completes a sentence with the cause and the cure."""


def _cache_folder(sources: Path) -> Path:
    """Its name changes with all that the libraries depend on. The kernels are found by name, and may differ."""
    digest = hashlib.sha256(repr((tf.version.GIT_VERSION, sorted(tf.sysconfig.get_build_info().items()))).encode())
    digest.update(repr((platform.machine(), platform.libc_ver(), os.environ.get("CXX"))).encode())
    for file in sorted(path for path in sources.rglob("*") if path.is_file()):
        digest.update(file.read_bytes())
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "tf_warp_ops", "thin", f"tensorflow-{tf.__version__}-{digest.hexdigest()[:16]}")


def _run(command: Sequence[str | Path], cwd: Path) -> str:
    """The messages of a command that fails, and otherwise nothing."""
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False)
    return f"{shlex.join(map(str, command))}\n{result.stderr}\n" if result.returncode else ""


def _compile(compiler: Sequence[str], lib: Path, folder: Path) -> None:
    """Leaves in `folder` each library that builds, and in its errors.txt why any other did not."""
    recipe: dict[str, list[str]] = dict(json.loads((lib / "src/libraries.json").read_text()))
    include = Path(tf.sysconfig.get_include())
    flags = [*tf.sysconfig.get_compile_flags(), "-O1", "-DNDEBUG", "-fPIC", "-w", "-I.", f"-idirafter{_STAND_INS}"]
    flags += [f"-I{include / name}" for name in _TENSORFLOW_INCLUDES]
    objects = {source: folder / f"{source.replace('/', '_')}.o" for sources in recipe.values() for source in sources}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        errors = list(pool.map(lambda s: _run([*compiler, *flags, "-c", s, "-o", objects[s]], lib / "src"), objects))

    earlier = [lib / "libwarp_kernels.so"]
    for name, sources in recipe.items():
        link = [*compiler, "-shared", "-s", f"-Wl,-z,defs,--as-needed,-soname,{name}", "-o", name]
        tensorflow = [*tf.sysconfig.get_link_flags(), "-l:libtensorflow_cc.so.2"]
        errors.append(_run([*link, *(objects[source] for source in sources), *earlier, *tensorflow], folder))
        if (folder / name).exists():
            earlier.append(folder / name)
    for file in objects.values():
        file.unlink(missing_ok=True)
    (folder / "build.json").write_text(json.dumps({"tensorflow": tf.__version__}))
    if any(errors):
        (folder / "errors.txt").write_text("".join(errors))


def compiled(lib: Path) -> Path:
    """The folder of the thin libraries for this TensorFlow. A failure is kept too, so that no later import waits."""
    folder = _cache_folder(lib / "src")
    if not folder.exists():
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        if not shutil.which(compiler[0]):
            raise CompileError(f"there is no {compiler[0]} to compile one; install g++, or name a compiler in CXX")
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (folder.parent / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=folder.parent) as work:
                fcntl.flock(lock, fcntl.LOCK_EX)  # Of several workers that start together, one compiles.
                if not folder.exists():
                    message = (
                        f"compiling for TensorFlow {tf.__version__}, once, into {folder}; it takes a minute or two."
                    )
                    print(f"tf_warp_ops: {message}", file=sys.stderr, flush=True)
                    (staging := Path(work, "libraries")).mkdir()
                    _compile(compiler, lib, staging)
                    staging.rename(folder)
        except OSError as error:
            raise CompileError(f"it cannot keep one ({error}); set XDG_CACHE_HOME to a writable folder") from error
    if not all((folder / name).exists() for name in _REQUIRED):
        raise CompileError(f"compiling one failed; see {folder}/errors.txt, and delete its folder to try again")
    return folder
