"""Reading images through flat transforms, as TensorFlow's `ImageProjectiveTransformV3` does, which Addons calls.

That op rounds each step of a coordinate to float32, folds the coordinate into the image, and only then interpolates.
Where this decides which pixel is read, the same steps are taken here. Elsewhere sampling applies the matrix itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast, sum_type, working_type
from tf_warp_ops._core.shapes import Dim, dims, positions, reshape
from tf_warp_ops._core.stock import select
from tf_warp_ops._core.types import Boundary
from tf_warp_ops._ops.sampling import portable as sampling
from tf_warp_ops._ops.sampling.options import Sampling


def to_matrices(flat: tf.Tensor) -> tf.Tensor:
    return reshape(tf.pad(flat, [[0, 0], [0, 1]], constant_values=1), [dims(flat)[0], 3, 3])


def _periods(x: tf.Tensor, period: tf.Tensor) -> tf.Tensor:
    """`x / period`, rounded toward zero."""
    count = tf.stop_gradient(tf.floor(tf.abs(x / period)))
    return tf.where(x < 0, -count, count)


def _reflect(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    x -= 2 * n * _periods(x, 2 * n)
    return tf.where(x < 0, tf.where(x < -n, x + 2 * n, -x - 1), tf.where(x < n, x, 2 * n - x - 1))


def _wrap(x: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
    """The op counts periods of `n - 1` but removes periods of `n`, so near a seam it lands outside, and is clamped."""
    count = _periods(x, tf.maximum(n - 1, 1))
    return x - n * tf.where(x < 0, count - 1, tf.where(x > n - 1, count, tf.constant(0, x.dtype)))


def project(
    images: tf.Tensor,
    flat: tf.Tensor,
    fill: tf.Tensor,
    size: Sequence[Dim],
    *,
    interpolation: str,
    boundary: Boundary,
    affine: bool = False,
    sample: Callable[..., tf.Tensor] = sampling.sample,
) -> tf.Tensor:
    """Images `[N, H, W, C]` through `flat` `[N, 8]`. `affine` promises that every denominator is 1.

    `sample` reads the images, and may be the raw op.
    """
    options = Sampling(interpolation, boundary)
    sums = sum_type(images.dtype if options.nearest else working_type(images.dtype))

    def read(coords: tf.Tensor, options: Sampling, size: Sequence[Dim] = ()) -> tf.Tensor:
        return sample(images, cast(coords, sums), fill, size, truncate=True, **options._asdict() | {"order": [0, 0]})

    matrices = reshape(flat[:, :6], [dims(flat)[0], 2, 3]) if affine else to_matrices(flat)
    if not options.nearest and options.boundary != "wrap" and (affine or options.boundary == "constant"):
        return read(matrices, options._replace(source="matrix"), size)

    y, x = (tf.expand_dims(each, -1) for each in positions(size, flat.dtype))
    # Whole columns are multiplied, since TFLite mishandles a constant factor of zeros. Sums are written as differences,
    # whose order TensorFlow's graph optimiser leaves alone.
    rows = 2 if affine else 3
    t, minus = (
        [reshape(column, [dims(flat)[0], 1, 1, rows]) for column in tf.unstack(each, 3, axis=2)]
        for each in (matrices, -matrices)
    )
    axes = tf.unstack(t[0] * x - minus[1] * y - minus[2], rows, axis=-1)
    if not affine:
        denominator = axes.pop()
        horizon = tf.equal(denominator, 0)
        axes = [each / tf.where(horizon, tf.constant(1, flat.dtype), denominator) for each in axes]
    if options.boundary in ("symmetric", "wrap"):
        fold = _wrap if options.boundary == "wrap" else _reflect
        axes = [fold(each, tf.cast(n, flat.dtype)) for each, n in zip(axes, dims(images)[2:0:-1], strict=True)]
        options = options._replace(boundary="edge")
    result = read(tf.stack(axes, -1), options)
    if affine:
        return result
    return select(tf.expand_dims(horizon, -1), fill, result)
