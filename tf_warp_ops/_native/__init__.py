"""The native backend: one raw op a call. Importing it registers gradients and vectorisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops._library import ops
from tf_warp_ops._native import gradients, vectorize  # noqa: F401
from tf_warp_ops._native.host import host_input
from tf_warp_ops._options import CHANNELS_FIRST, CHANNELS_LAST, Lookup, Resizing, Sampling, Window
from tf_warp_ops._shapes import Dim, from_channels_last, to_channels_last


def _is_scattered_over_planes(images: tf.Tensor, coords: tf.Tensor, how: Sampling) -> bool:
    """Whether a long list of points reads many planes: a cache line a number, which costs more than transposing."""
    if how.data_format != CHANNELS_FIRST or how.source != "points" or coords.shape.rank != 3:
        return False
    channels, points, pixels = images.shape[1], coords.shape[1], images.shape[2:].num_elements()
    return bool(channels and points and pixels and channels >= 16 and 4 * points >= pixels)


def sample(images: tf.Tensor, coords: tf.Tensor, fill: tf.Tensor, size: Sequence[Dim], how: Sampling) -> tf.Tensor:
    # The CPU's kernels transpose for themselves, a slab at a time, which is faster.
    if _is_scattered_over_planes(images, coords, how) and tf.config.get_visible_devices("GPU"):
        last = how._replace(data_format=CHANNELS_LAST)
        return from_channels_last(
            sample(to_channels_last(images, CHANNELS_FIRST), coords, fill, size, last), CHANNELS_FIRST
        )
    return ops.warp_ops_sample(images, coords, fill, host_input(size), *how)


def splat(values: tf.Tensor, coords: tf.Tensor, size: Sequence[Dim], how: Sampling) -> tf.Tensor:
    return ops.warp_ops_splat(values, coords, host_input(size), *how)


def window_dot(a: tf.Tensor, b: tf.Tensor, how: Window) -> tf.Tensor:
    return ops.warp_ops_window_dot(a, b, **how._asdict())


def lookup_dot(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, how: Lookup) -> tf.Tensor:
    return ops.warp_ops_lookup_dot(a, b, coords, *how)


def resize(images: tf.Tensor, size: Sequence[Dim], how: Resizing) -> tf.Tensor:
    widens = how.interpolation == "linear" and images.dtype == tf.uint8
    return ops.warp_ops_resize(images, host_input(size), tf.float32 if widens else images.dtype, *how)


def pad(x: tf.Tensor, constant: tf.Tensor, pairs: Sequence[Sequence[Dim]], boundary: str) -> tf.Tensor:
    result = ops.warp_ops_pad(x, constant, host_input([n for pair in pairs for n in pair], len(pairs), 2), boundary)
    if not tf.executing_eagerly():  # The shape function sees paddings only when all of them are constant.
        terms: list[list[Any]] = [[size, *pair] for size, pair in zip(x.shape.as_list(), pairs, strict=True)]
        result.set_shape([sum(axis) if all(isinstance(n, int) for n in axis) else None for axis in terms])
    return result
