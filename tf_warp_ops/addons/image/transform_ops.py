"""Addons' projective transforms.

A flat transform is the first 8 entries of a 3 x 3 matrix that maps an output `(x, y, 1)` to the
input point that it shows. Images are `[H, W]`, `[H, W, C]` or `[N, H, W, C]`, and keep their type.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import cast, dims, sum_type
from tf_warp_ops._core.types import SizeLike, TensorLike
from tf_warp_ops._ops.sampling.functions import read
from tf_warp_ops._ops.sampling.options import Sampling

Interpolation: TypeAlias = Literal["nearest", "bilinear", "NEAREST", "BILINEAR"]
FillMode: TypeAlias = Literal["constant", "reflect", "wrap", "nearest", "CONSTANT", "REFLECT", "WRAP", "NEAREST"]

_INTERPOLATIONS = choices(Interpolation, nearest="nearest_away", bilinear="linear")
_FILL_MODES = choices(FillMode, reflect="symmetric", nearest="edge")


def rows(name: str, value: TensorLike, *shape: int) -> tf.Tensor:
    """One array of `shape`, or a batch of them, as a float batch."""
    x = args.real(name, value)
    if x.shape.rank is None:
        x = tf.reshape(x, [-1, *shape])
    x = args.check_shape(name, tf.expand_dims(x, 0) if x.shape.rank == len(shape) else x, [None, *shape])
    return tf.ensure_shape(cast(x, sum_type(x.dtype)), [None, *shape])


def _to_batch(images: tf.Tensor) -> tf.Tensor:
    rank = images.shape.rank
    if rank is None:
        rank, shape = tf.rank(images), tf.shape(images)
        ones = tf.ones([1], tf.int32)
        shape = tf.concat([ones[: tf.cast(rank < 4, tf.int32)], shape, ones[: tf.cast(rank < 3, tf.int32)]], 0)
        return tf.ensure_shape(tf.reshape(images, shape), [None] * 4)
    if rank not in (2, 3, 4):
        raise ValueError(f"images must be [H, W], [H, W, C] or [N, H, W, C], got shape {images.shape}.")
    return (
        images
        if rank == 4
        else tf.expand_dims(images, 0)
        if rank == 3
        else tf.expand_dims(tf.expand_dims(images, 0), -1)
    )


def _from_batch(batch: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    rank = like.shape.rank
    if rank is None:
        start = tf.cast(tf.rank(like) < 4, tf.int32)
        return tf.reshape(batch, tf.shape(batch)[start : start + tf.rank(like)])
    return batch if rank == 4 else batch[0] if rank == 3 else batch[0, ..., 0]


@public
def transform(
    images: TensorLike,
    transforms: TensorLike,
    interpolation: Interpolation = "nearest",
    fill_mode: FillMode = "constant",
    output_shape: SizeLike | None = None,
    name: str | None = None,
    fill_value: TensorLike = 0.0,
) -> tf.Tensor:
    """Applies flat transforms `[8]` or `[N, 8]` to images.

    `interpolation` is `"nearest"` (ties away from zero) or `"bilinear"`. `fill_mode` is
    `"constant"`, `"reflect"` (repeating the edge), `"wrap"` or `"nearest"`. `output_shape` is `(H, W)`.

    >>> tfa.image.transform([[1, 2, 4]], [1, 0, 1, 0, 1, 0, 0, 0]).numpy().tolist()
    [[2, 4, 0]]
    """
    options = Sampling(
        choice("interpolation", interpolation, _INTERPOLATIONS), choice("fill_mode", fill_mode, _FILL_MODES), "matrix"
    )
    images = args.real("images", images)
    if not images.dtype.is_floating:
        fill_value = (
            tf.cast(args.real("fill_value", fill_value), tf.bool)
            if images.dtype.is_bool
            else tf.saturate_cast(fill_value, images.dtype)
        )
    result = read(
        _to_batch(images),
        flat_transforms_to_matrices(transforms),
        options,
        fill_value,
        output_shape,
        ("images", "transforms"),
    )
    if result.dtype != images.dtype:
        # Addons truncates. The nudge keeps a flat 255 from becoming 254 by rounding error.
        result = tf.saturate_cast(
            result + tf.sign(result) * tf.clip_by_value(tf.abs(result) * 1e-6, 1e-3, 0.5), images.dtype
        )
    return _from_batch(result, images)


@public
def rotate(
    images: TensorLike,
    angles: TensorLike,
    interpolation: Interpolation = "nearest",
    fill_mode: FillMode = "constant",
    name: str | None = None,
    fill_value: TensorLike = 0.0,
) -> tf.Tensor:
    """Turns images counter-clockwise about their centre, by one angle in radians or by `[N]`.

    >>> tfa.image.rotate([[1, 2], [3, 4]], np.pi / 2).numpy().tolist()
    [[2, 4], [1, 3]]
    """
    images = args.real("images", images)
    height, width = dims(_to_batch(images))[1:3]
    return transform(
        images, angles_to_projective_transforms(angles, height, width), interpolation, fill_mode, fill_value=fill_value
    )


@public
def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> tf.Tensor:
    """The flat transforms `[N, 8]` that `rotate` applies, for one angle or `[N]`.

    >>> tfa.image.angles_to_projective_transforms([0.0, 1.0], 4, 6).shape.as_list()
    [2, 8]
    """
    angles = rows("angles", angles)
    cos, sin, zeros = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
    right, bottom = (
        tf.cast(args.real("image_width", image_width), angles.dtype) - 1,
        tf.cast(args.real("image_height", image_height), angles.dtype) - 1,
    )
    x_shift, y_shift = (right - (cos * right - sin * bottom)) / 2, (bottom - (sin * right + cos * bottom)) / 2
    return tf.stack([cos, -sin, x_shift, sin, cos, y_shift, zeros, zeros], 1)


@public
def flat_transforms_to_matrices(transforms: TensorLike, name: str | None = None) -> tf.Tensor:
    """Flat transforms `[8]` or `[N, 8]` as matrices `[N, 3, 3]`.

    >>> tfa.image.flat_transforms_to_matrices([1, 0, 2, 0, 1, 3, 0, 0])[0, :, 2].numpy().tolist()
    [2.0, 3.0, 1.0]
    """
    flat = rows("transforms", transforms, 8)
    return tf.reshape(tf.concat([flat, tf.ones_like(flat[:, :1])], 1), [-1, 3, 3])


@public
def matrices_to_flat_transforms(transform_matrices: TensorLike, name: str | None = None) -> tf.Tensor:
    """Matrices `[3, 3]` or `[N, 3, 3]` as flat transforms `[N, 8]`, divided by their last entry.

    >>> tfa.image.matrices_to_flat_transforms(2 * tf.eye(3)).numpy().tolist()
    [[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]]
    """
    flat = tf.reshape(rows("transform_matrices", transform_matrices, 3, 3), [-1, 9])
    return flat[:, :8] / flat[:, 8:]


@public
def compose_transforms(transforms: Sequence[TensorLike], name: str | None = None) -> tf.Tensor:
    """The flat transform `[N, 8]` that applies each of `transforms` in turn.

    >>> shift = [1, 0, 2, 0, 1, 0, 0, 0]
    >>> float(tfa.image.compose_transforms([shift, shift])[0, 2])
    4.0
    """
    if len(transforms) == 0:
        raise ValueError("transforms must hold at least one transform.")
    product = flat_transforms_to_matrices(transforms[0])
    for i in range(1, len(transforms)):
        # Not tf.matmul, which rounds float32 to 10 bits on a GPU.
        product = tf.reduce_sum(
            tf.expand_dims(product, -1)
            * tf.expand_dims(cast(flat_transforms_to_matrices(transforms[i]), product.dtype), 1),
            2,
        )
    return matrices_to_flat_transforms(product)
