"""Deformable attention as a layer. Its locations are worked out in float32 under mixed precision."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import MAX_AXIS, integer
from tf_warp_ops._core.dtypes import sum_type
from tf_warp_ops._core.layer import Layer, listed_shapes, register
from tf_warp_ops._core.shapes import Dim, dims, reshape
from tf_warp_ops._core.stock import select
from tf_warp_ops._ops.weighted.functions import deformable_attention
from tf_warp_ops._stored.calls import widened

_check_shape = functools.partial(args.check_shape, always=True)


def _joined(maps: Sequence[tf.Tensor]) -> tf.Tensor:
    """The pixels of all levels `[N, H, W, ...]`, as `[N, S, ...]`."""
    shapes = [dims(x) for x in maps]
    return tf.concat([reshape(x, [n, h * w, *rest]) for x, (n, h, w, *rest) in zip(maps, shapes, strict=True)], 1)


def _pixel_mask(name: str, mask: Any, batch: Dim, sizes: Sequence[Sequence[Dim]]) -> tf.Tensor:
    """`[N, S]`, from that or from a list with each level's mask, in which None is all true."""
    if not isinstance(mask, list | tuple):
        return tf.cast(_check_shape(name, args.real(name, mask), [batch, sum(h * w for h, w in sizes)]), tf.bool)
    if len(mask) != len(sizes):
        raise ValueError(f"{name} must list a mask for each of the {len(sizes)} feature maps, got {len(mask)}.")
    return _joined(
        [
            tf.ones([batch, *size], tf.bool) if x is None else _check_shape(name, tf.cast(x, tf.bool), [batch, *size])
            for x, size in zip(mask, sizes, strict=True)
        ]
    )


@register
class DeformableAttention(Layer):
    """Deformable DETR's attention module, called on `[queries, reference_points, *feature_maps]`.

    `queries` is `[N, Q, D]`, and so is the result. Each feature map is `[N, H, W, C]`. `reference_points` is
    `[N, Q, 2]`, or `[N, Q, levels, 2]` for each level's own, as `(x, y)` in [0, 1]; offsets from those are in pixels
    of each level. With a last axis of 4 they are boxes `(cx, cy, w, h)`, and offsets are relative to their size.

    `points` is the number that each head samples in each level, or a list with one for each level, as in D-FINE.
    A call's `padding_mask` is true where a pixel is padding, which then counts as zeros. It is `[N, S]` over the
    pixels of all levels, or a list of `[N, H, W]`. Keras's own masks of the feature maps are followed too.

    It holds four `Dense` layers with the authors' names and initialisation: `sampling_offsets`,
    `attention_weights`, `value_proj` and `output_proj`.

    >>> maps = [tf.ones([1, 8, 8, 16]), tf.ones([1, 4, 4, 16])]
    >>> layer = tf_warp_ops.layers.DeformableAttention(heads=4)
    >>> layer([tf.ones([1, 5, 16]), tf.fill([1, 5, 2], 0.5), *maps]).shape.as_list()
    [1, 5, 16]
    """

    heads: int
    points: int | Sequence[int]

    def __init__(self, heads: int = 8, points: int | Sequence[int] = 4, **kwargs: Any) -> None:
        counts = tf.nest.map_structure(
            lambda n: integer("points", n, 1, MAX_AXIS), args.whole_numbers("points", points)
        )
        super().__init__({"heads": integer("heads", heads, 1, MAX_AXIS), "points": counts}, **kwargs)

    @property
    def dtype_policy(self) -> Any:
        return super().dtype_policy  # type: ignore[misc]

    @dtype_policy.setter
    def dtype_policy(self, policy: Any) -> None:
        tf.keras.layers.Layer.dtype_policy.fset(self, policy)  # type: ignore[attr-defined]
        if self.built:
            for layer in (self.attention_weights, self.value_proj, self.output_proj):
                layer.dtype_policy = self.dtype_policy

    def _counts(self, levels: int) -> list[int]:
        """The points of each level."""
        counts = [self.points] * levels if isinstance(self.points, int) else list(self.points)
        if len(counts) != levels:
            raise ValueError(f"points {counts} must have an entry for each of the {levels} feature maps.")
        return counts

    def _first_offsets(self, counts: Sequence[int]) -> Any:
        """Each head looks along its own direction, and its points lie on the squares of radius 1, 2 and so on."""
        angles = 2 * np.pi * np.arange(self.heads) / self.heads
        directions = np.stack([np.cos(angles), np.sin(angles)], -1)
        directions /= np.abs(directions).max(-1, keepdims=True)
        radii = np.concatenate([np.arange(1, count + 1) for count in counts])
        return tf.keras.initializers.Constant((directions[:, None] * radii[:, None]).ravel().tolist())

    def build(self, input_shape: Any) -> None:
        shapes = listed_shapes(input_shape)
        ranks = [len(shape) for shape in shapes]
        if len(shapes) < 3 or ranks[0] != 3 or ranks[1] not in (3, 4) or set(ranks[2:]) != {4}:
            raise ValueError(
                "DeformableAttention takes [queries, reference_points, *feature_maps], of shapes [N, Q, D], "
                f"[N, Q(, levels), 2 or 4] and [N, H, W, C]; got {shapes}."
            )
        queries, _, *maps = shapes
        depth, channels = queries[-1], {shape[-1] for shape in maps}
        if depth is None or depth % self.heads or len(channels) > 1 or None in channels:
            raise ValueError(
                f"heads ({self.heads}) must divide the known depth of queries, and the feature maps must have one "
                f"known number of channels; got queries of shape {queries} and feature maps of shapes {maps}."
            )

        def dense(name: str, inputs: int | None, units: int, **how: Any) -> Any:
            layer = tf.keras.layers.Dense(
                units, name=name, trainable=self.trainable, **{"dtype": self.dtype_policy} | how
            )
            layer.build((None, None, inputs))
            return layer

        counts, wide = self._counts(len(maps)), sum_type(tf.as_dtype(self.compute_dtype)).name
        self._levels, samples, first = len(maps), self.heads * sum(counts), self._first_offsets(counts)
        self.sampling_offsets = dense(
            "sampling_offsets", depth, 2 * samples, kernel_initializer="zeros", bias_initializer=first, dtype=wide
        )
        self.attention_weights = dense("attention_weights", depth, samples, kernel_initializer="zeros")
        self.value_proj = dense("value_proj", channels.pop(), depth)
        self.output_proj = dense("output_proj", depth, depth)
        self.built = True

    def _locations(self, queries: tf.Tensor, references: tf.Tensor, sizes: Sequence[Sequence[Dim]]) -> tf.Tensor:
        """`[N, Q, heads, samples, 2]`."""
        (batch, count, _), counts = dims(queries), self._counts(len(sizes))
        references = widened(references) if self.is_migrated else references
        dtype = sum_type(tf.as_dtype(self.compute_dtype))
        references = args.coordinates("reference_points", references, dtype, tf.nest.flatten(sizes))
        shape, parts = references.shape.as_list(), references.shape[-1]
        if parts not in (2, 4) or len(shape) < 3 or shape[2:-1] not in ([], [1], [len(sizes)]):
            raise ValueError(
                f"reference_points must have shape [N, Q, 2 or 4] or [N, Q, {len(sizes)}, 2 or 4], got {shape}."
            )
        references = _check_shape("reference_points", references, [batch, count, *shape[2:]])
        references = reshape(references, [batch * count, 1, dims(references)[2] if len(shape) == 4 else 1, parts])
        level = np.repeat(np.arange(len(sizes)), counts)
        if references.shape[2] != 1:
            references = tf.gather(references, level, axis=2)
        offsets = reshape(tf.cast(self.sampling_offsets(queries), dtype), [batch * count, self.heads, len(level), 2])
        if parts == 2:
            offsets /= tf.cast(tf.gather(tf.stack([[w, h] for h, w in sizes]), level), dtype)
        else:
            offsets *= references[..., 2:] / (2 * np.repeat(counts, counts)[:, None])
        return reshape(references[..., :2] + offsets, [batch, count, self.heads, len(level), 2])

    def call(self, inputs: Any, padding_mask: Any = None, mask: Any = None) -> tf.Tensor:
        queries, references, *maps = (tf.convert_to_tensor(x) for x in inputs)
        if len(maps) != self._levels:
            raise ValueError(f"This DeformableAttention was built for {self._levels} feature maps, got {len(maps)}.")
        batch, _, depth = dims(queries)
        maps = [
            _check_shape("Each feature map", tf.cast(x, self.compute_dtype), [batch, None, None, None]) for x in maps
        ]
        sizes = [dims(x)[1:3] for x in maps]
        values = self.value_proj(_joined(maps))
        zero = tf.constant(0, values.dtype)
        if padding_mask is not None:
            values = select(tf.expand_dims(_pixel_mask("padding_mask", padding_mask, batch, sizes), -1), zero, values)
        if mask is not None and any(each is not None for each in mask[2:]):
            values = select(tf.expand_dims(_pixel_mask("mask", mask[2:], batch, sizes), -1), values, zero)
        values = reshape(values, [batch, dims(values)[1], self.heads, depth // self.heads])

        locations = self._locations(queries, references, sizes)
        logits = reshape(self.attention_weights(queries), dims(locations)[:-1])
        weights = tf.nn.softmax(tf.cast(logits, locations.dtype))
        counts = self._counts(len(maps))
        return self.output_proj(deformable_attention(values, locations, weights, sizes, points_per_level=counts))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask and mask[0]

    def compute_output_shape(self, input_shape: Any) -> Any:
        return tuple(listed_shapes(input_shape)[0])
