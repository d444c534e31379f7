"""Loads the native libraries, or says why it cannot."""

from __future__ import annotations

import ctypes
import json
import os
import warnings
from pathlib import Path
from typing import Any

import tensorflow as tf

_FOLDER = Path(__file__).resolve().parent.parent / "lib"
_THIN = _FOLDER / f"tensorflow-{'.'.join(tf.__version__.split('.')[:2])}"
_REBUILD = "pip install --force-reinstall --no-deps --no-cache-dir <the tf_warp_ops checkout or git URL>"


def _read_manifest() -> dict[str, Any]:
    path = _FOLDER / "build.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _load_ops() -> Any:
    built_for = _manifest.get("tensorflow")
    if built_for is None:
        problem = "has no native library"
    elif built_for.split(".")[:2] != tf.__version__.split(".")[:2]:
        # Opening it anyway could crash: TensorFlow's C++ interface changes with each minor version.
        problem = f"was built for TensorFlow {built_for}"
    else:
        try:
            ctypes.CDLL(str(_FOLDER / "libwarp_kernels.so"))  # The thin libraries then find it by its name.
            return tf.load_op_library(str(_THIN / "libwarp_ops.so"))
        except (tf.errors.OpError, OSError) as error:
            problem = f"was built for TensorFlow {built_for} and did not load ({error})"
    warnings.warn(
        f"tf_warp_ops {problem}, so under TensorFlow {tf.__version__} it runs on slower stock ops. "
        f"To rebuild it: {_REBUILD}",
        RuntimeWarning,
        stacklevel=2,
    )
    return None


def _load_xla() -> ctypes.CDLL | None:
    path = _THIN / "libwarp_xla.so"
    if ops is None or not path.exists():
        return None
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        warnings.warn(
            f"tf_warp_ops cannot run under XLA ({error}). To rebuild it: {_REBUILD}", RuntimeWarning, stacklevel=2
        )
        return None


def _ask(function: str) -> str:
    if ops is None:
        return ""
    getter = ctypes.CDLL(str(_FOLDER / "libwarp_kernels.so"))[function]
    getter.restype = ctypes.c_char_p
    return str(getter().decode())


_manifest = _read_manifest()
ops: Any = _load_ops()
"""The generated wrappers of the raw ops, or None."""
_xla = _load_xla()
_isa, _isas = _ask("WarpOpsActiveIsa"), _ask("WarpOpsSupportedIsas").split()
if ops is not None and not _isa:
    raise ValueError(
        f"TF_WARP_OPS_CPU_ISA must be one of {_isas} on this machine, got {os.environ.get('TF_WARP_OPS_CPU_ISA')!r}."
    )


def load_addons_ops() -> Any:
    """Registers the four `Addons>` ops, once, and returns their wrappers."""
    wrappers = tf.load_op_library(str(_THIN / "libwarp_addons.so"))
    if _xla is not None:
        _xla.WarpOpsRegisterAddonsWithXla()
    return wrappers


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
        "cuda": ops is not None and bool(_manifest["cuda_archs"]),
        "xla": _xla is not None,
        "cpu_isa": _isa or None,
        "cpu_isas": list(_isas),
        "tensorflow": _manifest.get("tensorflow"),
        "cuda_version": _manifest.get("cuda_version") or None,
        "cuda_archs": list(_manifest.get("cuda_archs", ())),
    }
