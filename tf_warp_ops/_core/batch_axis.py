"""Whether a tensor has a batch axis. This is the only place that decides it.

A tensor of rank 2 is one signal, and one of rank 5 a batch of volumes. One of rank 4 is a batch of images, unless an
argument lists three axes: three components in a flow do not make it a volume, since KITTI's flows have a third
channel. One of rank 3 is one image or a batch of signals, and is refused unless something shows which.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.types import CHANNELS_FIRST, DataFormat

_in_model = contextvars.ContextVar("in_model", default=False)


@contextlib.contextmanager
def in_model(known: bool = True) -> Iterator[None]:
    """For the calls of a layer whose inputs were symbolic Keras tensors, which always have a batch axis."""
    token = _in_model.set(known)
    try:
        yield
    finally:
        _in_model.reset(token)


class Axes(NamedTuple):
    """The number of spatial axes that the argument `source` shows, if it shows any."""

    source: str
    number: int | None
    # Whether the argument names the axes, as `size` does. Otherwise they follow from the components of coordinates.
    listed: bool = False


def flow_axes(name: str, flow: tf.Tensor, data_format: DataFormat, batch: int | None = None) -> Axes:
    """What the components of a flow show. `batch` is the first size of what it applies to."""
    if not (rank := flow.shape.rank):
        return Axes(name, None)
    lacks_batch = flow.shape[-1] == rank - 1
    if data_format == CHANNELS_FIRST:
        # Planes of components could also be a batch of flows, unless the batch of the images differs.
        fits_a_batch = rank > 2 and flow.shape[1] in (None, rank - 2) and batch in (None, flow.shape[0])
        lacks_batch = (flow.shape[0] == rank - 1 and not fits_a_batch) or (rank == 4 and flow.shape[1] == 3)
    return Axes(name, rank - 1 if lacks_batch and rank < 5 else rank - 2)


def batched(
    name: str, x: tf.Tensor, data_format: DataFormat, axes: Axes, *, optional: bool = False, cures: str = ""
) -> tuple[tf.Tensor, bool]:
    """`x` with a batch axis and 1 to 3 spatial axes, and whether the batch axis was added.

    That happens only if it is `optional`. `cures` tells the caller's user how to say what a tensor of rank 3 is.
    """
    rank = x.shape.rank
    if rank == 3 and axes.number is None and cures and not _in_model.get():
        raise ValueError(f"{name} of shape {x.shape} could be one image or a batch of 1-D signals. {cures}")
    single = axes.number in (1, 2, 3) and rank == axes.number + 1
    if single and rank == 4 and not (axes.listed and optional):
        raise ValueError(
            f"{name} of shape {x.shape} is a batch of images, but {axes.source} has the shape for 3 spatial axes. "
            f"One volume needs a batch axis: {name}[None]. A flow's validity channel must be dropped, as with "
            "flow[..., :2], and a matrix for images is 2 x 3 or 3 x 3."
        )
    if single and rank == 3 and not optional:
        raise ValueError(
            f"{name} has rank 3, which is a batch of 1-D signals, but the shape of {axes.source} is for 2 spatial "
            f"axes. One image needs a batch axis: {name}[None]."
        )
    single &= optional
    return args.image(name, tf.expand_dims(x, 0) if single else x, data_format, axes.number), single


def batch_of_flows(name: str, flow: tf.Tensor, data_format: DataFormat, axes: int | None = None) -> tf.Tensor:
    """`flow`, with a batch axis and one component for each spatial axis. `axes` serves if its rank is unknown."""
    shown = flow_axes(name, flow, data_format) if flow.shape.rank else Axes(name, axes)
    return args.check_components(batched(name, flow, data_format, shown)[0], data_format, name)
