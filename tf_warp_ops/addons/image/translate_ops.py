"""Addons' translations."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core.exact import Tracked
from tf_warp_ops._core.public import public
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.addons.image.transform_ops import FillMode, Interpolation, apply, apply_and_replace, off_identity, rows


def _translations(shifts: tf.Tensor) -> tf.Tensor:
    back = Tracked.of(shifts).moved(lambda x: 0 - x)
    return off_identity({2: back.moved(lambda x: x[:, 0]), 5: back.moved(lambda x: x[:, 1])})


@public
def translations_to_projective_transforms(translations: TensorLike, name: str | None = None) -> tf.Tensor:
    """The flat transforms `[N, 8]` that `translate` applies, for `(dx, dy)` or `[N, 2]`.

    >>> tfa.image.translations_to_projective_transforms([2, 3]).numpy().tolist()
    [[1.0, 0.0, -2.0, 0.0, 1.0, -3.0, 0.0, 0.0]]
    """
    return _translations(rows("translations", translations, 2, size=(), exact=False))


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
    return apply(
        images, _translations(rows("translations", translations, 2, size=())), interpolation, fill_mode, fill_value
    )


@public
def translate_xy(
    image: TensorLike, translate_to: TensorLike, replace: TensorLike, name: str | None = None
) -> tf.Tensor:
    """Moves an image by `(dx, dy)` to the nearest pixel, and fills in `replace`: one value, or one a channel.

    >>> tfa.image.translate_xy([[1, 2, 4]], [1, 0], 9).numpy().tolist()
    [[9, 1, 2]]
    """
    return apply_and_replace(image, _translations(rows("translate_to", translate_to, 2, size=())), replace)
