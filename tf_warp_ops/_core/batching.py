"""Batching rules, by which `tf.vectorized_map` and `tape.jacobian` run an op once for all iterations.

`loop` is TensorFlow's record of the op that it is vectorising. An input is "stacked" if it has a leading axis of
iterations, which it lacks if it is the same in all of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.primitive import Node
from tf_warp_ops._core.shapes import dims, reshape


def stacked(loop: Any, index: int) -> tf.Tensor:
    loop.stack_inputs([index])
    return loop.stacked_input(index)


def per_iteration(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """A value for each iteration, shaped to broadcast against the stacked tensor `like`."""
    return tf.reshape(tf.cast(values, like.dtype), [-1] + [1] * (like.shape.rank - 1))


def run_folded(
    node: Node, loop: Any, batched: Sequence[str], replaced: dict[str, tf.Tensor] | None = None, **overrides: Any
) -> list[tf.Tensor]:
    """Runs the op once, with the iterations folded into the batch axis of its outputs and of the inputs `batched`.

    The first of those has the whole batch, and the others may have one batch element for all. `replaced` holds
    inputs to use in place of the op's own, and `overrides` attributes.
    """
    length, batch = dims(stacked(loop, node.places[batched[0]][0]))[:2]

    def prepared(name: str, index: int) -> tf.Tensor:
        if replaced and name in replaced:
            return replaced[name]
        x, is_stacked = loop.input(index)[:2]
        if name not in batched or (name == "coords" and not is_stacked and x.shape[0] == 1):
            return loop.unstacked_input(index)
        x = stacked(loop, index)
        rest = dims(x)[2:]
        if not (isinstance(batch, int) and x.shape[1] == batch):
            x = tf.broadcast_to(x, [length, batch, *rest])
        return reshape(x, [length * batch, *rest])

    tensors = [prepared(name, index) for name, places in node.places.items() for index in places]
    return [reshape(x, [length, batch, *dims(x)[1:]]) for x in node.run(node.by_name(tensors), **overrides)]


def folded(node: Node, loop: Any) -> list[tf.Tensor]:
    """The rule for an op whose inputs, but for its sizes, and whose outputs all have a batch axis."""
    names = list(node.places)
    return run_folded(node, loop, names[:-1] if node.primitive.takes_sizes else names)
