"""Compiling the thin libraries on import, and the cache that keeps them. Tiny sources stand in for the real ones."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from tests.packaging.test_toolchain import script
from tests.support import run
from tf_warp_ops._core import thin

SOURCES = {
    "ops": "int Kernel(); int Op() { return Kernel(); }",
    "addons": 'int Op(); extern "C" int Answer() { return Op(); }',
    "accelerate": "int Op(); int Other() { return Op(); }",
    "xla": 'int Op(); extern "C" int Answer() { return Op(); }',
}
LIBRARIES = {f"libwarp_{name}.so" for name in SOURCES}


def shared_library(path, code=""):
    path.with_suffix(".cc").write_text(code)
    run("c++", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", path.with_suffix(".cc"), "-o", path)


def package(lib, answer=7):
    (lib / "src").mkdir(parents=True)
    shared_library(lib / "libwarp_kernels.so", f"int Kernel() {{ return {answer}; }}")
    (lib / "src/libraries.json").write_text(json.dumps([[f"libwarp_{name}.so", [f"{name}.cc"]] for name in SOURCES]))
    for name, code in SOURCES.items():
        (lib / f"src/{name}.cc").write_text(code)
    return lib


@pytest.fixture
def lib(tmp_path, monkeypatch):
    """The package's folder of libraries. TensorFlow's is empty, as each link against the real one takes seconds."""
    shared_library(tmp_path / "libtensorflow_cc.so.2")
    monkeypatch.setattr(tf.sysconfig, "get_link_flags", lambda: [f"-L{tmp_path}"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return package(tmp_path / "lib")


def built(lib):
    return {path.name for path in thin.compiled(lib).glob("*.so")}


def test_each_library_loads_by_its_path_alone_with_the_kernels_of_its_own_package(lib, tmp_path):
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).Answer())"
    for folder, answer in [(lib, 7), (package(tmp_path / "a name, with a comma", 8), 8)]:
        for name in ("libwarp_addons.so", "libwarp_xla.so"):
            assert int(run(sys.executable, "-c", code, thin.compiled(folder) / name)) == answer


def test_an_error_in_the_code_is_explained_and_not_repeated(lib, capsys):
    for reason, compiles in [("first reason", True), ("first reason", False), ("second reason", True)]:
        (lib / "src/ops.cc").write_text(f"#error {reason}")
        with pytest.raises(thin.CompileError, match="delete its folder to try again") as failure:
            thin.compiled(lib)
        assert reason in Path(re.search(r"\S+errors.txt", str(failure.value))[0]).read_text()
        assert ("compiling for TensorFlow" in capsys.readouterr().err) == compiles


def test_only_the_xla_library_may_fail_to_compile(lib):
    (lib / "src/xla.cc").write_text("#error")
    assert built(lib) == LIBRARIES - {"libwarp_xla.so"}
    (lib / "src/addons.cc").write_text("#error")
    with pytest.raises(thin.CompileError, match=r"errors\.txt"):
        thin.compiled(lib)


@pytest.mark.parametrize(
    ("step", "mishap"),
    [
        ("ops.cc ", "kill -9 $$"),
        ("ops.cc ", "echo 'c++: fatal error: Killed signal terminated program cc1plus' >&2; exit 1"),
        ("addons.cc ", "echo 'addons.cc:9:1: fatal error: error writing to a.s: No space left on device' >&2; exit 1"),
        ("xla.cc ", "echo 'virtual memory exhausted: Cannot allocate memory' >&2; exit 1"),
        ("soname,libwarp_xla.so", "echo half > libwarp_xla.so; kill -9 $$"),
    ],
)
def test_a_compiler_that_was_cut_short_is_tried_again(lib, tmp_path, monkeypatch, capsys, step, mishap):
    compiler = script(tmp_path / "compiler", f'case "$*" in *"{step}"*) {mishap};; esac; exec c++ "$@"')
    monkeypatch.setenv("CXX", str(compiler))
    if "xla" in step:
        assert built(lib) == LIBRARIES - {"libwarp_xla.so"}
    else:
        with pytest.raises(thin.CompileError, match="The next import tries again"):
            thin.compiled(lib)
    script(compiler, 'exec c++ "$@"')
    assert built(lib) == LIBRARIES
    assert not (thin.compiled(lib) / "errors.txt").exists()
    assert capsys.readouterr().err.count("compiling for TensorFlow") == 2


def test_where_the_cache_is(lib, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert thin.compiled(lib).parent == tmp_path / "home/.cache/tf_warp_ops/thin"
    assert not (tmp_path / "relative").exists()
    monkeypatch.setenv("XDG_CACHE_HOME", str(lib / "src/ops.cc"))
    with pytest.raises(thin.CompileError, match="set XDG_CACHE_HOME to a writable folder"):
        thin.compiled(lib)


def test_a_cache_that_others_can_write_to_is_refused(lib, tmp_path):
    usual = os.umask(0)
    try:
        folder = thin.compiled(lib)
    finally:
        os.umask(usual)
    for path in (folder / "libwarp_ops.so", folder, *folder.parents[:3]):
        path.chmod(0o777)
        with pytest.raises(thin.CompileError, match=re.escape(f"{path}, which others can write to")):
            thin.compiled(lib)
        path.chmod(0o755)
    (tmp_path / "cache").chmod(0o1777)
    assert thin.compiled(lib) == folder


def test_a_cache_of_another_user_or_group_is_refused(lib, monkeypatch):
    folder = thin.compiled(lib)
    folder.chmod(0o775)
    assert thin.compiled(lib) == folder
    monkeypatch.setattr(os, "getegid", lambda: 54321)
    with pytest.raises(thin.CompileError, match="others can write to"):
        thin.compiled(lib)
    if os.geteuid() == 0:  # What is root's is trusted.
        os.chown(folder, 12345, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    with pytest.raises(thin.CompileError, match="belongs to another user"):
        thin.compiled(lib)
