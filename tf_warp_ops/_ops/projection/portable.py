"""Reading images through flat transforms, as TensorFlow's `ImageProjectiveTransformV3` does, which Addons calls.

That op rounds each step of a coordinate to float32, folds the coordinate into the image, and only then interpolates.
Where this decides which pixel is read, the same steps are taken here. Elsewhere sampling applies the matrix itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_warp_ops._core.dtypes import cast, sum_type, working_type
from tf_warp_ops._core.exact import Split, Tracked
from tf_warp_ops._core.shapes import Dim, dims, positions, reshape
from tf_warp_ops._core.stock import modulo, opaque_zero, select
from tf_warp_ops._core.types import Boundary
from tf_warp_ops._ops.sampling import portable as sampling
from tf_warp_ops._ops.sampling.footprints import in_pixels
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


def _matrices(flat: Tracked, affine: bool) -> Tracked:
    count = flat.dims[0]
    if affine:
        return flat.moved(lambda x: reshape(x[:, :6], [count, 2, 3]))
    steps = (
        None
        if flat.steps is None
        else reshape(tf.pad(flat.steps, [[0, 0], [0, 1]], constant_values=2**24), [count, 3, 3])
    )
    return Tracked(to_matrices(flat.value), steps)


def _placed(matrices: tf.Tensor, size: Sequence[Dim], zero: Dim) -> tuple[list[tf.Tensor], tf.Tensor | None]:
    """Each pixel's x and y, and whether it lies on the horizon, unless the matrices are affine."""
    y, x = (tf.expand_dims(each, -1) for each in positions(size, matrices.dtype, zero))
    # Whole columns are multiplied, since TFLite mishandles a constant factor of zeros. Sums are written as differences,
    # whose order TensorFlow's graph optimiser leaves alone.
    count, rows, _ = dims(matrices)
    t, minus = (
        [reshape(column, [count, 1, 1, rows]) for column in tf.unstack(each, 3, axis=2)]
        for each in (matrices, -matrices)
    )
    axes = tf.unstack(t[0] * x - minus[1] * y - minus[2], axis=-1)
    if len(axes) == 2:
        return axes, None
    horizon = tf.equal(axes[2], 0)
    return [each / tf.where(horizon, tf.constant(1, matrices.dtype), axes[2]) for each in axes[:2]], horizon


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

    def read(coords: tf.Tensor | Split, options: Sampling, size: Sequence[Dim] = ()) -> tf.Tensor:
        return sample(images, coords, fill, size, truncate=True, **options._asdict() | {"order": [0, 0]})

    matrices = _matrices(Tracked.of(flat), affine)
    if not options.nearest and boundary != "wrap" and (affine or boundary == "constant"):
        return read(cast(matrices.released(), sums), options._replace(source="matrix"), size)

    zero = opaque_zero(images)
    axes, horizon = _placed(matrices.value, size, zero)
    if boundary in ("symmetric", "wrap"):
        fold = _wrap if boundary == "wrap" else _reflect
        axes = [fold(each, tf.cast(n, flat.dtype)) for each, n in zip(axes, dims(images)[2:0:-1], strict=True)]
    coords = cast(tf.stack(axes, -1), sums)
    if matrices.steps is None or sums != tf.float32:
        result = read(coords, options._replace(boundary="constant" if boundary == "constant" else "edge"))
    else:
        # A quantised graph reads at estimates, which are not folded. Mirroring moves no position that was.
        estimates = in_pixels(matrices.released(), (), size, options._replace(source="matrix"), zero)
        steps = estimates.steps
        if boundary == "wrap":
            steps = modulo(steps, tf.cast(tf.stack(dims(images)[2:0:-1]), tf.int64) * 2**24)
            options = options._replace(boundary="edge")
        points = Tracked(reshape(coords, estimates.dims), steps).split(zero, options.nearest)
        result = reshape(read(points, options), [dims(images)[0], *size, dims(images)[3]])
    return result if horizon is None else select(tf.expand_dims(horizon, -1), fill, result)
