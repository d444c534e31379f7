"""The three raw ops are the partial derivatives of one trilinear form, so each one's gradients are the other two."""

from __future__ import annotations

import functools
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.gradients import Partials, attributes, register_trilinear
from tf_warp_ops._core.library import ops
from tf_warp_ops._ops.correlation.options import VOLUME_ATTRIBUTES, Window


def _window_gradients(form: str, op: Any, **known: tf.Tensor) -> Partials:
    options = attributes(op, VOLUME_ATTRIBUTES if form == "Volume" else Window._fields)
    dot, gather, scatter = (getattr(ops, f"warp_ops_{form.lower()}_{name}") for name in ("dot", "gather", "scatter"))
    return {
        "volume": lambda: dot(known["a"], known["b"], **options),
        "a": lambda: gather(known["volume"], known["b"], **options),
        "b": lambda: scatter(known["volume"], known["a"], **options),
    }


for form in ("Window", "Volume"):
    for derivative, inputs, output in (
        ("Dot", ("a", "b"), "volume"),
        ("Gather", ("volume", "b"), "a"),
        ("Scatter", ("volume", "a"), "b"),
    ):
        register_trilinear(f"WarpOps{form}{derivative}", functools.partial(_window_gradients, form), inputs, output)
