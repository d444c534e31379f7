"""Addons' helpers for images that may be `[H, W]`, `[H, W, C]` or `[N, H, W, C]`."""

from __future__ import annotations

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.public import public
from tf_warp_ops._core.types import TensorLike
from tf_warp_ops.addons._imports import explain_missing

__all__ = ["from_4D_image", "get_ndims", "to_4D_image"]
__getattr__ = explain_missing(__name__)


def get_ndims(image: TensorLike) -> int | tf.Tensor:
    """The rank of `image`: a number if it is known at trace time, and otherwise a tensor.

    >>> tfa.image.utils.get_ndims(tf.ones([4, 5]))
    2
    """
    if args.is_symbolic(image):
        return len(image.shape)  # type: ignore[union-attr]
    x = args.tensor("image", image)
    return tf.rank(x) if x.shape.rank is None else x.shape.rank


@public
def to_4D_image(image: TensorLike, name: str | None = None) -> tf.Tensor:
    """`image` as `[N, H, W, C]`.

    >>> tfa.image.utils.to_4D_image(tf.ones([4, 5])).shape.as_list()
    [1, 4, 5, 1]
    """
    x = args.tensor("image", image)
    rank = x.shape.rank
    if rank is None:
        rank, ones = tf.rank(x), tf.ones([1], tf.int32)
        check = tf.debugging.Assert(
            (rank >= 2) & (rank <= 4), ["`image` must be 2/3/4D tensor, got shape", tf.shape(x)]
        )
        with tf.control_dependencies([check]):
            shape = tf.concat(
                [ones[: tf.cast(rank < 4, tf.int32)], tf.shape(x), ones[: tf.cast(rank < 3, tf.int32)]], 0
            )
        return ensure_shape(tf.reshape(x, shape), [None] * 4)
    if rank not in (2, 3, 4):
        raise ValueError(f"`image` must be 2/3/4D tensor: [H, W], [H, W, C] or [N, H, W, C]; got shape {x.shape}.")
    return x if rank == 4 else tf.expand_dims(x if rank == 3 else tf.expand_dims(x, -1), 0)


@public
def from_4D_image(image: TensorLike, ndims: int | tf.Tensor, name: str | None = None) -> tf.Tensor:
    """Undoes `to_4D_image`, for an image whose rank was `ndims`.

    >>> tfa.image.utils.from_4D_image(tf.ones([1, 4, 5, 1]), 2).shape.as_list()
    [4, 5]
    """
    x = args.tensor("image", image)
    if x.shape.rank not in (4, None):
        raise ValueError(f"`image` must be 4D tensor, got shape {x.shape}.")
    x = args.check_shape("image", x, [None] * 4)
    if isinstance(ndims, tf.Tensor):
        start = tf.cast(ndims < 4, ndims.dtype)
        return tf.reshape(x, tf.shape(x)[start : start + ndims])
    rank = args.integer("ndims", ndims, 2, 4)
    return x if rank == 4 else tf.squeeze(x, [0] if rank == 3 else [0, 3])
