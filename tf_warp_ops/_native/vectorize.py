"""Lets `tf.vectorized_map` and `tape.jacobian` run each op once, with the loop folded into the batch."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import pfor

from tf_warp_ops._library import ops
from tf_warp_ops._shapes import dims, reshape

Run = Callable[[list[tf.Tensor]], Any]


def _runner(loop: Any, wrappers: Any, **overrides: Any) -> Run:
    """Calls the op being converted on other inputs."""
    op = loop.op
    wrapper = getattr(wrappers, re.sub(r"(?<=[a-z])>?(?=[A-Z])", "_", op.type).lower())
    attributes = {attr.name: op.get_attr(attr.name) for attr in op.op_def.attr if attr.name not in ("T", "C", "I")}
    return lambda inputs: wrapper(*inputs, **(attributes | overrides))


def _stacked(loop: Any, index: int) -> tf.Tensor:
    loop.stack_inputs([index])
    return loop.stacked_input(index)


def _folded(loop: Any, run: Run, batched: tuple[int, ...], inputs: dict[int, tf.Tensor]) -> list[tf.Tensor]:
    """Runs the op once. The first batched input has the whole batch; the others may share one item."""
    length, batch = dims(_stacked(loop, batched[0]))[:2]
    for i in batched:
        x, is_stacked = loop.input(i)[:2]
        if i in inputs:
            continue
        if is_stacked or loop.op.op_def.input_arg[i].name != "coords" or x.shape[0] != 1:
            x = _stacked(loop, i)
            rest = dims(x)[2:]
            x = reshape(
                x if x.shape[1] == batch and isinstance(batch, int) else tf.broadcast_to(x, [length, batch, *rest]),
                [length * batch, *rest],
            )
        inputs[i] = x
    outputs = run([inputs[i] if i in inputs else loop.unstacked_input(i) for i in range(loop.num_inputs)])
    return [reshape(x, [length, batch, *dims(x)[1:]]) for x in tf.nest.flatten(outputs)]


def register_batched(name: str, *batched: int, wrappers: Any = None) -> None:
    @pfor.RegisterPFor(name)
    def convert(loop: Any) -> list[Any]:
        return [pfor.wrap(x, True) for x in _folded(loop, _runner(loop, wrappers or ops), batched, {})]


def _per_iteration(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.cast(values, like.dtype), [-1] + [1] * (like.shape.rank - 1))


def _register_sampling(name: str, batched: tuple[int, ...], **weight_only: Any) -> None:
    @pfor.RegisterPFor(name)
    def convert(loop: Any) -> list[Any]:
        fill, fill_varies = loop.input(2)[:2]
        zero = tf.zeros((), fill.dtype)
        *others, result = _folded(loop, _runner(loop, ops), batched, {2: zero} if fill_varies else {})
        if fill_varies:  # The ops take one fill value, and their last output is linear in it.
            length, batch, *rest = dims(_stacked(loop, 0))
            blank = tf.zeros([length * batch, *rest], fill.dtype)
            weight = _folded(loop, _runner(loop, ops, **weight_only), batched, {0: blank, 2: zero + 1})[-1]
            result = tf.where(tf.equal(weight, 0), result, result + weight * _per_iteration(fill, weight))
        return [pfor.wrap(x, True) for x in (*others, result)]


def _padded_each(loop: Any) -> tf.Tensor:
    """The paddings, with a leading axis left alone."""
    return tf.pad(loop.unstacked_input(loop.num_inputs - 1), [[1, 0], [0, 0]])


@pfor.RegisterPFor("WarpOpsPad")
def _pad(loop: Any) -> Any:
    run, x, paddings = _runner(loop, ops), _stacked(loop, 0), _padded_each(loop)
    constant, constant_varies = loop.input(1)[:2]
    if not constant_varies:
        return pfor.wrap(run([x, constant, paddings]), True)
    result = run([x, tf.zeros((), x.dtype), paddings])
    return pfor.wrap(
        tf.where(run([tf.zeros_like(x, tf.bool), True, paddings]), _per_iteration(constant, result), result), True
    )


@pfor.RegisterPFor("WarpOpsPadAdjoint")
def _pad_adjoint(loop: Any) -> Any:
    return pfor.wrap(_runner(loop, ops)([loop.stacked_input(0), _padded_each(loop)]), True)


_register_sampling("WarpOpsSample", (0, 1), mark_missing=False)
_register_sampling("WarpOpsCoordGrad", (0, 1, 3))
_register_sampling("WarpOpsSampleGrad", (0, 1, 3))
for _name in ("Splat", "WindowDot", "WindowGather", "WindowScatter"):
    register_batched(f"WarpOps{_name}", 0, 1)
for _name in ("LookupDot", "LookupGather", "LookupScatter"):
    register_batched(f"WarpOps{_name}", 0, 1, 2)
for _name in ("Resize", "ResizeAdjoint"):
    register_batched(f"WarpOps{_name}", 0)
