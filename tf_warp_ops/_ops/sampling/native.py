"""The native path: one raw op a call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import Dim, from_channels_last, to_channels_last
from tf_warp_ops._core.types import CHANNELS_FIRST, CHANNELS_LAST
from tf_warp_ops._ops.sampling.options import (
    Sampling,
)


def _is_faster_transposed(images: tf.Tensor, coords: tf.Tensor, options: Sampling) -> bool:
    """Whether many points read many NCHW channels, where each number read costs a whole cache line."""
    if options.data_format != CHANNELS_FIRST or options.source != "points" or coords.shape.rank != 3:
        return False
    channels, points, pixels = images.shape[1], coords.shape[1], images.shape[2:].num_elements()
    return bool(channels and points and pixels and channels >= 16 and 4 * points >= pixels)


def _attributes(options: Sampling, axes: int) -> dict[str, Any]:
    """`order` has an entry for each axis, or forward mode would trace one gradient for images of every rank."""
    return options._asdict() | {"order": [0] * axes}


def sample(
    images: tf.Tensor,
    coords: tf.Tensor,
    fill: tf.Tensor,
    size: Sequence[Dim],
    options: Sampling,
    truncate: bool = False,
) -> tf.Tensor:
    # The CPU's kernels transpose for themselves, a few channels at a time, which is faster.
    if _is_faster_transposed(images, coords, options) and tf.config.get_visible_devices("GPU"):
        last = options._replace(data_format=CHANNELS_LAST)
        return from_channels_last(
            sample(to_channels_last(images, CHANNELS_FIRST), coords, fill, size, last, truncate), CHANNELS_FIRST
        )
    attributes = _attributes(options, images.shape.rank - 2)
    if fill.dtype != images.dtype:
        return ops.warp_ops_sample_to_float(images, coords, fill, host_input(size), **attributes)
    return ops.warp_ops_sample(images, coords, fill, host_input(size), truncate=truncate, **attributes)


def splat(values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], options: Sampling) -> tf.Tensor:
    return ops.warp_ops_splat(values, coords, host_input(size), **_attributes(options, len(size)))
