"""Lets `tf.vectorized_map` and `tape.jacobian` run each op once, with the loop folded into the batch."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import pfor

from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import dims, reshape

Run = Callable[[list[tf.Tensor]], Any]


def _input_names(op: Any) -> list[str]:
    """The name of each input, where a list of tensors counts as many."""
    return [
        arg.name for arg in op.op_def.input_arg for _ in range(op.get_attr(arg.number_attr) if arg.number_attr else 1)
    ]


def runner(loop: Any, wrappers: Any, **overrides: Any) -> Run:
    """Calls the op being converted on other inputs."""
    op, names = loop.op, _input_names(loop.op)
    wrapper = getattr(wrappers, re.sub(r"(?<=[a-z])>?(?=[A-Z])", "_", op.type).lower())
    inferred = {name for arg in op.op_def.input_arg for name in (arg.type_attr, arg.number_attr)}
    attributes = {attr.name: op.get_attr(attr.name) for attr in op.op_def.attr if attr.name not in inferred}

    def run(inputs: list[tf.Tensor]) -> Any:
        arguments = []
        for arg in op.op_def.input_arg:
            tensors = [x for name, x in zip(names, inputs, strict=True) if name == arg.name]
            arguments.append(tensors if arg.number_attr else tensors[0])
        return wrapper(*arguments, **(attributes | overrides))

    return run


def stacked(loop: Any, index: int) -> tf.Tensor:
    loop.stack_inputs([index])
    return loop.stacked_input(index)


def run_folded(loop: Any, run: Run, batched: tuple[int, ...], inputs: dict[int, tf.Tensor]) -> list[tf.Tensor]:
    """Runs the op once. The first batched input has the whole batch; the others may have one batch element for all."""
    length, batch = dims(stacked(loop, batched[0]))[:2]
    for i in batched:
        x, is_stacked = loop.input(i)[:2]
        if i in inputs:
            continue
        if is_stacked or _input_names(loop.op)[i] != "coords" or x.shape[0] != 1:
            x = stacked(loop, i)
            rest = dims(x)[2:]
            x = reshape(
                x if x.shape[1] == batch and isinstance(batch, int) else tf.broadcast_to(x, [length, batch, *rest]),
                [length * batch, *rest],
            )
        inputs[i] = x
    outputs = run([inputs[i] if i in inputs else loop.unstacked_input(i) for i in range(loop.num_inputs)])
    return [reshape(x, [length, batch, *dims(x)[1:]]) for x in tf.nest.flatten(outputs)]


def per_iteration(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.cast(values, like.dtype), [-1] + [1] * (like.shape.rank - 1))


def register_converter(name: str) -> Callable[[Callable[[Any], Any]], Any]:
    """A decorator that registers how the raw op `name` is vectorised. A second import replaces the first."""
    pfor._pfor_converter_registry.pop(name, None)
    return pfor.RegisterPFor(name)


def register_batched(name: str, *batched: int, wrappers: Any = None) -> None:
    """Vectorises a raw op whose outputs, and whose arguments at the positions `batched`, have a batch axis."""

    @register_converter(name)
    def convert(loop: Any) -> list[Any]:
        chosen = [loop.op.op_def.input_arg[i].name for i in batched]
        positions = tuple(i for arg in chosen for i, each in enumerate(_input_names(loop.op)) if each == arg)
        return [pfor.wrap(x, True) for x in run_folded(loop, runner(loop, wrappers or ops), positions, {})]
