"""Lets one node write the gradient that many calls on the same tensors would each write, for TensorFlow to add up.

The calls read the tensors through an identity whose gradient is `joined`. The nodes that it replaces are still traced,
but nothing reads them any longer, so they never run.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.capabilities import is_portable
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.gradients import with_shape_of
from tf_warp_ops._core.primitive import Node, Primitive
from tf_warp_ops._core.private import count_tapes, device_scope, get_enclosing_xla_context


def _terms(gradient: tf.Tensor) -> list[tf.Tensor]:
    """The tensors that a graph adds up to `gradient`."""
    is_sum = tf.is_symbolic_tensor(gradient) and gradient.op.type == "AddN"
    return [term for each in gradient.op.inputs for term in _terms(each)] if is_sum else [gradient]


def joined(
    gradients: Sequence[tf.Tensor],
    primitive: Primitive[..., Any],
    kind: Callable[[Node], Hashable],
    total: Callable[[list[Node]], Sequence[tf.Tensor]],
) -> list[tf.Tensor]:
    """The same gradients, with the nodes of `primitive` whose outputs they add up replaced by the `total` of those.

    Nodes are joined if they have the same attributes and the same `kind`, which is not None.
    """
    terms = [collections.Counter(term.ref() for term in _terms(gradient)) for gradient in gradients]
    alike = collections.defaultdict(list)
    for term in (ref.deref() for ref in terms[0]):
        if tf.is_symbolic_tensor(term) and term.op.type == primitive.name and len(term.op.outputs) == len(terms):
            node = Node(primitive, term.op)
            if kind(node) is not None and all(x.ref() in own for x, own in zip(node.outputs, terms, strict=True)):
                alike[repr(node.attributes), kind(node)].append(node)
    groups = [nodes for nodes in alike.values() if len(nodes) > 1]
    if not groups:
        return list(gradients)
    for nodes in groups:
        for i, (own, whole) in enumerate(zip(terms, total(nodes), strict=True)):
            own.subtract(node.outputs[i].ref() for node in nodes)
            own[whole.ref()] += 1
    sums = [tf.add_n([ref.deref() for ref in own.elements()]) for own in terms]
    return list(map(with_shape_of, sums, gradients))


def once_in_graph(key: Hashable, given: Sequence[Any], make: Callable[[], list[tf.Tensor]]) -> list[tf.Tensor] | None:
    """What `make()` gave before in the graph that is being traced, for this key and the same tensors, or gives now.

    A tape differentiates only what it has recorded. So this is None unless one tape at most watches `given`, and all
    of it, and an earlier result serves only if that same tape watches it too.
    """
    if not tf.inside_function() or is_portable() or not all(isinstance(x, tf.Tensor) for x in given):
        return None
    tapes = count_tapes(given)
    if tapes > 1 or has_tangents(*given) or any(count_tapes([x]) != tapes for x in given):
        return None
    graph = tf.compat.v1.get_default_graph()
    made = graph._warp_ops_made = getattr(graph, "_warp_ops_made", {})
    key = (key, device_scope(), get_enclosing_xla_context(), *(x.ref() for x in given))
    if key not in made or not count_tapes(made[key]) == count_tapes([*given, *made[key]]) == tapes:
        made[key] = make()
    return list(made[key])
