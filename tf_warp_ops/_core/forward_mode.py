"""What it takes to work under `tf.autodiff.ForwardAccumulator`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import tensorflow as tf

from tf_warp_ops._core.private import pack_tangents, push_forwardprop_state


def has_tangents(*tensors: tf.Tensor) -> bool:
    """Whether forward mode watches any of `tensors`. In a graph, a custom gradient can lose their tangents."""
    return bool(pack_tangents(list(tensors))[1])


@contextlib.contextmanager
def inner_tape(tensors: Sequence[tf.Tensor]) -> Iterator[tf.GradientTape]:
    """A tape on `tensors`, for a gradient function. A plain one records nothing when forward mode is the caller."""
    with push_forwardprop_state(), tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(list(tensors))
        yield tape


def ensure_shape(x: tf.Tensor, shape: Sequence[int | None]) -> tf.Tensor:
    """`tf.ensure_shape`. Forward mode cannot differentiate that op in a graph, so there an assertion stands in."""
    if tf.executing_eagerly() or not has_tangents(x):
        return tf.ensure_shape(x, list(shape))  # noqa: TID251
    message = f"A tensor must have shape {list(shape)}."
    with tf.control_dependencies([tf.compat.v1.debugging.assert_shapes([(x, list(shape))], message=message)]):
        result = tf.identity(x)
    result.set_shape(shape)
    return result
