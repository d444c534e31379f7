"""Reads the tensors of a PyTorch checkpoint without PyTorch, and without running any code from the file."""

from __future__ import annotations

import collections
import io
import math
import pickle
import struct
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import numpy.typing as npt

_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C


class _View(NamedTuple):
    """A tensor, as a part of a storage whose bytes come later. Sizes are in elements."""

    storage: tuple[str, str]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self, storages: dict[str, bytes]) -> npt.NDArray[Any]:
        key, dtype = self.storage
        size = np.dtype(dtype).itemsize
        if math.prod(self.shape) * size > len(storages[key]):
            raise ValueError("a tensor is larger than its storage")
        # NumPy checks that the view lies inside the buffer.
        return np.ndarray(self.shape, dtype, storages[key], self.offset * size, [n * size for n in self.strides])


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise ValueError(f"it holds a {module}.{name}, and only a dict of tensors is read")

    def persistent_load(self, pid: Any) -> tuple[str, str]:
        _, dtype, key, *_ = pid
        self.dtypes[key] = dtype
        return key, dtype


def _read_archive(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """The format since PyTorch 1.6: a zip file of one pickle, and a member for each storage."""
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        unpickler = _Unpickler(io.BytesIO(archive.read(f"{root}/data.pkl")))
        return unpickler.load(), {key: archive.read(f"{root}/data/{key}") for key in unpickler.dtypes}


def _read_legacy(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """The earlier format: five pickles, the last of which lists the storages that follow, each after its length."""
    if _Unpickler(file).load() != _LEGACY_MAGIC:
        raise ValueError("it does not start as one")
    for _ in ("protocol", "machine"):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    tensors, storages = unpickler.load(), {}
    for key in _Unpickler(file).load():
        size = struct.unpack("<q", file.read(8))[0] * np.dtype(unpickler.dtypes[key]).itemsize
        storages[key] = file.read(size)
        if len(storages[key]) != size:
            raise ValueError("it is truncated")
    return tensors, storages


def read(path: Path) -> dict[str, npt.NDArray[Any]]:
    """The arrays of a saved `state_dict`, by name, less the prefix that `DataParallel` adds."""
    data = path.read_bytes()
    try:
        tensors, storages = (_read_archive if data.startswith(b"PK") else _read_legacy)(io.BytesIO(data))
        return {name.removeprefix("module."): view.read(storages) for name, view in tensors.items()}
    except Exception as error:  # Unpickling damaged bytes can raise almost anything.
        raise ValueError(f"{path} is not a whole PyTorch checkpoint of tensors: {error}") from error
