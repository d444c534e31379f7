"""Correlating whole rows of a stereo pair once, and looking the result up at each iteration."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.capabilities import is_portable
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.forward_mode import has_tangents
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, known, reshape
from tf_warp_ops._core.stock import multipliable, norm
from tf_warp_ops._core.types import CHANNELS_LAST, TensorLike
from tf_warp_ops._ops.resize.functions import resize
from tf_warp_ops._ops.stereo.primitives import LOOKUP, with_one_scatter


def _halve_rows(volume: tf.Tensor) -> tf.Tensor:
    """Averages pairs along the last of three axes. That is a resize by two, and on a GPU faster than a stock mean."""
    rows, width, columns = dims(volume)
    columns //= 2
    even = volume[..., : 2 * columns]
    if is_portable() or not all(known([width, columns])):
        return tf.reduce_mean(reshape(even, [rows, width, columns, 2]), -1)
    halved = resize(reshape(even, [rows, width, 2 * columns, 1]), [width, columns])
    return reshape(halved, [rows, width, columns])


@public
def stereo_pyramid(left: TensorLike, right: TensorLike, levels: int = 4, *, name: str | None = None) -> list[tf.Tensor]:
    """RAFT-Stereo's pyramid: the correlation of each pixel of `left` with its whole row of `right`.

    It is a matrix product, so on a GPU it follows TensorFlow's TF32 switch.

    Args:
      left: `[N, H, W, C]`.
      right: `[N, H, W', C]`.
      levels: Of the pyramid.
      name: A name for the operation.

    Returns:
      A list of `[N, H, W, W' // 2^l]`. Level 0 is `left[y, x] . right[y, x'] / sqrt(C)`, and each
      further level averages pairs of x', dropping an odd last one.

    >>> features = tf.ones([1, 2, 9, 4])
    >>> [level.shape[-1] for level in tf_warp_ops.stereo_pyramid(features, features)]
    [9, 4, 2, 1]
    """
    levels = args.integer("levels", levels, 1, 31)
    left = args.features("left", left, CHANNELS_LAST)
    right = args.features("right", right, CHANNELS_LAST, left)
    batch, height, width, channels = dims(left)
    right = args.check_shape("right", right, [batch, height, None, channels], always=True)
    columns = dims(right)[2]
    args.check_elements([batch, height, width, columns])

    wide, rows = sum_type(left.dtype), batch * height
    longest = max((n for n in known([width, columns, channels]) if n), default=0)
    left_rows = multipliable(reshape(cast(left, wide), [rows, width, channels]), longest)
    right_rows = multipliable(reshape(cast(right, wide), [rows, columns, channels]), longest)
    volume = cast(tf.matmul(left_rows, right_rows, transpose_b=True), wide)
    volume *= norm(channels, "sqrt", wide)
    pyramid = []
    for level in range(levels):
        if level:
            volume = _halve_rows(volume)
        pyramid.append(cast(reshape(volume, [batch, height, width, dims(volume)[2]]), left.dtype))
    if tf.executing_eagerly() or is_portable() or has_tangents(*pyramid):
        return pyramid
    return tf.nest.flatten(with_one_scatter(*pyramid))


@public
def stereo_lookup(
    pyramid: Sequence[TensorLike], x: TensorLike, radius: int = 4, *, name: str | None = None
) -> tf.Tensor:
    """RAFT-Stereo's lookup: a window of each level of `stereo_pyramid` around a column of the right image.

    Args:
      pyramid: A list of `[N, H, W, W_l]`.
      x: `[N, H, W, 1]`: the column of the right image that each pixel looks around, which is its
        own column less its disparity.
      radius: Of each level's window.
      name: A name for the operation.

    Returns:
      `[N, H, W, levels * (2 radius + 1)]`. Channel `l * (2 radius + 1) + k` reads level l linearly at
      `x / 2^l + k - radius`, with zeros outside.

    >>> level = tf.reshape([10.0, 20.0, 30.0], [1, 1, 1, 3])
    >>> tf_warp_ops.stereo_lookup([level], [[[[1.5]]]], radius=1).numpy().ravel().tolist()
    [15.0, 25.0, 15.0]
    """
    radius = args.integer("radius", radius, 0, 1024)
    if not isinstance(pyramid, list | tuple):
        raise TypeError(f"pyramid must be a list of levels, as stereo_pyramid returns; got {type(pyramid).__name__}.")
    args.integer("The length of pyramid", len(pyramid), 1, 31)
    first = args.features("pyramid[0]", pyramid[0], CHANNELS_LAST)
    shape = dims(first)[:3]
    levels = [first] + [
        args.check_shape(f"pyramid[{i}]", args.features(f"pyramid[{i}]", level, CHANNELS_LAST, first), [*shape, None])
        for i, level in enumerate(pyramid[1:], 1)
    ]
    x = args.check_shape(
        "x", args.coordinates("x", x, first.dtype, first.shape.as_list()[3:]), [*shape, 1], shared_batch=True
    )
    return LOOKUP(levels, x, radius=radius)
