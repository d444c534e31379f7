"""Checks of shapes. They run at trace time where the sizes are known, and otherwise at run time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_portable, is_traced_for_xla
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.shapes import Dim, dims, known, minimum

Shown: TypeAlias = "Dim | Sequence[Dim | None]"


def _shown(value: Shown) -> Any:
    return known(value) if isinstance(value, Sequence) else known([value])[0]


def require(x: tf.Tensor, faults: Sequence[Dim], message: str, *values: Shown, always: bool = False) -> tf.Tensor:
    """`x`, once each of `faults` is seen to be zero. `message` has a `{}` for each of `values`, a size or a shape.

    A raw op checks its own inputs at run time, so an assertion is traced only on the portable path, or with `always`
    for what no raw op sees. Faults are integers, because TensorFlow would combine booleans on the GPU and wait.
    """
    if any(isinstance(fault, int) and fault for fault in faults):
        raise ValueError(message.format(*map(_shown, values)))
    unknown = [fault for fault in faults if not isinstance(fault, int)]
    if not unknown or not (always or is_portable()):
        return x
    fault, checks = tf.minimum(tf.reduce_max(tf.abs(unknown)), 1), []
    if not is_traced_for_xla():
        first, *others = message.split("{}")
        data: list[Any] = [first]
        for value, text in zip(values, others, strict=True):
            data += [tf.stack([-1 if n is None else n for n in tf.nest.flatten(value)]), text]
        checks.append(tf.raw_ops.Assert(condition=tf.equal(fault, 0), data=data, summarize=8))
    # XLA drops assertions, but it refuses to compile this reshape, and its error shows the op's name.
    with tf.control_dependencies(checks):
        words = "_".join(re.findall("[A-Za-z0-9]+", message.format(*map(_shown, values))))
        checks = [tf.reshape(tf.zeros([fault], tf.int32), [0], name=words).op, *checks]
    with tf.control_dependencies(checks):
        return tf.identity(x)


def check_shape(
    name: str,
    x: tf.Tensor,
    expected: Sequence[Dim | None],
    shared_batch: bool = False,
    *,
    hint: str = "",
    always: bool = False,
) -> tf.Tensor:
    """`x`, with the shape `expected`, in which None is any size. With `shared_batch`, its batch may also be 1."""
    if x.shape.rank is None:
        x = ensure_shape(x, [None] * len(expected))
    static, wanted = x.shape.as_list(), known(expected)
    if static == wanted and None not in static:
        return x
    if (
        shared_batch
        and wanted[0] == 1
        and x.shape.is_compatible_with([None, *wanted[1:]])
        and static[0] not in (1, None)
    ):
        raise ValueError(
            f"{name} has a batch of {static[0]}, but what it applies to has a batch of 1, which is not shared. "
            f"Repeat that, as with tf.repeat(images, {static[0]}, axis=0)."
        )
    batch = " (or a batch size of 1)" if shared_batch and wanted[0] != 1 else ""
    message = f"{name} must have shape {{}}{batch}, got {{}}.{hint and ' ' + hint}"
    if len(static) != len(expected):
        raise ValueError(message.format(wanted, static))
    compared = [i for i, n in enumerate(expected) if n is not None and not (shared_batch and i == 0 and static[0] == 1)]
    shape: list[Any] = dims(x) if any(static[i] is None for i in compared) else static
    faults = [shape[i] - expected[i] for i in compared]
    if shared_batch and compared[:1] == [0]:
        faults[0] = minimum(abs(faults[0]), abs(shape[0] - 1))
    checked = require(x, faults, message, expected, shape, always=always)
    if checked is not x:
        checked.set_shape([None, *wanted[1:]] if shared_batch else wanted)
    return checked


def remainder(whole: Dim, part: Dim) -> Dim:
    """The fault of `require` for a `part` that must divide `whole`. A part of 0 divides nothing."""
    is_zero = 1 - minimum(part, 1)
    return whole - whole // (part + is_zero) * part + is_zero
