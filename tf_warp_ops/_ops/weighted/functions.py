"""Sums and products of samples, without storing the samples."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import MAX_AXIS, choice, integer
from tf_warp_ops._core.checks import remainder, require
from tf_warp_ops._core.dtypes import cast, sum_type
from tf_warp_ops._core.forward_mode import ensure_shape
from tf_warp_ops._core.public import public
from tf_warp_ops._core.shapes import Dim, dims, with_batch_of
from tf_warp_ops._core.types import CHANNELS_LAST, Boundary, Indexing, TensorLike
from tf_warp_ops._ops.correlation.options import NORMALIZATIONS, Normalization
from tf_warp_ops._ops.sampling.calls import check_pixels
from tf_warp_ops._ops.weighted.options import MAX_LEVELS, Weighting
from tf_warp_ops._ops.weighted.primitives import DOT, SAMPLE


def weights_for(name: str, value: TensorLike, images: tf.Tensor) -> tf.Tensor:
    """Weights in the images' type if they have it, and otherwise in that of the sums."""
    weights = args.real(name, value, sum_type(images.dtype))
    return weights if weights.dtype == images.dtype else cast(weights, sum_type(images.dtype))


def _ranked(name: str, x: tf.Tensor, form: str, least: int, implied: int | None) -> tf.Tensor:
    """`x` with a known rank of `least` or more. `implied` is the rank that another argument gives it."""
    if x.shape.rank is None:
        if implied is None:
            raise ValueError(f"The rank of {name} is unknown; set it with tf.ensure_shape.")
        x = ensure_shape(x, [None] * implied)
    if len(x.shape) < least or x.shape[-1] not in (2, None):
        raise ValueError(f"{name} must have shape {form}, got {x.shape.as_list()}.")
    return x


def _check_groups(groups: Dim, name: str, images: tf.Tensor, coords: tf.Tensor) -> tf.Tensor:
    shape = dims(images)
    message = f"The {{}} groups must divide the channels of {name}; got {name} of shape {{}} and coords of shape {{}}."
    return require(images, [remainder(shape[3], groups)], message, groups, shape, dims(coords))


def sum_samples(images: tf.Tensor, coords: tf.Tensor, weights: tf.Tensor, options: Weighting) -> tf.Tensor:
    """`weighted_sample` of tensors that have been checked. The weights have the images' type or the coordinates'."""
    return SAMPLE(images, with_batch_of(coords, images), with_batch_of(weights, images), [], **options._asdict())


@public
def weighted_sample(
    images: TensorLike,
    coords: TensorLike,
    weights: TensorLike,
    *,
    boundary: Boundary = "constant",
    indexing: Indexing = "xy",
    name: str | None = None,
) -> tf.Tensor:
    """For each point and group of channels, a weighted sum of K bilinear samples, which are never stored.

    Args:
      images: `[N, H, W, C]`, whose channels fall into G consecutive groups.
      coords: `[N, ..., G, K, 2]`, in pixels. N may be 1 for all, here and in `weights`.
      weights: `[N, ..., G, K]`, used as given. Beside half images they may be float32.
      boundary: As in `sample`, with zeros as the constant.
      indexing: `"xy"` for components `(x, y)`, or `"ij"` for array order.
      name: A name for the operation.

    Returns:
      `[N, ..., C]`, where group g is the sum over k of `weights[g, k] * sample(images, coords[g, k])`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.weighted_sample(row, [[[[0.5, 0.0], [3.0, 0.0]]]], [[[2.0, 0.5]]]).numpy().tolist()
    [[7.0]]
    """
    options = Weighting(
        "groups", choice("boundary", boundary, args.BOUNDARIES), choice("indexing", indexing, args.INDEXINGS)
    )
    images = args.features("images", images, CHANNELS_LAST)
    weights = weights_for("weights", weights, images)
    coords = args.coordinates("coords", coords, images.dtype, images.shape.as_list()[1:3])
    coords = _ranked("coords", coords, "[N, ..., G, K, 2]", 4, weights.shape.rank and weights.shape.rank + 1)
    (batch, *size, _), samples = dims(images), dims(coords)[1:-1]
    coords = args.check_shape("coords", coords, [batch, *[None] * len(samples), 2], shared_batch=True)
    coords = check_pixels(coords, size, samples, options.boundary)
    weights = args.check_shape("weights", weights, [batch, *samples], shared_batch=True)
    return sum_samples(_check_groups(samples[-2], "images", images, coords), coords, weights, options)


@public
def correlation_at(
    a: TensorLike,
    b: TensorLike,
    coords: TensorLike,
    *,
    groups: int = 1,
    normalize: Normalization = "mean",
    boundary: Boundary = "constant",
    indexing: Indexing = "xy",
    name: str | None = None,
) -> tf.Tensor:
    """Each point's features times K bilinear samples of a feature map. With `reproject` it is a plane sweep.

    Args:
      a: `[N, ..., C]`.
      b: `[N, H, W, C]`.
      coords: `[N, ..., K, 2]`: the pixels of `b` that each point is compared with. N may be 1 for all.
      groups: How many consecutive groups of channels have a product of their own.
      normalize: `"mean"` or `"sqrt"` to divide by a group's channel count or its root, or `"sum"`.
      boundary: As in `sample`, with zeros as the constant.
      indexing: `"xy"` for components `(x, y)`, or `"ij"` for array order.
      name: A name for the operation.

    Returns:
      `[N, ..., K, groups]`.

    >>> row = tf.reshape([1.0, 2.0, 4.0, 8.0], [1, 1, 4, 1])
    >>> tf_warp_ops.correlation_at([[2.0]], row, [[[0.5, 0.0], [3.0, 0.0]]]).numpy().tolist()
    [[[3.0], [16.0]]]
    """
    options = Weighting(
        "shared",
        choice("boundary", boundary, args.BOUNDARIES),
        choice("indexing", indexing, args.INDEXINGS),
        integer("groups", groups, 1, MAX_AXIS),
        choice("normalize", normalize, NORMALIZATIONS),
    )
    b = args.features("b", b, CHANNELS_LAST)
    a = args.floats("a", args.tensor("a", a, b.dtype))
    if a.dtype != b.dtype:
        raise TypeError(f"a must have the type of b, {b.dtype.name}; got {a.dtype.name}.")
    coords = args.coordinates("coords", coords, b.dtype, b.shape.as_list()[1:3])
    coords = _ranked("coords", coords, "[N, ..., K, 2]", 3, a.shape.rank and a.shape.rank + 1)
    (batch, *size, channels), samples = dims(b), dims(coords)[1:-1]
    a = args.check_shape("a", a, [batch, *samples[:-1], channels])
    coords = args.check_shape("coords", coords, [batch, *[None] * len(samples), 2], shared_batch=True)
    coords = with_batch_of(check_pixels(coords, size, samples, options.boundary), b)
    return DOT(_check_groups(options.groups, "b", b, coords), coords, a, [], out_type=a.dtype, **options._asdict())


def _level_sizes(value: TensorLike, count: int | None) -> list[list[Dim]]:
    if isinstance(value, tf.Tensor) and count and not value.shape.is_fully_defined():
        value = ensure_shape(value, [count, 2])
    sizes = args.whole_numbers("level_sizes", value)
    pairs = isinstance(sizes, list) and all(
        isinstance(pair, list) and len(pair) == 2 and not any(isinstance(n, list) for n in pair) for pair in sizes
    )
    if not pairs or not 1 <= len(sizes) <= MAX_LEVELS:
        raise ValueError(f"level_sizes must hold 1 to {MAX_LEVELS} pairs (H, W), got {value!r}.")
    if any(isinstance(n, int) and not 0 <= n <= MAX_AXIS for pair in sizes for n in pair):
        raise ValueError(f"Each entry of level_sizes must be in [0, {MAX_AXIS}], got {sizes}.")
    return list(sizes)


@public
def deformable_attention(
    values: TensorLike,
    locations: TensorLike,
    weights: TensorLike,
    level_sizes: TensorLike,
    *,
    points_per_level: Sequence[int] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """The multi-scale deformable attention of Deformable DETR, with all levels in one kernel.

    Args:
      values: `[N, S, heads, C]`: the levels' pixels, row by row and level after level.
      locations: `[N, Q, heads, L, P, 2]`: `(x, y)` with each level spanning [0, 1], so that a pixel is
        `location * (W, H) - 0.5`. Outside is zero.
      weights: `[N, Q, heads, L, P]`, used as given; apply the softmax first.
      level_sizes: L pairs `(H, W)`, as a list or a tensor.
      points_per_level: For levels with different numbers of points, as in D-FINE. The axes L and P are then
        one axis of `sum(points_per_level)`.
      name: A name for the operation.

    Returns:
      `[N, Q, heads * C]`, summed over levels and points.

    >>> values = tf.reshape([1.0, 2.0, 4.0, 8.0, 16.0], [1, 5, 1, 1])
    >>> centres = tf.fill([1, 1, 1, 2, 1, 2], 0.5)
    >>> tf_warp_ops.deformable_attention(values, centres, tf.ones([1, 1, 1, 2, 1]), [(2, 2), (1, 1)]).numpy().tolist()
    [[[19.75]]]
    """
    values = args.check_shape("values, [N, S, heads, C],", args.floats("values", values), [None] * 4)
    locations = args.real("locations", locations, sum_type(values.dtype))
    batch, pixels, heads, _ = dims(values)
    counts: tuple[int, ...] = ()
    if points_per_level is None:
        sizes = _level_sizes(level_sizes, locations.shape[3] if locations.shape.rank == 6 else None)
        samples, layout = [len(sizes), None], "L, P"
    else:
        if not isinstance(listed := args.whole_numbers("points_per_level", points_per_level), list):
            raise TypeError(f"points_per_level must be a list of integers, got {points_per_level!r}.")
        counts = tuple(integer("Each entry of points_per_level", n, 0, MAX_AXIS) for n in listed)
        sizes, samples, layout = _level_sizes(level_sizes, len(counts)), [sum(counts)], "sum(points_per_level)"
        if len(counts) != len(sizes):
            raise ValueError(f"points_per_level {list(counts)} must have an entry for each of level_sizes {sizes}.")
    locations = args.coordinates("locations", locations, values.dtype, [n for size in sizes for n in size])
    flat = points_per_level is None and locations.shape.rank == 5
    hint = "Where the points of all levels share one axis, as in D-FINE, give points_per_level." if flat else ""
    expected = [batch, None, heads, *samples, 2]
    locations = args.check_shape(f"locations, [N, Q, heads, {layout}, 2],", locations, expected, hint=hint)
    weights = args.check_shape("weights", weights_for("weights", weights, values), dims(locations)[:-1])
    total = sum(height * width for height, width in sizes)
    message = "level_sizes hold {} pixels, but values of shape {} hold {}."
    values = require(values, [total - pixels], message, total, dims(values), pixels)
    return SAMPLE(values, locations, weights, sizes, **Weighting("levels", points_per_level=counts)._asdict())
