"""Addons' projective transforms.

A flat transform is the first 8 entries of a 3 x 3 matrix that maps an output `(x, y, 1)` to the
input point that it shows. Images are `[H, W]`, `[H, W, C]` or `[N, H, W, C]`, and keep their type.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.exact import Tracked
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, minimum, product
from tf_warp_ops._core.stock import opaque_zero, select
from tf_warp_ops._core.types import SizeLike, TensorLike
from tf_warp_ops._ops.projection.portable import project, to_matrices
from tf_warp_ops._ops.projection.primitives import PROJECT
from tf_warp_ops._ops.sampling.primitives import SAMPLE
from tf_warp_ops.addons.image._values import as_pixel
from tf_warp_ops.addons.image.utils import from_4D_image, get_ndims, to_4D_image

Interpolation: TypeAlias = Literal["nearest", "bilinear", "NEAREST", "BILINEAR"]
FillMode: TypeAlias = Literal["constant", "reflect", "wrap", "nearest", "CONSTANT", "REFLECT", "WRAP", "NEAREST"]

_INTERPOLATIONS = choices(Interpolation, nearest="nearest_away", bilinear="linear")
_FILL_MODES = choices(FillMode, reflect="symmetric", nearest="edge")


def rows(
    name: str, value: TensorLike, *shape: int, size: Sequence[Dim | None] = (None,), exact: bool = True
) -> tf.Tensor:
    """One array of `shape`, or a batch of them, as a batch. It places points in images of `size`.

    It is float32, as in Addons. With `exact`, a float64 tensor, which Addons refuses, keeps its type.
    """
    x = args.pinned(args.refuse_half(name, args.real(name, value), size))
    dtype = sum_type(x.dtype) if exact and tf.is_tensor(value) else tf.float32
    if x.shape.rank is None:
        x = tf.reshape(x, [-1, *shape])
    return cast(
        args.check_shape(name, tf.expand_dims(x, 0) if x.shape.rank == len(shape) else x, [None, *shape], always=True),
        dtype,
    )


def _size_of(images: TensorLike) -> list[int | None]:
    shape = args.tensor("images", images).shape
    return [None] if shape.rank is None else shape.as_list()[shape.rank == 4 :][:2]


def apply(
    images: TensorLike,
    flat: tf.Tensor,
    interpolation: Interpolation,
    fill_mode: FillMode,
    fill_value: TensorLike,
    output_shape: SizeLike | None = None,
    affine: bool = True,
) -> tf.Tensor:
    """`transform`, for flat transforms that have been through `rows`."""
    options: dict[str, Any] = {
        "interpolation": choice("interpolation", interpolation, _INTERPOLATIONS),
        "boundary": choice("fill_mode", fill_mode, _FILL_MODES),
        "affine": affine,
    }
    given = args.real("images", images)
    batch = to_4D_image(given)
    flat = args.check_shape("transforms", flat, [dims(batch)[0], 8], shared_batch=True, always=True)
    size = dims(batch)[1:3] if output_shape is None else args.size_list(output_shape, 2, name="output_shape")
    fill = args.check_shape("fill_value", as_pixel("fill_value", fill_value, given.dtype), [])
    if flat.dtype == tf.float32:
        return from_4D_image(PROJECT(batch, flat, fill, size, **options), get_ndims(given))
    return from_4D_image(project(batch, flat, fill, size, **options, sample=SAMPLE), get_ndims(given))


def apply_and_replace(image: TensorLike, flat: tf.Tensor, replace: TensorLike) -> tf.Tensor:
    """The nearest pixels, and `replace`, a value for all channels or for each, where there are none."""
    given = args.real("image", image)
    batch = to_4D_image(given)
    colour = as_pixel("replace", replace, given.dtype)
    if colour.shape.rank not in (0, 1):
        raise ValueError(f"replace must be one value, or one for each channel; got shape {colour.shape}.")
    count, channels = product(dims(colour)), dims(batch)[3]
    message = "replace must be one value, or one for each of {} channels; got {} values."
    colour = require(
        colour, [product([minimum(count, 2) - 1, count - channels])], message, channels, count, always=True
    )
    # A converter would fold the transform of constant ones into a table.
    ones = tf.fill([*dims(batch)[:3], 1], tf.cast(opaque_zero(batch) + 1, tf.float32))
    covered = apply(ones, flat, "nearest", "constant", 0) > 0
    return from_4D_image(select(covered, apply(batch, flat, "nearest", "constant", 0), colour), get_ndims(given))


def _rotations(angles: tf.Tensor, height: Dim, width: Dim) -> tf.Tensor:
    cos, sin, zeros = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
    right, bottom = tf.cast(width, angles.dtype) - 1, tf.cast(height, angles.dtype) - 1
    x_shift, y_shift = (right - (cos * right - sin * bottom)) / 2, (bottom - (sin * right + cos * bottom)) / 2
    flat = tf.stack([cos, -sin, x_shift, sin, cos, y_shift, zeros, zeros], 1)
    c, s = (Tracked.of(x).steps for x in (cos, sin))
    if c is None:
        return flat
    right, bottom = tf.cast(width, tf.int64) - 1, tf.cast(height, tf.int64) - 1
    x_steps, y_steps = (
        (Tracked(zeros, doubled) / 2).steps
        for doubled in ((2**24 - c) * right + s * bottom, (2**24 - c) * bottom - s * right)
    )
    return Tracked(flat, tf.stack([c, 0 - s, x_steps, s, c, y_steps, *[tf.zeros_like(c)] * 2], 1)).released()


def off_identity(entries: dict[int, Tracked]) -> tf.Tensor:
    """Flat transforms `[N, 8]` that are the identity but for some entries `[N]`, which are zero there."""

    def stacked(parts: dict[int, tf.Tensor], one: int) -> tf.Tensor:
        zeros = tf.zeros_like(next(iter(parts.values())))
        return tf.stack([parts.get(i, zeros + one * (i in (0, 4))) for i in range(8)], 1)

    steps = {i: x.steps for i, x in entries.items() if x.steps is not None}
    flat = stacked({i: x.value for i, x in entries.items()}, 1)
    return Tracked(flat, stacked(steps, 2**24) if steps else None).released()


def _shears(level: TensorLike, entry: int, image: TensorLike) -> tf.Tensor:
    return off_identity({entry: Tracked.of(rows("level", level, size=_size_of(image)))})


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
    outputs = [] if output_shape is None else args.size_list(output_shape, 2, name="output_shape")
    flat = rows("transforms", transforms, 8, size=[*_size_of(images), *outputs])
    # Only plain numbers are taken to be affine: a tensor's last two entries have a gradient even where they are 0.
    affine = not any(map(tf.is_tensor, tf.nest.flatten(transforms))) and not np.asarray(transforms)[..., 6:].any()
    return apply(images, flat, interpolation, fill_mode, fill_value, output_shape, affine)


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
    flat = _rotations(rows("angles", angles, size=_size_of(images)), *dims(to_4D_image(images))[1:3])
    return apply(images, flat, interpolation, fill_mode, fill_value)


@public
def shear_x(image: TensorLike, level: TensorLike, replace: TensorLike, name: str | None = None) -> tf.Tensor:
    """Shows at `(x, y)` the pixel nearest to `(x + level * y, y)`, or else `replace`: one value, or one a channel.

    >>> tfa.image.shear_x([[1, 2], [3, 4]], 1.0, 9).numpy().tolist()
    [[1, 2], [4, 9]]
    """
    return apply_and_replace(image, _shears(level, 1, image), replace)


@public
def shear_y(image: TensorLike, level: TensorLike, replace: TensorLike, name: str | None = None) -> tf.Tensor:
    """Shows at `(x, y)` the pixel nearest to `(x, y + level * x)`, or else `replace`: one value, or one a channel.

    >>> tfa.image.shear_y([[1, 2], [3, 4]], 1.0, 9).numpy().tolist()
    [[1, 4], [3, 9]]
    """
    return apply_and_replace(image, _shears(level, 3, image), replace)


@public
def angles_to_projective_transforms(
    angles: TensorLike, image_height: TensorLike, image_width: TensorLike, name: str | None = None
) -> tf.Tensor:
    """The flat transforms `[N, 8]` that `rotate` applies, for one angle or `[N]`.

    >>> tfa.image.angles_to_projective_transforms([0.0, 1.0], 4, 6).shape.as_list()
    [2, 8]
    """
    height, width = args.real("image_height", image_height), args.real("image_width", image_width)
    size = [None if (n := tf.get_static_value(x)) is None else int(np.max(n)) for x in (height, width)]
    return _rotations(rows("angles", angles, size=size, exact=False), height, width)


@public
def flat_transforms_to_matrices(transforms: TensorLike, name: str | None = None) -> tf.Tensor:
    """Flat transforms `[8]` or `[N, 8]` as matrices `[N, 3, 3]`.

    >>> tfa.image.flat_transforms_to_matrices([1, 0, 2, 0, 1, 3, 0, 0])[0, :, 2].numpy().tolist()
    [2.0, 3.0, 1.0]
    """
    return to_matrices(rows("transforms", transforms, 8))


@public
def matrices_to_flat_transforms(transform_matrices: TensorLike, name: str | None = None) -> tf.Tensor:
    """Matrices `[3, 3]` or `[N, 3, 3]` as flat transforms `[N, 8]`, divided by their last entry.

    >>> tfa.image.matrices_to_flat_transforms(2 * tf.eye(3)).numpy().tolist()
    [[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]]
    """
    matrices = args.real("transform_matrices", transform_matrices)  # Here Addons keeps an array's float64.
    flat = tf.reshape(rows("transform_matrices", matrices, 3, 3), [-1, 9])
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
