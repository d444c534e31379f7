"""Short errors for what a format cannot hold."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from tf_warp_ops._core.registry import FUNCTIONS
from tf_warp_ops._export import lowering

_MOST_SHOWN = 3


def _caller(node: str) -> str | None:
    """The public function in whose name scope a node lies."""
    ours = {name.rpartition(".")[2] for name in FUNCTIONS}
    return next((name for part in node.split("/") if (name := re.sub(r"_\d+$", "", part)) in ours), None)


def cannot_hold(file_format: str, op_types: Collection[str], folder: Path) -> ValueError:
    """The error for ops of the SavedModel in `folder` that did not convert."""
    nodes = [node for node in lowering.all_nodes(lowering.read(folder)) if node.op in op_types]
    # An op that fails only in float64 also stands, in float32, in calls that are not at fault.
    wide = [
        node
        for node in nodes
        if any(each.WhichOneof("value") == "type" and each.type == 2 for each in node.attr.values())
    ]
    callers = sorted({caller for node in wide or nodes if (caller := _caller(node.name))})
    what = f"the call of {' and '.join(callers[:_MOST_SHOWN])}" if callers else "this model"
    lacking = ", ".join(sorted(op_types)[:_MOST_SHOWN]) + (" in float64" if wide else "")
    return ValueError(
        f"{file_format} cannot hold {what}: it has no {lacking}. Compute that outside the exported model."
    )
