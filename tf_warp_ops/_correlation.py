"""Cost volumes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_warp_ops import _arguments as args
from tf_warp_ops._arguments import TensorLike, choice, integer, public, words
from tf_warp_ops._backend import backend
from tf_warp_ops._options import CHANNELS_LAST, Lookup, Resizing, Window
from tf_warp_ops._shapes import channel_axis, dims, from_channels_last, spatial, to_channels_last

NORMALIZATIONS = words("mean", "sqrt", "sum")
WINDOW_ORDERS = words("xy", "yx")
MAX_STEP = 2**15


def _features(name: str, value: TensorLike, data_format: str, like: tf.Tensor | None = None) -> tf.Tensor:
    x = args.floats(name, args.tensor(name, value, None if like is None else like.dtype))
    if like is not None and x.dtype != like.dtype:
        raise TypeError(f"{name} must have the type of the first feature map, {like.dtype.name}; got {x.dtype.name}.")
    return args.image(name, x, data_format, only=2)


def _window_dot(a: TensorLike, b: TensorLike, how: Window, names: tuple[str, str]) -> tf.Tensor:
    a = _features(names[0], a, how.data_format)
    b = args.check_shape(names[1], _features(names[1], b, how.data_format, a), a.shape.as_list())
    shape = a.shape.as_list()
    channels = shape[channel_axis(how.data_format)]
    if channels is not None and channels % how.groups:
        raise ValueError(f"groups must divide the channel count {channels}, got {how.groups}.")
    size = spatial(shape, how.data_format)
    if how.margin and any(n is not None and n <= 2 * how.margin for n in size):
        raise ValueError(
            f"No output fits an image of size {size}: "
            f"max_displacement and kernel_size reach {how.margin} further than pad on each side."
        )
    y_low, y_high, x_low, x_high = how.window
    if (count := how.groups * (y_high - y_low + 1) * (x_high - x_low + 1)) > args.MAX_AXIS:
        raise ValueError(f"The displacements give {count} output channels; the limit is {args.MAX_AXIS}.")
    return backend().window_dot(a, b, how)


def _displacements(displacement: Any) -> tuple[int, int, int, int]:
    given = args.whole_numbers("displacement", displacement)
    if not isinstance(given, list):
        radius = integer("displacement", given, 0, MAX_STEP)
        return -radius, radius, -radius, radius
    if len(given) != 2 or not all(isinstance(pair, list) and len(pair) == 2 for pair in given):
        raise ValueError(f"displacement must be a radius or ((y_lo, y_hi), (x_lo, x_hi)), got {displacement!r}.")
    y_low, y_high, x_low, x_high = (integer("displacement", n, -MAX_STEP, MAX_STEP) for pair in given for n in pair)
    if y_low > y_high or x_low > x_high:
        raise ValueError(f"Each range of displacement must have lo <= hi, got {displacement!r}.")
    return y_low, y_high, x_low, x_high


def window_options(displacement: Any, dilation: int, groups: int, normalize: str, data_format: str) -> Window:
    return Window(
        _displacements(displacement),
        integer("dilation", dilation, 1, MAX_STEP),
        integer("groups", groups, 1, args.MAX_AXIS),
        choice("normalize", normalize, NORMALIZATIONS),
        choice("data_format", data_format, args.DATA_FORMATS),
    )


@public("Correlation")
def correlation(
    a: TensorLike,
    b: TensorLike,
    displacement: int | Sequence[Sequence[int]] = 4,
    *,
    dilation: int = 1,
    groups: int = 1,
    normalize: str = "mean",
    data_format: str = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """The cost volume of two feature maps over a window of displacements.

    Args:
      a: `[N, H, W, C]`.
      b: The same shape and type.
      displacement: A radius, or inclusive ranges `((y_lo, y_hi), (x_lo, x_hi))`.
      dilation: The pixels in one step of displacement.
      groups: How many equal runs of channels are correlated separately.
      normalize: `"mean"` divides by the group's channel count, `"sqrt"` by its root, `"sum"` by 1.
      data_format: `"channels_first"` for `[N, C, H, W]`, in and out.
      name: A name for the operation.

    Returns:
      `[N, H, W, groups * Dy * Dx]`. Channel `(g * Dy + iy) * Dx + ix` is the dot product over group
      g of `a[p]` and `b[p + (y_lo + iy, x_lo + ix) * dilation]`, or 0 outside the image.

    >>> row = tf.reshape([1.0, 2.0, 4.0], [1, 1, 3, 1])
    >>> tf_warp_ops.correlation(row, row, ((0, 0), (-1, 0))).numpy().tolist()
    [[[[0.0, 1.0], [2.0, 4.0], [8.0, 16.0]]]]
    """
    return _window_dot(a, b, window_options(displacement, dilation, groups, normalize, data_format), ("a", "b"))


def cost_options(
    kernel_size: int, max_displacement: int, stride_1: int, stride_2: int, pad: int, data_format: str
) -> Window:
    kernel = integer("kernel_size", kernel_size, 1, MAX_STEP)
    if kernel % 2 == 0:
        raise ValueError(f"kernel_size must be odd, got {kernel}.")
    reach, dilation = (
        integer("max_displacement", max_displacement, 0, MAX_STEP),
        integer("stride_2", stride_2, 1, MAX_STEP),
    )
    radius, margin = reach // dilation, reach + kernel // 2 - integer("pad", pad, 0, args.MAX_AXIS)
    return Window(
        (-radius, radius, -radius, radius),
        dilation,
        1,
        "mean",
        choice("data_format", data_format, args.DATA_FORMATS),
        kernel,
        integer("stride_1", stride_1, 1, args.MAX_AXIS),
        margin,
    )


@public("CorrelationCost")
def correlation_cost(
    input_a: TensorLike,
    input_b: TensorLike,
    kernel_size: int,
    max_displacement: int,
    stride_1: int,
    stride_2: int,
    pad: int,
    data_format: str = CHANNELS_LAST,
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


def _halve(x: tf.Tensor) -> tf.Tensor:
    """2 x 2 average pooling: half-pixel resizing by exactly two, which unlike TensorFlow's pooling takes every type."""
    height, width = dims(x)[1:3]
    size = [height // 2, width // 2]
    even = x[:, : 2 * size[0], : 2 * size[1]]
    if all(isinstance(n, int) and n > 0 for n in size):
        return backend().resize(even, size, Resizing("linear", "half_pixel", False, CHANNELS_LAST))
    # Slices also cope with a level that rounds down to nothing.
    return tf.add_n([even[:, i::2, j::2] for i in (0, 1) for j in (0, 1)]) / 4


@public("CorrelationLookup")
def correlation_lookup(
    a: TensorLike,
    b: TensorLike,
    coords: TensorLike,
    radius: int = 4,
    levels: int = 4,
    *,
    window_order: str = "xy",
    data_format: str = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """RAFT's pyramid lookup, computed on demand, in memory linear in the number of pixels.

    Args:
      a: `[N, H, W, C]`.
      b: `[N, H', W', C]`, which is average-pooled 2 x 2 for each further level; or a list of the
        levels, ready-made, whose length then replaces the default `levels`.
      coords: `[N, H, W, 2]`: the `(x, y)` in `b` that each pixel of `a` looks around.
      radius: Of each level's window.
      levels: Of the pyramid.
      window_order: `"xy"` if x varies slowest in a window (RAFT), or `"yx"` (SMURF).
      data_format: `"channels_first"` for feature maps and a result of `[N, C, H, W]`.
      name: A name for the operation.

    Returns:
      `[N, H, W, levels * (2 radius + 1)^2]`, level by level: for each offset d,
      `a[p] . sample(b_l, coords[p] / 2^l + d) / sqrt(C)`.

    >>> x = tf.ones([1, 16, 16, 4])
    >>> coords = tf_warp_ops.flow_to_coords(tf.zeros([1, 16, 16, 2]))
    >>> tf_warp_ops.correlation_lookup(x, x, coords).shape.as_list()
    [1, 16, 16, 324]
    """
    data_format = choice("data_format", data_format, args.DATA_FORMATS)
    radius, levels = integer("radius", radius, 0, 1024), integer("levels", levels, 1, 31)
    window_order = choice("window_order", window_order, WINDOW_ORDERS)
    a = to_channels_last(_features("a", a, data_format), data_format)
    ready_made = isinstance(b, list | tuple) and len(b) > 0 and len(args.tensor("b", b[0]).shape.dims or [0] * 4) == 4
    if ready_made:
        if levels not in (4, len(b)):
            raise ValueError(f"levels is {levels}, but b is a list of {len(b)}.")
        levels = integer("The length of b", len(b), 1, 31)
    pyramid = [
        to_channels_last(_features("b", level, data_format, a), data_format) for level in (b if ready_made else [b])
    ]
    batch, height, width, channels = a.shape.as_list()
    pyramid = [args.check_shape("b, with channels last,", level, [batch, None, None, channels]) for level in pyramid]
    while len(pyramid) < levels:
        pyramid.append(_halve(pyramid[-1]))
    coords = args.coordinates("coords", coords, a.dtype, pyramid[0].shape.as_list()[1:3])
    coords = args.check_shape("coords", coords, [batch, height, width, 2], shared_batch=True)
    windows = [
        backend().lookup_dot(a, level, coords, Lookup(radius, i, window_order)) for i, level in enumerate(pyramid)
    ]
    return from_channels_last(tf.concat(windows, -1), data_format)
