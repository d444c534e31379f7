"""The public functions on tensors, by their full names. A stored model can call these and nothing else."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

FUNCTIONS: dict[str, Callable[..., Any]] = {}

# The modules that export them. A function belongs to the first of these that its own module lies in.
_MODULES = ("tf_warp_ops.addons.image.utils", "tf_warp_ops.addons.image", "tf_warp_ops")


def full_name(function: Callable[..., Any]) -> str:
    module = next(module for module in _MODULES if function.__module__.startswith(module))
    return f"{module}.{function.__name__}"


def find(name: str) -> Callable[..., Any]:
    if (module := name.rpartition(".")[0]) in _MODULES:
        importlib.import_module(module)  # The stand-in for Addons is imported only when something asks for it.
    if name not in FUNCTIONS:
        raise ValueError(f"{name!r} is not a function of this version of tf_warp_ops that a model can hold.")
    return FUNCTIONS[name]
