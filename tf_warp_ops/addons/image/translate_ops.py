"""Addons' translations."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.public import public
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.addons.image.transform_ops import FillMode, Interpolation, rows, transform


@public
def translations_to_projective_transforms(translations: TensorLike, name: str | None = None) -> tf.Tensor:
    """The flat transforms `[N, 8]` that `translate` applies, for `(dx, dy)` or `[N, 2]`.

    >>> tfa.image.translations_to_projective_transforms([2, 3]).numpy().tolist()
    [[1.0, 0.0, -2.0, 0.0, 1.0, -3.0, 0.0, 0.0]]
    """
    dx, dy = tf.unstack(rows("translations", translations, 2), axis=1)
    ones, zeros = tf.ones_like(dx), tf.zeros_like(dx)
    return tf.stack([ones, zeros, -dx, zeros, ones, -dy, zeros, zeros], 1)


@public
def translate(
    images: TensorLike,
    translations: TensorLike,
    interpolation: Interpolation = "nearest",
    fill_mode: FillMode = "constant",
    name: str | None = None,
    fill_value: TensorLike = 0.0,
) -> tf.Tensor:
    """Moves images right and down by `(dx, dy)` or `[N, 2]`. The keywords are those of `transform`.

    >>> tfa.image.translate([[1, 2, 4]], [1, 0]).numpy().tolist()
    [[0, 1, 2]]
    """
    return transform(
        images, translations_to_projective_transforms(translations), interpolation, fill_mode, fill_value=fill_value
    )
