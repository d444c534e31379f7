"""The native path: one raw op a call."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import Dim, with_batch_of
from tf_warp_ops._ops.weighted.options import Weighting


def weighted_sample(images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, options: Weighting) -> tf.Tensor:
    coords, weights = with_batch_of(coords, images), with_batch_of(weights, images)
    return ops.warp_ops_weighted_sample(images, coords, weights, host_input([]), **options._asdict())


def correlation_at(a: tf.Tensor, b: tf.Tensor, coords: tf.Tensor, options: Weighting) -> tf.Tensor:
    return ops.warp_ops_weighted_dot(
        b, with_batch_of(coords, b), a, host_input([]), out_type=a.dtype, **options._asdict()
    )


def attention(
    values: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, sizes: Sequence[Sequence[Dim]], options: Weighting
) -> tf.Tensor:
    level_sizes = host_input([n for pair in sizes for n in pair], len(sizes), 2)
    return ops.warp_ops_weighted_sample(values, locations, weights, level_sizes, **options._asdict())
