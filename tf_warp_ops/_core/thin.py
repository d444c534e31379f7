"""Compiles the thin libraries for a TensorFlow that the package was not built for, into the user's cache.

They hold no kernel, only the few files that speak TensorFlow's C++ interface, which changes with each minor version.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, NoReturn

import tensorflow as tf

# These are the folders that build_deps/repositories.bzl and cc/runtime/BUILD give Bazel.
_TENSORFLOW_INCLUDES = ("external/highwayhash", "external/farmhash_archive/src")
_STAND_INS = "cc/runtime/llvm_stand_ins"
# The XLA library is optional: without it, calls under XLA use stock ops.
_REQUIRED = ("libwarp_ops.so", "libwarp_addons.so", "libwarp_accelerate.so")
_MANIFEST = "build.json"
# How GCC, Clang and their linkers blame the code. GCC also names a line of it when the disk is full.
_BLAMES_CODE = re.compile(r":\d+: (fatal )?error: |undefined (reference|symbol)")
_FULL_DISK = re.compile("No space left on device|quota exceeded")


class CompileError(Exception):
    """There is no thin library for this TensorFlow. The message completes a sentence with the cause and the cure."""


class _Failure(NamedTuple):
    messages: str
    lasting: bool
    """Whether the code is to blame. A compiler that was killed, or ran out of memory or disk, may succeed next time."""


def _cache_home() -> Path:
    """The XDG specification says to ignore a relative path."""
    named = Path(os.environ.get("XDG_CACHE_HOME", ""))
    home = named if named.is_absolute() else Path(os.path.expanduser("~/.cache"))
    if not home.is_absolute():
        raise CompileError("this user has no home to keep one in; set XDG_CACHE_HOME to an absolute path")
    return home


def _folder_name(lib: Path) -> str:
    """It changes with all that the libraries depend on. That includes where the kernels are, but not what they hold."""
    digest = hashlib.sha256(repr((tf.version.GIT_VERSION, sorted(tf.sysconfig.get_build_info().items()))).encode())
    digest.update(repr((platform.machine(), platform.libc_ver(), os.environ.get("CXX"), _search_path(lib))).encode())
    for file in sorted(path for path in (lib / "src").rglob("*") if path.is_file()):
        digest.update(file.read_bytes())
    return f"tensorflow-{tf.__version__}-{digest.hexdigest()[:16]}"


def _search_path(lib: Path) -> str:
    """Where a thin library finds the others, the kernels and TensorFlow, so that it loads by its path alone."""
    return f"$ORIGIN:{lib}:{tf.sysconfig.get_lib()}"


def _refuse_foreign(home: Path, folder: Path) -> None:
    """Whoever can write to the cache can run code in this process, so only this user and root may."""

    def refuse(path: Path, cause: str) -> NoReturn:
        raise CompileError(f"it will not load one from {path}, which {cause}; set XDG_CACHE_HOME to a private folder")

    # In a sticky folder, such as /tmp, nobody can replace what is another's.
    if home.exists() and home.stat().st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
        refuse(home, "others can write to")
    for path in filter(Path.exists, [folder.parent.parent, folder.parent, folder, *folder.glob("*.so")]):
        status = path.stat()
        if not {status.st_uid, path.lstat().st_uid} <= {os.geteuid(), 0}:
            refuse(path, "belongs to another user")
        if status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and status.st_gid != os.getegid()):
            refuse(path, "others can write to")


def _make(output: Path, command: Sequence[str | Path], cwd: Path) -> _Failure | None:
    """Runs a compiler. `output` exists afterwards only if that succeeded."""
    command, english = [*command, "-o", output], os.environ | {"LC_ALL": "C"}
    result = subprocess.run(
        command, cwd=cwd, env=english, umask=0o022, capture_output=True, text=True, errors="replace", check=False
    )
    if not result.returncode:
        return None
    output.unlink(missing_ok=True)
    lasting = result.returncode == 1 and _BLAMES_CODE.search(result.stderr) and not _FULL_DISK.search(result.stderr)
    return _Failure(
        f"{shlex.join(map(str, command))}\n{result.stderr}Exit status {result.returncode}\n\n", bool(lasting)
    )


def _compile(compiler: Sequence[str], lib: Path, work: Path) -> list[_Failure]:
    """Leaves in `work` each library that builds, and returns why the others did not."""
    recipe: dict[str, list[str]] = dict(json.loads((lib / "src/libraries.json").read_text()))
    include = Path(tf.sysconfig.get_include())
    flags = [*tf.sysconfig.get_compile_flags(), "-O1", "-DNDEBUG", "-fPIC", "-w", "-I.", f"-idirafter{_STAND_INS}"]
    flags += [f"-I{include / name}" for name in _TENSORFLOW_INCLUDES]
    objects = {source: work / f"{source.replace('/', '_')}.o" for sources in recipe.values() for source in sources}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(lambda s: _make(objects[s], [*compiler, *flags, "-c", s], lib / "src"), objects))

    earlier = [lib / "libwarp_kernels.so"]
    for name, sources in recipe.items():
        if all(objects[source].exists() for source in sources):
            link = [*compiler, "-shared", "-s", f"-Wl,-z,defs,--as-needed,--enable-new-dtags,-soname,{name}"]
            link += ["-Xlinker", f"-rpath={_search_path(lib)}", *(str(objects[source]) for source in sources)]
            tensorflow = [*tf.sysconfig.get_link_flags(), "-l:libtensorflow_cc.so.2"]
            failures.append(_make(work / name, [*link, *earlier, *tensorflow], work))
        if (work / name).exists():
            earlier.append(work / name)
    return [failure for failure in failures if failure]


def _fill(folder: Path, compiler: Sequence[str], lib: Path) -> None:
    """Compiles into `folder`. Its manifest comes last, and only if another try would end in the same way."""
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Of several workers that start together, one compiles.
        if (folder / _MANIFEST).exists():
            return
        message = f"compiling for TensorFlow {tf.__version__}, once, into {folder}; it takes a minute or two."
        print(f"tf_warp_ops: {message}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as name:
            work = Path(name)
            failures = _compile(compiler, lib, work)
            for library in work.glob("*.so"):
                library.replace(folder / library.name)
            (folder / "errors.txt").unlink(missing_ok=True)
            if failures:
                (folder / "errors.txt").write_text("".join(failure.messages for failure in failures))
            if all(failure.lasting for failure in failures):
                (work / _MANIFEST).write_text(json.dumps({"tensorflow": tf.__version__}))
                (work / _MANIFEST).replace(folder / _MANIFEST)


def compiled(lib: Path) -> Path:
    """The folder of the thin libraries for this TensorFlow. A lasting failure is kept, so no later import waits."""
    home = _cache_home()
    folder = home / "tf_warp_ops/thin" / _folder_name(lib)
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    try:
        _refuse_foreign(home, folder)
        if not (folder / _MANIFEST).exists() and shutil.which(compiler[0]):
            for path in (home, folder.parent.parent, folder.parent, folder):
                path.mkdir(mode=0o755, parents=True, exist_ok=True)
            _refuse_foreign(home, folder)  # Another user may have made one of them first.
            _fill(folder, compiler, lib)
    except OSError as error:
        raise CompileError(f"it cannot keep one ({error}); set XDG_CACHE_HOME to a writable folder") from error
    if all((folder / name).exists() for name in _REQUIRED):
        return folder
    if (folder / _MANIFEST).exists():
        raise CompileError(f"compiling one failed; see {folder}/errors.txt, and delete its folder to try again")
    if shutil.which(compiler[0]):
        raise CompileError(f"compiling one was cut short; see {folder}/errors.txt. The next import tries again")
    raise CompileError(f"there is no {compiler[0]} to compile one; install g++, or name a compiler in CXX")
