"""Blur, SSIM, local NCC and the census distance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.capabilities import is_bound_for_gpu, is_portable
from tf_warp_ops._core.checks import require
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.private import should_record_backprop
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import channel_axis, dims, minimum
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, DataFormat, TensorLike
from tf_warp_ops._ops.similarity.primitives import BLUR, CENSUS, MEASURE
from tf_warp_ops._ops.similarity.windows import (
    MAX_CENSUS_SIZE,
    Window,
    WindowSize,
    check_window,
    number,
    to_bits,
    with_batch,
)


def blurred(images: tf.Tensor, window: Window) -> tf.Tensor:
    """Blurs a batch of float images that has been checked."""
    return BLUR(images, window.weights(sum_type(images.dtype)), adjoint=False, **window.attributes)


def _unbatched(result: tf.Tensor, single: bool) -> tf.Tensor:
    return tf.squeeze(result, 0) if single else result


@public
def blur(
    images: TensorLike,
    sigma: TensorLike | None = None,
    size: WindowSize | None = None,
    *,
    boundary: Boundary | None = "reflect",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The mean of each channel over a Gaussian window, or with no `sigma` over a box.

    Args:
      images: `[N, *spatial, C]`, in 1-D to 3-D. One image needs no batch axis if `size` or `sigma` lists its axes.
      sigma: The Gaussian's deviation in pixels, or one for each axis. It may be a tensor, and then has a gradient.
      size: The window's odd width, or one for each axis. By default it is `2 * ceil(3 * sigma) + 1`.
      boundary: How the images continue, as in `pad`, with zeros for `"constant"`. None keeps only the windows that
        fit, so that each axis is shorter by `size - 1`.
      data_format: `"channels_last"` or `"channels_first"`.
      name: A name for the operation.

    Returns:
      The blurred images, in their own type if that is a float, and otherwise in float32.

    >>> tf_warp_ops.blur([[[0.0], [3.0], [6.0], [0.0]]], size=(3,)).numpy().ravel().round(5).tolist()
    [2.0, 3.0, 3.0, 4.0]
    """
    data_format = args.choice("data_format", data_format, args.DATA_FORMATS)
    images, single = with_batch("images", args.floats("images", images), data_format, size, sigma)
    window = check_window(images.shape.rank - 2, size, sigma, boundary, data_format)
    return _unbatched(blurred(window.fitted(images), window), single)


def _pair(
    a: TensorLike,
    b: TensorLike,
    data_format: DataFormat,
    size: WindowSize | None,
    sigma: TensorLike | None = None,
    only: int | None = None,
) -> tuple[tf.Tensor, tf.Tensor, bool]:
    """Two batches of one shape, in the type of their sums, and whether they were given as single images."""
    a, b = args.real("a", a), args.real("b", b)
    dtype = tf.float64 if tf.float64 in (a.dtype, b.dtype) else tf.float32
    if a.shape.rank is None and b.shape.rank is not None:
        a = args.check_shape("a", a, [None] * b.shape.rank)
    a, single = with_batch("a", cast(a, dtype), data_format, size, sigma, only)
    b = args.check_shape("b", cast(b, dtype), dims(a)[single:])
    return a, tf.expand_dims(b, 0) if single else b, single


def _in_units_of(max_val: TensorLike, a: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, float]:
    """The images, and their range as a number. A range that is a tensor is divided into the images."""
    if not tf.is_tensor(max_val):
        return a, b, number("max_val", max_val, positive=True)
    scale = args.check_shape("max_val", cast(args.real("max_val", max_val), a.dtype), [])
    if (static := tf.get_static_value(scale)) is not None:
        number("max_val", static, positive=True)
    else:
        message = "max_val must be finite and positive."
        with tf.control_dependencies(
            [tf.raw_ops.Assert(condition=(scale > 0) & (scale <= a.dtype.max), data=[message])]
        ):
            scale = tf.identity(scale)
    return a / scale, b / scale, 1.0


def _measure(
    name: str, a: tf.Tensor, b: tf.Tensor, window: Window, constants: Sequence[float], source: str
) -> tf.Tensor:
    limits = np.finfo(np.dtype(a.dtype.name))
    if max(constants) > float(limits.max):
        raise ValueError(f"{source} is too large for {a.dtype.name}.")
    # Kernels take smaller numbers for zero, and would then divide by it.
    bits = to_bits(*(max(each, 4 * float(limits.tiny)) if each else 0.0 for each in constants))
    # In a graph, the forward pass also finds the slopes in one image that a tape watches, which saves a third of the
    # time. An eager tape would hold as much memory again, in zeros for their gradients. For a window of 3 x 3, a GPU is
    # faster without them.
    is_walked = a.dtype == tf.float32 and list(window.attributes["size"]) == [3, 3] and is_bound_for_gpu()
    keeps_slopes = not (tf.executing_eagerly() or is_portable() or is_walked)
    watched = [keeps_slopes and should_record_backprop([x]) for x in (a, b)]
    a, b = (b, a) if watched == [True, False] else (a, b)
    inputs = window.fitted(a), b, window.weights(a.dtype)
    return MEASURE(*inputs, measure=name, constants=bits, with_slopes=any(watched), **window.attributes)[0]


@public
def ssim(
    a: TensorLike,
    b: TensorLike,
    max_val: TensorLike,
    *,
    size: WindowSize | None = 11,
    sigma: TensorLike | None = 1.5,
    boundary: Boundary | None = None,
    k1: float = 0.01,
    k2: float = 0.03,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The structural similarity of each window, for each channel. It is 1 where the images agree.

    That is `(2 Ea Eb + c1) (2 cov + c2) / ((Ea^2 + Eb^2 + c1) (var_a + var_b + c2))`, with `c = (k * max_val)^2` and
    the moments taken over the window of `blur`. By default its mean is `tf.image.ssim`. Monodepth2's is
    `size=3, sigma=None, boundary="reflect"`.

    `a` and `b` are `[N, *spatial, C]`, in 1-D to 3-D, and `max_val` is the range of their values, such as 1 or 255.
    The result is float32 at least, and shorter by `size - 1` on each axis if `boundary` is None.

    >>> a = tf.reshape([0.0, 1.0, 0.0], [1, 3, 1])
    >>> round(float(tf_warp_ops.ssim(a, a / 2, 1.0, size=(3,), sigma=None)[0, 0, 0]), 2)
    0.64
    """
    data_format = args.choice("data_format", data_format, args.DATA_FORMATS)
    a, b, single = _pair(a, b, data_format, size, sigma)
    window = check_window(a.shape.rank - 2, size, sigma, boundary, data_format)
    a, b, scale = _in_units_of(max_val, a, b)
    roots = [number(key, k, positive=False) * scale for key, k in [("k1", k1), ("k2", k2)]]
    return _unbatched(_measure("ssim", a, b, window, [x * x for x in roots], "max_val, times k1 or k2,"), single)


@public
def local_ncc(
    a: TensorLike,
    b: TensorLike,
    size: WindowSize = 9,
    *,
    boundary: Boundary | None = "constant",
    epsilon: float = 1e-5,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The normalised cross-correlation of each box, for each channel. It ignores brightness and contrast.

    That is `c / sqrt(max(va, epsilon) * max(vb, epsilon))`, where c, va and vb are the box's sums of centred
    products. It lies in [-1, 1], and its square is MONAI's. It keeps its accuracy where an image is bright and flat.

    `a` and `b` are `[N, *spatial, C]`, in 1-D to 3-D, and `size` and `boundary` are those of `blur`. The result is
    float32 at least.

    >>> a = tf.reshape([0.0, 1.0, 3.0], [1, 3, 1])
    >>> round(float(tf_warp_ops.local_ncc(a, 1000 - 2 * a, (3,), boundary=None)[0, 0, 0]), 5)
    -1.0
    """
    data_format = args.choice("data_format", data_format, args.DATA_FORMATS)
    a, b, single = _pair(a, b, data_format, size)
    window = check_window(a.shape.rank - 2, size, None, boundary, data_format)
    least_variance = number("epsilon", epsilon, positive=True) / math.prod(window.size)
    return _unbatched(_measure("ncc", a, b, window, [least_variance], "epsilon"), single)


@public
def census_distance(
    a: TensorLike,
    b: TensorLike,
    max_val: TensorLike,
    *,
    size: WindowSize = 7,
    boundary: Boundary | None = "edge",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """UFlow's soft census distance: about how many neighbours are brighter than a pixel in only one image.

    That is the sum over a patch of `e^2 / (0.1 + e^2)`, where `e = t(A[q] - A[p]) - t(B[q] - B[p])` and
    `t(x) = x / sqrt(0.81 + x^2)`. A and B are the images in grey, from 0 to 255.

    `a` and `b` are `[N, H, W, C]`, grey or RGB, and `max_val` is the range of their values, such as 1 or 255. `size`
    and `boundary` are those of `blur`. The result is `[N, H, W, 1]`, in float32 at least.

    >>> a = tf.reshape([0.0, 1.0, 0.0], [1, 1, 3, 1])
    >>> round(float(tf_warp_ops.census_distance(a, 1 - a, 1.0, size=(1, 3))[0, 0, 1, 0]), 2)
    1.95
    """
    data_format = args.choice("data_format", data_format, args.DATA_FORMATS)
    a, b, single = _pair(a, b, data_format, size, only=2)
    window = check_window(2, size, None, boundary, data_format, MAX_CENSUS_SIZE)
    channels: Any = dims(a)[channel_axis(data_format)]
    message = "a and b must be grey or RGB, with 1 or 3 channels; got {}."
    a = require(a, [minimum(abs(channels - 1), abs(channels - 3))], message, [channels])
    a, b, scale = _in_units_of(max_val, window.fitted(a), b)
    if 255 / scale > a.dtype.max:
        raise ValueError(f"max_val is too small for {a.dtype.name}, got {scale}.")
    return _unbatched(CENSUS(a, b, constants=to_bits(255 / scale), **window.attributes), single)
