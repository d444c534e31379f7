"""Padding and cropping."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, known, maximum, minimum
from tf_warp_ops._core.types import Boundary, TensorLike
from tf_warp_ops._ops.pad.primitives import PAD

MAX_RANK = 8


def _is_flat(items: Any) -> bool:
    return isinstance(items, list) and list not in map(type, items)


def _pairs(paddings: Any, rank: int) -> list[list[Dim]]:
    if not isinstance(paddings, list):
        return [[paddings, paddings]] * rank
    if _is_flat(paddings) and (paddings or rank):
        if len(paddings) in (1, 2):
            return [[paddings[0], paddings[-1]]] * rank
        if rank in (4, 5) and len(paddings) == 2 * rank:
            return [paddings[i : i + 2] for i in range(0, 2 * rank, 2)]
        raise ValueError(
            f"paddings is a flat list of {len(paddings)} numbers, and PyTorch's order (last axis first) is not read. "
            f"Give [[before, after], ...] for each of the {rank} axes, first axis first."
        )
    if len(paddings) not in (1, rank) or not all(_is_flat(pair) and len(pair) == 2 for pair in paddings):
        raise ValueError(f"paddings must be [[before, after], ...] for each of the {rank} axes, got {paddings}.")
    return list(paddings * rank if len(paddings) == 1 else paddings)


def _check_sizes(x: tf.Tensor, pairs: list[list[Dim]], mode: Boundary) -> tuple[tf.Tensor, list[Dim]]:
    """`x`, and its padded shape."""
    padded = []
    for axis, (size, pair) in enumerate(zip(dims(x), pairs, strict=True)):
        before, after = pair
        # The usual case, which eager calls should pass quickly.
        is_known = isinstance(size, int) and isinstance(before, int) and isinstance(after, int)
        if is_known and size > 0 and 0 <= before <= args.MAX_AXIS and 0 <= after <= args.MAX_AXIS:
            padded.append(size + before + after)
            continue
        if any(isinstance(n, int) and abs(n) > args.MAX_ELEMENTS for n in pair):
            raise ValueError(f"paddings {pair} of axis {axis} are too large: the limit is 2^40.")
        new = size if known(pair) == [0, 0] else size + before + after
        padded.append(new)
        if new is size or (isinstance(new, int) and isinstance(size, int) and new >= 0 < size):
            continue
        x = require(x, [minimum(new, 0)], f"paddings {{}} crop more than the {{}} entries of axis {axis}.", pair, size)
        if mode != "constant":
            message = f"Axis {axis} of x is empty, so only the constant mode can pad it; got {mode!r}."
            x = require(x, [maximum(new, 0) * (1 - minimum(size, 1))], message)
    args.check_elements(padded)
    return x, padded


@public
def pad(
    x: TensorLike,
    paddings: TensorLike,
    mode: Boundary = "constant",
    constant_value: TensorLike = 0,
    name: str | None = None,
) -> tf.Tensor:
    """Pads or crops a tensor of any numeric or boolean type, up to rank 8.

    Args:
      x: The tensor.
      paddings: `[[before, after], ...]` for every axis, as a list or a tensor; one pair or one
        number for all axes; or, at rank 4 and 5, MXNet's flat list, first axis first. Pads wider
        than the axis repeat as in NumPy, and negative ones crop.
      mode: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or `"wrap"`, as in `np.pad`.
      constant_value: A number or a scalar tensor.
      name: A name for the operation.

    Returns:
      A tensor of the type of `x`, each axis longer by `before + after`.

    >>> tf_warp_ops.pad([1, 2, 3], [[2, -1]], "reflect").numpy().tolist()
    [3, 2, 1, 2]
    """
    mode = choice("mode", mode, args.BOUNDARIES)
    x = args.tensor("x", x)
    if not ((dtype := x.dtype).is_floating or dtype.is_integer or dtype.is_bool or dtype.is_complex):
        raise TypeError(f"x must be numeric or boolean, got {x.dtype.name}.")
    if isinstance(paddings, tf.Tensor) and not paddings.shape.is_fully_defined() and paddings.shape.rank != 1:
        paddings = ensure_shape(paddings, [x.shape.rank, 2])
    paddings = args.whole_numbers("paddings", paddings)
    if (rank := x.shape.rank) is None:
        if not isinstance(paddings, list) or _is_flat(paddings):
            raise ValueError("The rank of x is unknown; set it with tf.ensure_shape, or give paddings for every axis.")
        rank = len(paddings)
        x = ensure_shape(x, [None] * rank)
    if rank > MAX_RANK:
        raise ValueError(f"x must have rank {MAX_RANK} at most, got shape {x.shape}.")
    pairs = _pairs(paddings, rank)
    x, shape = _check_sizes(x, pairs, mode)
    constant = args.constant("constant_value", constant_value, dtype, mode)
    if not pairs:
        return x
    padded = PAD(x, constant, pairs, boundary=mode)
    if not tf.executing_eagerly():  # The shape function sees paddings only when all of them are constant.
        padded.set_shape(known(shape))
    return padded
