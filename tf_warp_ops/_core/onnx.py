"""ONNX's own operators, in a graph that is being traced for `export`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.shapes import Dim, known

MARKER = "PyFuncStateless"
"""The stock op that stands for an operator until conversion. It takes any inputs, and a string that describes it."""


def operator(name: str, inputs: Sequence[Any], shape: Sequence[Dim], **attributes: Any) -> tf.Tensor:
    """The result of an operator, which has the type of its first input. An input that is left out is None."""
    token = json.dumps({"operator": name, "given": [x is not None for x in inputs], "attributes": attributes})
    given = [x for x in inputs if x is not None]
    (result,) = tf.raw_ops.PyFuncStateless(input=given, token=token, Tout=[given[0].dtype], name=name)
    return ensure_shape(result, known(shape))
