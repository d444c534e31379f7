"""Middlebury's colour wheel (Baker et al., "A database and evaluation methodology for optical flow", IJCV 2011)."""

from __future__ import annotations

import math

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import dims, product, reshape
from tf_warp_ops._core.stock import is_finite, select, unstack
from tf_warp_ops._core.types import TensorLike

# Red, yellow, green, cyan, blue and magenta, each with the number of steps from it to the next.
_HUES = [((1, 0, 0), 15), ((1, 1, 0), 6), ((0, 1, 0), 4), ((0, 1, 1), 11), ((0, 0, 1), 13), ((1, 0, 1), 6)]


def _wheel() -> npt.NDArray[np.int64]:
    arcs = [
        255 * np.array(hue) + np.outer(255 * np.arange(steps) // steps, np.subtract(following, hue))
        for (hue, steps), (following, _) in zip(_HUES, [*_HUES[1:], _HUES[0]], strict=True)
    ]
    return np.concatenate(arcs)


def _magnitude(u: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    """Dividing by the longer side keeps the squares from overflowing."""
    longer = tf.maximum(tf.abs(u), tf.abs(v))
    unit = tf.where(longer > 0, longer, tf.ones_like(longer))
    return longer * tf.sqrt(tf.square(u / unit) + tf.square(v / unit))


def _hue(u: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    wheel = _wheel()
    last = len(wheel) - 1
    position = (tf.atan2(-v, -u) / math.pi + 1) * (last / 2)
    # The wheel's two ends meet at flow that points right, where the sign of a zero would otherwise choose.
    position = tf.where(tf.equal(v, 0) & (u >= 0), tf.zeros_like(u), tf.clip_by_value(position, 0, last))
    index = tf.minimum(tf.cast(tf.floor(position), tf.int32), last - 1)
    low, high = (tf.gather(tf.constant(wheel, u.dtype), index + step) for step in (0, 1))
    return low + (high - low) * tf.expand_dims(position - tf.cast(index, u.dtype), -1)


@public
def flow_to_color(flow: TensorLike, max_magnitude: TensorLike | None = None, *, name: str | None = None) -> tf.Tensor:
    """Draws flow on Middlebury's colour wheel: its direction is the hue, and its length the saturation.

    Args:
      flow: `[..., H, W, 2]`, as `(x, y)`.
      max_magnitude: The length that is fully saturated; longer flow is dimmed by a quarter. By
        default it is the longest finite flow of each image. Give one to compare the frames of a video.
      name: A name for the operation.

    Returns:
      uint8 RGB, `[..., H, W, 3]`. No motion is white, and non-finite flow is black.

    >>> tf_warp_ops.flow_to_color([[[0.0, 0.0], [2.0, 0.0], [np.nan, 0.0]]]).numpy().tolist()
    [[[255, 255, 255], [255, 0, 0], [0, 0, 0]]]
    """
    flow = args.floats("flow", flow)
    if flow.shape.rank is None or flow.shape.rank < 3 or flow.shape[-1] not in (2, None):
        raise ValueError(f"flow must have shape [..., H, W, 2], got {flow.shape}.")
    shape, dtype = dims(flow)[:-1], sum_type(flow.dtype)
    flat = reshape(tf.stop_gradient(cast(flow, dtype)), [product(shape[:-2]), product(shape[-2:]), 2])
    u, v = unstack(flat, 2, axis=-1)
    finite = is_finite(u) & is_finite(v)
    u, v = (select(finite, component, tf.zeros_like(component)) for component in (u, v))
    magnitude = _magnitude(u, v)

    if max_magnitude is None:
        limit = tf.reduce_max(magnitude, 1, keepdims=True)
    else:
        limit = args.check_shape("max_magnitude", args.real("max_magnitude", max_magnitude, dtype), [])
        given = tf.get_static_value(limit)
        if given is not None and not 0 < given < math.inf:
            raise ValueError(f"max_magnitude must be positive and finite, got {given}.")
        limit = cast(limit, dtype)
    saturation = tf.expand_dims(select(magnitude < limit, magnitude / limit, tf.cast(magnitude > 0, dtype)), -1)
    hue = _hue(u, v)
    color = tf.where(tf.expand_dims(magnitude > limit, -1), 0.75 * hue, 255 - saturation * (255 - hue))
    return reshape(tf.cast(color * tf.expand_dims(tf.cast(finite, dtype), -1), tf.uint8), [*shape, 3])
