"""Loads the native libraries, or says why it cannot."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import warnings
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import thin

_FOLDER = Path(__file__).resolve().parent.parent / "lib"
REINSTALL = "pip install --force-reinstall --no-deps --no-cache-dir <the tf_warp_ops checkout or git URL>"


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / "build.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _load_ops(folder: Path) -> tuple[Path, Any]:
    return folder, tf.load_op_library(str(folder / "libwarp_ops.so"))


def _load_thin_library() -> tuple[Path, Any]:
    """The one that came with the package for this minor version, or else one that is compiled now."""
    shipped = _FOLDER / "tensorflow-{}.{}".format(*tf.__version__.split("."))
    if shipped.is_dir():
        # It fails for a TensorFlow that was built with other dependencies, such as conda's.
        with contextlib.suppress(tf.errors.OpError):
            return _load_ops(shipped)
    return _load_ops(thin.compiled(_FOLDER))


def _load() -> tuple[ctypes.CDLL, Path, Any] | str:
    """The kernels, the folder of the thin libraries and the ops; or else the cause and the cure."""
    try:
        kernels = ctypes.CDLL(str(_FOLDER / "libwarp_kernels.so"))
        return kernels, *_load_thin_library()
    except thin.CompileError as error:
        return f"It has no library that fits TensorFlow {tf.__version__}, and {error}."
    except (tf.errors.OpError, OSError) as error:
        return f"Its library did not load under TensorFlow {tf.__version__} ({error}). To rebuild it: {REINSTALL}"


def _ask(function: str) -> str:
    getter = _kernels[function]
    getter.restype = ctypes.c_char_p
    return str(getter().decode())


ops: Any = None
"""The generated wrappers of the raw ops, or None."""
problem: str | None = None
"""Why `ops` is None, and what to do about it."""
xla: ctypes.CDLL | None = None
xla_problem: str | None = None
"""Why `xla` is None although `ops` is not."""
_isa, _isas = "", list[str]()
_manifest = _read_manifest(_FOLDER)

if isinstance(_loaded := _load(), str):
    problem = _loaded
    warnings.warn(f"tf_warp_ops runs on slower stock ops. {problem}", RuntimeWarning, stacklevel=1)
else:
    _kernels, _thin_folder, ops = _loaded
    _manifest |= {"tensorflow": tf.__version__} | _read_manifest(_thin_folder)
    _isa, _isas = _ask("WarpOpsActiveIsa"), _ask("WarpOpsSupportedIsas").split()
    if not _isa:
        forced = os.environ.get("TF_WARP_OPS_CPU_ISA")
        raise ValueError(f"TF_WARP_OPS_CPU_ISA must be one of {_isas} on this machine, got {forced!r}.")
    try:
        xla = ctypes.CDLL(str(_thin_folder / "libwarp_xla.so"))
    except OSError as error:
        xla_problem = f"It has no XLA kernels for TensorFlow {tf.__version__} ({error})."


def load_addons_ops() -> Any:
    """Registers the four `Addons>` ops, once, and returns their wrappers."""
    wrappers = tf.load_op_library(str(_thin_folder / "libwarp_addons.so"))
    if xla is not None:
        xla.WarpOpsRegisterAddonsWithXla()
    return wrappers


def replace_stock_kernels(*, serves_gpus: bool) -> list[str]:
    """Registers our kernels for TensorFlow's own ops, and returns the names of those. It must be called only once."""
    replace = ctypes.CDLL(str(_thin_folder / "libwarp_accelerate.so")).WarpOpsAccelerate
    replace.restype = ctypes.c_char_p
    names = replace(ctypes.c_bool(serves_gpus)).decode().split()
    if xla is not None:
        xla.WarpOpsAccelerateXla(ctypes.c_bool(serves_gpus))
    return names


def library_paths() -> list[str]:
    """The native libraries that a C or C++ host loads, to run a SavedModel that holds our ops under this TensorFlow.

    Pass each to `TF_LoadLibrary`, in this order, before loading the model. Each finds those that it needs by itself.

    Returns:
      Absolute paths: of the kernels, of our ops, of Addons' four ops, and of the XLA kernels where there are any.

    Raises:
      RuntimeError: If the native library did not load.

    >>> [path.rpartition("/")[2] for path in tf_warp_ops.library_paths()][:2]
    ['libwarp_kernels.so', 'libwarp_ops.so']
    """
    if ops is None:
        raise RuntimeError(f"tf_warp_ops has no native library to offer. {problem}")
    names = ["libwarp_ops.so", "libwarp_addons.so", *(["libwarp_xla.so"] if xla else [])]
    return [str(_FOLDER / "libwarp_kernels.so"), *(str(_thin_folder / name) for name in names)]


def build_info() -> dict[str, Any]:
    """How the package was built, and what it runs on here.

    Returns:
      A dict. `native`: whether the native library loaded. `cuda`, `xla`: whether it has GPU
      kernels, and XLA ones. `cpu_isa`: the instruction set in use, one of `cpu_isas`, which the
      variable `TF_WARP_OPS_CPU_ISA` can force. `tensorflow`: the version built against.
      `cuda_version`, `cuda_archs`: of the GPU kernels.

    >>> tf_warp_ops.build_info()["native"]
    True
    """
    return {
        "native": ops is not None,
        "cuda": ops is not None and bool(_manifest.get("cuda_archs")),
        "xla": xla is not None,
        "cpu_isa": _isa or None,
        "cpu_isas": list(_isas),
        "tensorflow": _manifest.get("tensorflow"),
        "cuda_version": _manifest.get("cuda_version") or None,
        "cuda_archs": list(_manifest.get("cuda_archs", ())),
    }
