"""Deformable convolution: a weighted sample for each tap, then a matrix product, or one op that does both."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import choice, choices, integer
from tf_warp_ops._core.capabilities import (
    capabilities,
    is_bound_for_gpu,
    is_portable,
    is_traced_for_xla,
    may_be_converted,
    purpose,
)
from tf_warp_ops._core.checks import remainder, require
from tf_warp_ops._core.dtypes import SHORT_SUM, cast
from tf_warp_ops._core.exact import moved, plus
from tf_warp_ops._core.gradients import custom_gradient
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import (
    Dim,
    dims,
    from_channels_last,
    known,
    maximum,
    minimum,
    positions,
    reshape,
    to_channels_last,
)
from tf_warp_ops._core.stock import filled, multipliable, opaque_zero
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat, TensorLike
from tf_warp_ops._ops.deform.primitives import CONVOLVE
from tf_warp_ops._ops.weighted import onnx
from tf_warp_ops._ops.weighted.functions import sum_samples, weights_for
from tf_warp_ops._ops.weighted.options import Weighting

Pair: TypeAlias = int | Sequence[int]
NamedPadding: TypeAlias = Literal["same", "valid"]
Padding: TypeAlias = NamedPadding | Pair

MAX_STEP = 2**15
_BLOCK_ROWS = 2**14
_GAINFUL_PARTS, _LEAST_PART_ROWS, _MOST_SPLIT_KERNEL = range(16, 33), 1024, 2**20
# The fused op samples anew for every 64 filters, and its gradient holds a kernel for each image.
_MOST_FUSED_FILTERS, _LEAST_FUSED_PIXELS = 64, 1024
_PADDINGS: dict[str, NamedPadding] = choices(NamedPadding)


def pair(name: str, value: Pair, least: int) -> tuple[int, int]:
    both = list(value) if isinstance(value, Sequence) else [value, value]
    if len(both) != 2:
        raise ValueError(f"{name} must be a number or a pair, got {value!r}.")
    return integer(name, both[0], least, MAX_STEP), integer(name, both[1], least, MAX_STEP)


def check_padding(padding: Padding) -> NamedPadding | tuple[int, int]:
    return choice("padding", padding, _PADDINGS) if isinstance(padding, str) else pair("padding", padding, 0)


class Axis(NamedTuple):
    """A convolution's geometry along one axis."""

    taps: Dim
    stride: int
    dilation: int
    before: Dim
    after: Dim
    outputs: Dim


def geometry(size: Sequence[Dim], taps: Sequence[Dim], strides: Pair, padding: Padding, dilations: Pair) -> list[Axis]:
    padded, axes = check_padding(padding), []
    steps = zip(size, taps, pair("strides", strides, 1), pair("dilations", dilations, 1), strict=True)
    for i, (n, k, stride, dilation) in enumerate(steps):
        span = (k - 1) * dilation + 1
        total: Dim = 0 if isinstance(padded, str) else 2 * padded[i]
        if padded == "same":
            total = maximum(((n + stride - 1) // stride - 1) * stride + span - n, 0)
        outputs = maximum(n + total - span + stride, 0) // stride
        axes.append(Axis(k, stride, dilation, total // 2, total - total // 2, outputs))
    return axes


def check_fits(images: Any, size: Sequence[Dim], axes: Sequence[Axis]) -> tf.Tensor:
    """`images`, unless the kernel is larger than they are with their padding. Empty ones give an empty result."""
    faults = [minimum(n, 1) * (1 - minimum(axis.outputs, 1)) for n, axis in zip(size, axes, strict=True)]
    spans = [(axis.taps - 1) * axis.dilation + 1 for axis in axes]
    return require(
        images, faults, "The kernel spans {} pixels, which do not fit images of size {}.", spans, size, always=True
    )


def _tap_positions(rows: Axis, columns: Axis, groups: Dim, zero: Dim) -> list[tf.Tensor]:
    """Integers whose sum is where each tap of each output reads without an offset, `[1, H', W', groups * taps * 2]`."""
    channel = tf.range(groups * rows.taps * columns.taps * 2)
    is_x, tap = tf.math.floormod(channel, 2), tf.math.floormod(channel // 2, rows.taps * columns.taps)
    y, x = (tf.expand_dims(index, -1) for index in positions([rows.outputs, columns.outputs], tf.int32, zero))
    return [
        (y * rows.stride - rows.before + tap // columns.taps * rows.dilation) * (1 - is_x),
        (x * columns.stride - columns.before + tf.math.floormod(tap, columns.taps) * columns.dilation) * is_x,
    ]


def _by_tap(x: tf.Tensor, count: Dim, groups: Dim, taps: Dim, depth: int) -> tf.Tensor:
    """From the order `[count, groups, taps, depth]` to `[count, taps, groups, depth]`."""
    if isinstance(groups, int) and groups == 1:
        return x
    return tf.transpose(reshape(x, [count, groups, taps, depth]), [0, 2, 1, 3])


def _parts(columns: tf.Tensor, upstream: tf.Tensor) -> int:
    """Into how many sums to split the kernel's gradient. A small one cannot fill a GPU, and XLA does not split it."""
    *batch, rows, depth, filters = known([*dims(columns), dims(upstream)[-1]])
    if batch or not (rows and depth and filters) or depth * filters > _MOST_SPLIT_KERNEL:
        return 1
    if columns.dtype != tf.float32 or not (is_bound_for_gpu() and is_traced_for_xla()):
        return 1
    return next((n for n in _GAINFUL_PARTS if rows % n == 0 and rows // n >= _LEAST_PART_ROWS), 1)


def _summed_over_rows(columns: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    parts = _parts(columns, upstream)
    if parts == 1:
        return tf.matmul(columns, upstream, transpose_a=True)
    left, right = (reshape(x, [parts, dims(x)[0] // parts, dims(x)[1]]) for x in (columns, upstream))
    return tf.reduce_sum(tf.matmul(left, right, transpose_a=True), 0)


@custom_gradient
def _frugal_product(columns: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """`tf.matmul`, whose backward pass is done with the columns before it makes their gradient, which is as large."""

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        to_kernel = _summed_over_rows(columns, upstream)
        with tf.control_dependencies([to_kernel]):
            return tf.matmul(upstream, kernel, transpose_b=True), to_kernel

    if columns.dtype != tf.float32 or not is_bound_for_gpu():
        return tf.matmul(columns, kernel), gradient
    # The fastest TF32 products need the depth to be last in both factors. Grappler would undo a bare transposition.
    *batch, depth, filters = dims(kernel)
    turned = reshape(tf.linalg.matrix_transpose(kernel[tf.newaxis]), [*batch, filters, depth])
    return tf.matmul(columns, turned, transpose_b=True), gradient


def _blocks(count: Dim) -> int:
    """Into how many equal blocks to cut the rows of a product. On a CPU, the kernel's gradient adds them in turn."""
    if not isinstance(count, int) or count <= 2 * _BLOCK_ROWS or is_bound_for_gpu() or may_be_converted():
        return 1
    return next((n for n in range(count // _BLOCK_ROWS, 64 * count // _BLOCK_ROWS) if count % n == 0), 1)


def _multiply(columns: tf.Tensor, kernel: tf.Tensor, count: Dim, groups: Dim) -> tf.Tensor:
    """`[count, taps, C]` times the kernel, as `[count, filters]`."""
    height, width, each, filters = dims(kernel)
    depth, blocks = height * width * each, _blocks(count)
    columns, kernel = (multipliable(x, depth) for x in (columns, kernel))
    is_grouped = known([groups]) != [1]
    if is_grouped:
        columns = tf.transpose(reshape(columns, [count, height * width, groups, each]), [2, 0, 1, 3])
        kernel = tf.transpose(reshape(kernel, [depth, groups, filters // groups]), [1, 0, 2])
    batch = [groups] if is_grouped else []
    kernel = reshape(kernel, [*batch, depth, filters // groups])
    if blocks > 1:
        batch, kernel = [*batch, blocks], tf.stack([kernel] * blocks, -3)
    matmul = tf.matmul if tf.executing_eagerly() or is_portable() else _frugal_product
    products = matmul(reshape(columns, [*batch, count // blocks, depth]), kernel)
    return tf.transpose(reshape(products, [groups, count, filters // groups]), [1, 0, 2]) if is_grouped else products


def _is_faster_fused(dtype: tf.DType, kernel: Sequence[Dim], groups: Dim, offset_groups: Dim, pixels: Dim) -> bool:
    """Whether tensor cores can take the samples as they are made, in whole pieces of 16 bytes, and gain by it."""
    height, width, channels, filters, convolution_groups, sample_groups = known([*kernel, groups, offset_groups])
    if not (height and width and channels and filters and sample_groups) or convolution_groups != 1 or dtype.size > 4:
        return False
    is_whole = not (channels // sample_groups * dtype.size % 16 or filters * dtype.size % 16)
    is_large = not isinstance(pixels, int) or pixels >= _LEAST_FUSED_PIXELS
    fits = is_whole and is_large and filters <= _MOST_FUSED_FILTERS and height * width * channels <= SHORT_SUM
    return fits and capabilities().tensor_cores and is_bound_for_gpu() and not is_portable()


@public
def deform_conv2d(
    images: TensorLike,
    offsets: TensorLike,
    kernel: TensorLike,
    mask: TensorLike | None = None,
    *,
    strides: Pair = 1,
    padding: Padding = "same",
    dilations: Pair = 1,
    data_format: DataFormat = CHANNELS_LAST,
    name: str | None = None,
) -> tf.Tensor:
    """Deformable convolution, with a mask (DCNv2) or without (DCNv1). Zero offsets give `tf.nn.conv2d`.

    Args:
      images: `[N, H, W, C]`.
      offsets: `[N, H', W', G * kh * kw * 2]`, in pixels and in torchvision's order: channel
        `2 * ((g * kh + i) * kw + j)` moves tap (i, j) of offset group g down, and the next moves it right.
      kernel: `[kh, kw, C / groups, filters]`, as in Keras. G and `groups` both follow from the shapes, and
        are independent.
      mask: `[N, H', W', G * kh * kw]`, which multiplies the samples as given; apply the sigmoid first.
      strides: A number, or a pair for rows and columns.
      padding: `"same"` or `"valid"` as in TensorFlow, or a number or pair of zeros on each side as in PyTorch.
      dilations: A number or a pair.
      data_format: `"channels_first"` for images, offsets, mask and result of `[N, C, H, W]`.
      name: A name for the operation.

    Returns:
      `[N, H', W', filters]`. On a GPU the product follows TensorFlow's TF32 switch, as `tf.nn.conv2d` does.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> right = tf.broadcast_to([0.0, 0.5], [1, 1, 4, 2])
    >>> tf_warp_ops.deform_conv2d(row, right, tf.fill([1, 1, 1, 1], 2.0)).numpy().ravel().tolist()
    [3.0, 6.0, 12.0, 8.0]
    """
    data_format = choice("data_format", data_format, args.DATA_FORMATS)
    images = to_channels_last(args.features("images", images, data_format), data_format)
    offsets = args.image("offsets", args.offsets("offsets", offsets, images.dtype), data_format, only=2)
    offsets = to_channels_last(offsets, data_format)
    kernel = args.check_shape(
        "kernel, [kh, kw, C / groups, filters],", args.real("kernel", kernel, images.dtype), [None] * 4
    )
    batch, *size, channels = image_shape = dims(images)
    *window, each, filters = kernel_shape = dims(kernel)
    taps, groups = window[0] * window[1], channels // maximum(each, 1)
    kernel = require(
        kernel,
        [1 - minimum(taps * groups, 1), groups * each - channels, remainder(filters, groups)],
        "kernel must be [kh, kw, C / groups, filters], with groups dividing C and filters; "
        "got shape {} for images, with channels last, of shape {}.",
        kernel_shape,
        image_shape,
        always=True,
    )
    rows, columns = geometry(size, window, strides, padding, dilations)
    images = check_fits(images, size, [rows, columns])
    grid, offsets_shape = [batch, rows.outputs, columns.outputs], dims(offsets)
    offset_groups = maximum(offsets_shape[3] // maximum(2 * taps, 1), 1)
    differences = [n - m for n, m in zip(offsets_shape, [*grid, offset_groups * taps * 2], strict=True)]
    offsets = require(
        offsets,
        [remainder(channels, offset_groups), *differences],
        "offsets must be [N, H', W', G * kh * kw * 2], with G dividing C and [N, H', W'] = {}, but have, with "
        "channels last, the shape {} for images of shape {} and a kernel of shape {}.",
        grid,
        offsets_shape,
        image_shape,
        kernel_shape,
        always=True,
    )
    if mask is not None:
        mask = to_channels_last(args.image("mask", weights_for("mask", mask, images), data_format, only=2), data_format)
        mask = args.check_shape(
            "mask", mask, [*grid, offset_groups * taps], hint="Channels are last here.", always=True
        )
    if purpose() == "onnx":
        how = {name + "s": [getattr(axis, name) for axis in (rows, columns)] for name in ("stride", "dilation")}
        how["pads"] = [rows.before, columns.before, rows.after, columns.after]
        result = onnx.deform_conv(images, offsets, kernel, mask, group=groups, offset_group=offset_groups, **how)
        if result is not None:
            return from_channels_last(result, data_format)

    points, count = rows.outputs * columns.outputs * taps, batch * rows.outputs * columns.outputs
    zero, shape = opaque_zero(images), [batch, points, offset_groups, 1]
    if mask is None:
        weights = filled(shape, 1, images.dtype, zero)
    else:
        weights = reshape(_by_tap(mask, count, offset_groups, taps, 1), shape)
    coords = moved(
        plus(offsets, _tap_positions(rows, columns, offset_groups, zero)),
        lambda x: reshape(_by_tap(x, count, offset_groups, taps, 2), [*shape, 2]),
    )
    if _is_faster_fused(images.dtype, kernel_shape, groups, offset_groups, rows.outputs * columns.outputs):
        by_tap = [*grid, taps, offset_groups]
        kernel = reshape(cast(kernel, images.dtype), [1, taps, channels, filters])
        result = CONVOLVE(images, reshape(coords, [*by_tap, 2]), reshape(weights, by_tap), kernel)
        return from_channels_last(result, data_format)
    # Stock half-precision products on a CPU also add in half precision.
    dtype = images.dtype if is_bound_for_gpu() and not is_portable() else offsets.dtype
    wide = cast(images, dtype)
    samples = sum_samples(wide, coords, weights_for("mask", weights, wide), Weighting(indexing="ij"))
    result = reshape(_multiply(samples, cast(kernel, dtype), count, groups), [*grid, filters])
    return from_channels_last(cast(result, images.dtype), data_format)
