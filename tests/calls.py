"""The table of calls, which drives tests/contracts. It is gathered from each `tests/<family>/calls.py`.

Such a file may define these dicts, of the types in tests/rows.py:

- `CALLS`: a `Call` or more for each public function.
- `LAYERS`: a `LayerCase` for each layer without weights, by the layer's name.
- `FUZZED`: by a public function's name, a function from test_fuzz.py's `Arguments` to `(tensors, keywords)`.
- `LARGE`: a `Call` at ten times a usual size, or at extreme proportions, for the portable path's use of memory.
"""

import importlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf


def _gather(table):
    rows = {}
    for path in sorted(Path(__file__).parent.glob("*/calls.py")):
        more = getattr(importlib.import_module(f"tests.{path.parent.name}.calls"), table, {})
        assert not rows.keys() & more.keys(), f"{path} repeats the name of another family's row"
        rows |= more
    return rows


CALLS, LAYERS, FUZZED, LARGE = map(_gather, ["CALLS", "LAYERS", "FUZZED", "LARGE"])

every_call = pytest.mark.parametrize("name", [name for name, call in CALLS.items() if call.differentiable])
every_row = pytest.mark.parametrize("name", CALLS)


def make_call(name, dtype=np.float32, seed=1, table=CALLS):
    call, rng = table[name], np.random.default_rng(seed)
    return call.function, [
        tf.constant(np.asarray(x.mean + x.scale * rng.standard_normal(x.shape), dtype)) for x in call.specs
    ]
