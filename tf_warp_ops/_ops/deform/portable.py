"""The twins, which write the columns with the weighted family and multiply them."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.shapes import dims, product, reshape
from tf_warp_ops._core.stock import multipliable
from tf_warp_ops._ops.weighted.functions import sum_samples
from tf_warp_ops._ops.weighted.options import Weighting

WEIGHTING = Weighting(indexing="ij")


def of_rank(x: tf.Tensor, rank: int) -> tf.Tensor:
    return x if x.shape.rank else ensure_shape(x, [None] * rank)


def by_sample(locations: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Both in the shapes of `weighted_sample`, with a point for each tap of each pixel."""
    batch, *points, groups, _ = dims(of_rank(locations, 6))
    shape = [batch, product(points), groups, 1]
    return reshape(locations, [*shape, 2]), reshape(weights, shape)


def as_matrices(pixels: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`[N, H', W', D]` with a row for each pixel, and the kernel with one for each tap's channel.

    They keep their batch axis unless the kernel is known to be shared.
    """
    (batch, height, width, depth), (kernels, taps, channels, filters) = dims(pixels), dims(kernel)
    rows, own = ([batch * height * width], []) if kernel.shape[0] == 1 else ([batch, height * width], [kernels])
    return reshape(pixels, [*rows, depth]), reshape(kernel, [*own, taps * channels, filters])


def _columns(images: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """`[N, H', W', taps * C]`, in the type of the locations."""
    images, (*grid, taps, _, _) = cast(of_rank(images, 4), locations.dtype), dims(of_rank(locations, 6))
    columns = sum_samples(images, *by_sample(locations, cast(weights, locations.dtype)), WEIGHTING)
    return reshape(columns, [*grid, taps * dims(images)[3]])


def convolve(images: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    columns, kernel = _columns(images, locations, weights), of_rank(kernel, 4)
    products = tf.matmul(*as_matrices(columns, cast(kernel, columns.dtype)))
    return cast(reshape(products, [*dims(columns)[:3], dims(kernel)[3]]), images.dtype)


def kernel_grad(images: tf.Tensor, locations: tf.Tensor, weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    columns, (batch, height, width, filters) = _columns(images, locations, weights), dims(of_rank(values, 4))
    pixels, taps, channels = height * width, dims(of_rank(locations, 6))[3], dims(of_rank(images, 4))[3]
    left, right = (
        multipliable(reshape(cast(x, columns.dtype), [batch, pixels, depth]), pixels)
        for x, depth in ((columns, taps * channels), (values, filters))
    )
    return cast(reshape(tf.matmul(left, right, transpose_a=True), [batch, taps, channels, filters]), columns.dtype)
