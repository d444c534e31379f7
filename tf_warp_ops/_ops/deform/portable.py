"""The twins, which write the columns with the weighted family and multiply them."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.gradients import pullback
from tf_warp_ops._core.shapes import dims, reshape, with_batch_of
from tf_warp_ops._ops.weighted.functions import sum_samples
from tf_warp_ops._ops.weighted.options import Weighting


def convolve(images: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    batch, height, width, taps, groups, _ = dims(locations)
    kernels, _, channels, filters = dims(kernel)
    wide, shape = locations.dtype, [batch, height * width * taps, groups, 1]
    columns = sum_samples(
        cast(images, wide),
        reshape(locations, [*shape, 2]),
        reshape(cast(weights, wide), shape),
        Weighting(indexing="ij"),
    )
    rows, own = ([batch * height * width], []) if kernel.shape[0] == 1 else ([batch, height * width], [kernels])
    products = tf.matmul(
        reshape(columns, [*rows, taps * channels]), reshape(cast(kernel, wide), [*own, taps * channels, filters])
    )
    return cast(reshape(products, [batch, height, width, filters]), images.dtype)


def gradients(
    images: tf.Tensor,
    locations: tf.Tensor,
    weights: tf.Tensor,
    kernel: tf.Tensor,
    values: tf.Tensor,
    in_images: bool = True,
    in_coords: bool = True,
    in_weights: bool = True,
    in_kernel: bool = True,
) -> list[tf.Tensor]:
    """The gradients of `sum(values * convolve)`, with the kernel's for each batch element, or `[N, 0]` if not asked."""
    given = zip((images, locations, weights, kernel), (4, 6, 5, 4), strict=True)
    images, locations, weights, kernel = (x if x.shape.rank else ensure_shape(x, [None] * rank) for x, rank in given)
    found = pullback(
        convolve, [images, locations, weights, with_batch_of(cast(kernel, locations.dtype), images)], values
    )
    asked = zip(found, (in_images, in_coords, in_weights, in_kernel), strict=True)
    return [x if is_asked else tf.zeros([dims(images)[0], 0], x.dtype) for x, is_asked in asked]
