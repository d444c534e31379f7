"""Cost volumes."""

from __future__ import annotations

import math

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.checks import remainder, require
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import channel_axis, dims, from_channels_last, minimum, spatial, to_channels_last
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, TensorLike
from tf_warp_ops._ops.correlation.options import (
    VOLUME_ATTRIBUTES,
    Displacement,
    Normalization,
    Window,
    cost_options,
    window_options,
)
from tf_warp_ops._ops.correlation.primitives import IMAGES, VOLUMES


def _window_dot(a: TensorLike, b: TensorLike, options: Window, names: tuple[str, str]) -> tf.Tensor:
    axes = len(options.counts)
    a = args.features(names[0], a, options.data_format, axes=axes)
    shape = dims(a)
    b = args.check_shape(names[1], args.features(names[1], b, options.data_format, a, axes), shape)
    channels, size = shape[channel_axis(options.data_format)], spatial(shape, options.data_format)
    if options.groups > 1:
        message = f"groups must divide the channel count {{}}, got {options.groups}."
        a = require(a, [remainder(channels, options.groups)], message, channels)
    if options.margin:
        message = (
            "No output fits an image of size {}: "
            f"max_displacement and kernel_size reach {options.margin} further than pad on each side."
        )
        a = require(a, [minimum(n - 2 * options.margin - 1, 0) for n in size], message, size)
    if (count := options.groups * math.prod(options.counts)) > args.MAX_AXIS:
        raise ValueError(f"The displacements give {count} output channels; the limit is {args.MAX_AXIS}.")
    if axes == 2:
        return IMAGES.dot(a, b, **options._asdict())
    a, b = (to_channels_last(x, options.data_format) for x in (a, b))
    costs = VOLUMES.dot(a, b, **{name: getattr(options, name) for name in VOLUME_ATTRIBUTES})
    return from_channels_last(costs, options.data_format)


@public
def correlation(
    a: TensorLike,
    b: TensorLike,
    displacement: Displacement = 4,
    *,
    dilation: int = 1,
    groups: int = 1,
    normalize: Normalization = "mean",
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The cost volume of two feature maps over a window of displacements.

    Args:
      a: `[N, H, W, C]`, or volumes `[N, D, H, W, C]`.
      b: The same shape and type.
      displacement: A radius, or inclusive ranges `((y_lo, y_hi), (x_lo, x_hi))`; for volumes, three from z to x.
      dilation: The pixels in one step of displacement.
      groups: How many equal runs of channels are correlated separately.
      normalize: `"mean"` divides by the group's channel count, `"sqrt"` by its root, `"sum"` by 1.
      data_format: `"channels_first"` for `[N, C, H, W]`, in and out.
      name: A name for the operation.

    Returns:
      `[N, H, W, groups * Dy * Dx]`. Channel `(g * Dy + iy) * Dx + ix` is the dot product over group
      g of `a[p]` and `b[p + (y_lo + iy, x_lo + ix) * dilation]`, or 0 outside the image. For volumes the
      channel is `((g * Dz + iz) * Dy + iy) * Dx + ix`.

    >>> row = tf.reshape([1.0, 2.0, 4.0], [1, 1, 3, 1])
    >>> tf_warp_ops.correlation(row, row, ((0, 0), (-1, 0))).numpy().tolist()
    [[[[0.0, 1.0], [2.0, 4.0], [8.0, 16.0]]]]
    """
    a = args.tensor("a", a)
    axes = 3 if a.shape.rank == 5 else 2
    options = window_options(displacement, dilation, groups, normalize, data_format, axes)
    if a.shape.rank in (4, 5) and len(options.counts) != axes:
        raise ValueError(f"displacement must have {axes} ranges for a of shape {a.shape}, got {displacement!r}.")
    return _window_dot(a, b, options, ("a", "b"))


@public
def correlation_cost(
    input_a: TensorLike,
    input_b: TensorLike,
    kernel_size: int,
    max_displacement: int,
    stride_1: int,
    stride_2: int,
    pad: int,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """FlowNet's cost volume, with the arguments of TensorFlow Addons.

    Args:
      input_a: `[N, H, W, C]`.
      input_b: The same shape and type.
      kernel_size: The odd side k of the patches that are compared.
      max_displacement: In pixels. The window's radius is `r = max_displacement // stride_2`.
      stride_1: The step between outputs.
      stride_2: The step between displacements.
      pad: The zeros around the images.
      data_format: `"channels_first"` for `[N, C, H, W]`, in and out.
      name: A name for the operation.

    Returns:
      `[N, H', W', (2r + 1)^2]` with dy varying slowest: the mean product over a patch and the
      channels. `H' = ceil((H + 2 pad - 2 max_displacement - (k - 1)) / stride_1)`, and so is W'.

    >>> x = tf.ones([1, 8, 8, 3])
    >>> tf_warp_ops.correlation_cost(x, x, 1, 4, 2, 2, 4).shape.as_list()
    [1, 4, 4, 25]
    """
    return _window_dot(
        input_a,
        input_b,
        cost_options(kernel_size, max_displacement, stride_1, stride_2, pad, data_format),
        ("input_a", "input_b"),
    )
