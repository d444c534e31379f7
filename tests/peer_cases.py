"""Replays the results of other libraries that tests/data holds."""

import functools
import json

import numpy as np
import pytest

import tf_warp_ops
import tf_warp_ops.addons
from tests.support import DATA, assert_all_close, assert_close, value_and_gradients


@functools.cache
def _recorded(file):
    return dict(np.load(DATA / file))


def every_case(file, *prefixes, exact=False):
    """Parametrises `case` over the cases in `file` of the functions that `prefixes` start or name, or all."""
    cases = [case | {"file": file} for case in json.loads(str(_recorded(file)["manifest"]))]
    cases = [case for case in cases if (case["fn"] in prefixes if exact else case["fn"].startswith(prefixes or ""))]
    assert cases
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case['id']}-{case['fn']}")


def replay(case, function=None):
    """Checks a case's result and gradients. `function` stands in for the public one that the case names."""
    key, recorded = case["id"], _recorded(case["file"])
    function = function or functools.reduce(getattr, case["fn"].split("."), tf_warp_ops)
    function = functools.partial(function, **case["kwargs"])
    inputs = [recorded[f"{key}/arg{j}"] for j in range(case["args"])]
    assert_close(function(*inputs), recorded[f"{key}/out"], 1e-4)
    if case["grads"]:
        gradients = value_and_gradients(function, inputs, recorded[f"{key}/upstream"])[1:]
        assert_all_close(gradients, [recorded[f"{key}/grad{j}"] for j in range(len(inputs))], 1e-4)
