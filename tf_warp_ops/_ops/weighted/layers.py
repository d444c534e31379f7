"""The deformable layers, which have weights. Their offsets are predicted and kept in float32 under mixed precision."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import MAX_AXIS, choice, integer
from tf_warp_ops._core.layer import check_keras_backend, register
from tf_warp_ops._core.shapes import (
    channel_axis,
    dims,
    from_channels_last,
    image_shape,
    reshape,
    spatial,
    sum_type,
    to_channels_last,
)
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat
from tf_warp_ops._ops.weighted.convolution import Padding, Pair, check_padding, deform_conv2d, geometry, pair
from tf_warp_ops._ops.weighted.functions import deformable_attention

# Conv2D's arguments that are Keras objects, by the module that gets and serialises each.
_OBJECTS = {
    "activation": "activations",
    "kernel_initializer": "initializers",
    "bias_initializer": "initializers",
    "kernel_regularizer": "regularizers",
    "bias_regularizer": "regularizers",
    "activity_regularizer": "regularizers",
    "kernel_constraint": "constraints",
    "bias_constraint": "constraints",
}


def _shapes(shape: Any) -> list[list[int | None]]:
    """The shapes of a list of inputs, or of a single one."""
    several = not isinstance(shape, tf.TensorShape) and not all(n is None or isinstance(n, int) for n in shape)
    return [list(each) for each in (shape if several else [shape])]


@register
class DeformConv2D(tf.keras.layers.Layer):
    """`Conv2D` whose taps move. It takes `Conv2D`'s arguments, and `padding` may also be a number or a pair.

    Called on images, it predicts its own offsets, and if `modulated` a mask, with a plain convolution of the same
    geometry. That starts at zero, so the taps start in place and the mask, a sigmoid, at one half. Its channels
    are those of mmcv's `conv_offset`: the offsets, then the mask's logits. Called on `[images, offsets]` or
    `[images, offsets, mask]`, it uses those as `deform_conv2d` does, and has no such weights.

    The weights are `kernel`, `bias`, `offset_kernel` and `offset_bias`, in that order.

    >>> tf_warp_ops.layers.DeformConv2D(8, 3, padding="same", offset_groups=2)(tf.ones([1, 6, 6, 4])).shape.as_list()
    [1, 6, 6, 8]
    """

    def __init__(
        self,
        filters: int,
        kernel_size: Pair,
        strides: Pair = (1, 1),
        padding: Padding = "valid",
        data_format: DataFormat | None = None,
        dilation_rate: Pair = (1, 1),
        groups: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        offset_groups: int = 1,
        modulated: bool = True,
        **kwargs: Any,
    ) -> None:
        given = locals()
        check_keras_backend()
        kwargs["autocast"] = False
        super().__init__(**kwargs)
        for name, module in _OBJECTS.items():
            setattr(self, name, getattr(tf.keras, module).get(given[name]))
        self.filters, self.groups = integer("filters", filters, 1, MAX_AXIS), integer("groups", groups, 1, MAX_AXIS)
        self.kernel_size, self.strides = pair("kernel_size", kernel_size, 1), pair("strides", strides, 1)
        self.padding, self.dilation_rate = check_padding(padding), pair("dilation_rate", dilation_rate, 1)
        self.data_format = choice("data_format", data_format or tf.keras.backend.image_data_format(), args.DATA_FORMATS)
        self.use_bias, self.modulated = args.flag("use_bias", use_bias), args.flag("modulated", modulated)
        self.offset_groups = integer("offset_groups", offset_groups, 1, MAX_AXIS)
        if self.filters % self.groups:
            raise ValueError(f"groups must divide filters, got {groups} and {filters}.")

    @property
    def _taps(self) -> int:
        return self.offset_groups * math.prod(self.kernel_size)

    def _add(self, name: str, shape: tuple[int, ...], **how: Any) -> Any:
        return self.add_weight(name=name, shape=shape, autocast=False, **how)

    def build(self, input_shape: Any) -> None:
        images, *given = _shapes(input_shape)
        channels = images[channel_axis(self.data_format)] if len(images) == 4 else None
        if channels is None or channels % self.groups or channels % self.offset_groups:
            raise ValueError(
                f"DeformConv2D needs images of rank 4 with a known number of channels, which groups ({self.groups}) "
                f"and offset_groups ({self.offset_groups}) divide; got shape {images}."
            )
        self.kernel = self._add(
            "kernel",
            (*self.kernel_size, channels // self.groups, self.filters),
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias: Any = None
        self.offset_kernel: Any = None
        self.offset_bias: Any = None
        if self.use_bias:
            self.bias = self._add(
                "bias",
                (self.filters,),
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        if not given:
            depth = (2 + self.modulated) * self._taps
            self.offset_kernel = self._add("offset_kernel", (*self.kernel_size, channels, depth), initializer="zeros")
            self.offset_bias = self._add("offset_bias", (depth,), initializer="zeros")
        self.built = True

    def predict_offsets(self, images: tf.Tensor) -> list[tf.Tensor]:
        """The offsets, and the mask if `modulated`, that the layer uses for these images."""
        if self.offset_kernel is None:
            raise ValueError("This DeformConv2D was built to be given its offsets: call it on [images, offsets].")
        dtype = sum_type(tf.as_dtype(self.compute_dtype))
        images = to_channels_last(tf.cast(images, dtype), self.data_format)
        axes = geometry(dims(images)[1:3], self.kernel_size, self.strides, self.padding, self.dilation_rate)
        padding: Any = self.padding.upper() if isinstance(self.padding, str) else "VALID"
        # TensorFlow does not take strides together with dilation, so there the result is subsampled.
        both = max(self.strides) > 1 and max(self.dilation_rate) > 1
        if both or not isinstance(self.padding, str):
            widths: Any = [(0, 0), *((axis.before, axis.after) for axis in axes), (0, 0)]
            images, padding = tf.pad(images, widths), "VALID"
        kernel = tf.cast(self.offset_kernel, dtype)
        logits = tf.nn.convolution(images, kernel, 1 if both else self.strides, padding, dilations=self.dilation_rate)
        if both:
            logits = logits[:, :: self.strides[0], :: self.strides[1]]
        logits += tf.cast(self.offset_bias, dtype)
        parts = (
            [logits[..., : 2 * self._taps], tf.sigmoid(logits[..., 2 * self._taps :])] if self.modulated else [logits]
        )
        return [from_channels_last(x, self.data_format) for x in parts]

    def call(self, inputs: Any) -> tf.Tensor:
        images, *given = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(given) > 2:
            raise ValueError(f"DeformConv2D takes images, or [images, offsets(, mask)]; got {len(inputs)} tensors.")
        offsets, *mask = given or self.predict_offsets(images)
        result = deform_conv2d(
            tf.cast(images, self.compute_dtype),
            offsets,
            self.kernel,
            *mask,
            strides=self.strides,
            padding=self.padding,
            dilations=self.dilation_rate,
            data_format=self.data_format,
        )
        if self.bias is not None:
            bias = tf.cast(self.bias, result.dtype)
            result += bias if self.data_format == CHANNELS_LAST else tf.reshape(bias, [self.filters, 1, 1])
        return self.activation(result)

    def compute_output_shape(self, input_shape: Any) -> Any:
        images = _shapes(input_shape)[0]
        size = spatial(images, self.data_format)
        axes = geometry([n or 0 for n in size], self.kernel_size, self.strides, self.padding, self.dilation_rate)
        outputs = [None if n is None else int(axis.outputs) for n, axis in zip(size, axes, strict=True)]
        return tuple(image_shape(images[0], outputs, self.filters, self.data_format))

    def get_config(self) -> dict[str, Any]:
        plain = (
            "filters",
            "kernel_size",
            "strides",
            "padding",
            "data_format",
            "dilation_rate",
            "groups",
            "use_bias",
            "offset_groups",
            "modulated",
        )
        objects = {name: getattr(tf.keras, module).serialize(getattr(self, name)) for name, module in _OBJECTS.items()}
        return dict(super().get_config()) | {name: getattr(self, name) for name in plain} | objects


@register
class DeformableAttention(tf.keras.layers.Layer):
    """Deformable DETR's attention module, called on `[queries, reference_points, *feature_maps]`.

    `queries` is `[N, Q, D]`, and so is the result. Each feature map is `[N, H, W, C]`. `reference_points` is
    `[N, Q, 2]`, or `[N, Q, levels, 2]` for each level's own, as `(x, y)` in [0, 1]; offsets from those are in pixels
    of each level. With a last axis of 4 they are boxes `(cx, cy, w, h)`, and offsets are relative to their size.

    It holds four `Dense` layers with the authors' names and initialisation: `sampling_offsets`,
    `attention_weights`, `value_proj` and `output_proj`.

    >>> maps = [tf.ones([1, 8, 8, 16]), tf.ones([1, 4, 4, 16])]
    >>> layer = tf_warp_ops.layers.DeformableAttention(heads=4)
    >>> layer([tf.ones([1, 5, 16]), tf.fill([1, 5, 2], 0.5), *maps]).shape.as_list()
    [1, 5, 16]
    """

    def __init__(self, heads: int = 8, points: int = 4, **kwargs: Any) -> None:
        check_keras_backend()
        kwargs["autocast"] = False
        super().__init__(**kwargs)
        self.heads, self.points = integer("heads", heads, 1, MAX_AXIS), integer("points", points, 1, MAX_AXIS)

    def _first_offsets(self, levels: int) -> Any:
        """Each head looks along its own direction, and its points lie on the squares of radius 1, 2 and so on."""
        angles = 2 * np.pi * np.arange(self.heads) / self.heads
        directions = np.stack([np.cos(angles), np.sin(angles)], -1)
        directions /= np.abs(directions).max(-1, keepdims=True)
        offsets = directions[:, None, None] * np.arange(1, self.points + 1)[:, None]
        return tf.keras.initializers.Constant(np.repeat(offsets, levels, 1).ravel().tolist())

    def build(self, input_shape: Any) -> None:
        shapes = _shapes(input_shape)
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
            layer = tf.keras.layers.Dense(units, name=name, **{"dtype": self.dtype_policy} | how)
            layer.build((None, None, inputs))
            return layer

        count, wide = self.heads * len(maps) * self.points, sum_type(tf.as_dtype(self.compute_dtype)).name
        first = self._first_offsets(len(maps))
        self.sampling_offsets = dense(
            "sampling_offsets", depth, 2 * count, kernel_initializer="zeros", bias_initializer=first, dtype=wide
        )
        self.attention_weights = dense("attention_weights", depth, count, kernel_initializer="zeros")
        self.value_proj = dense("value_proj", channels.pop(), depth)
        self.output_proj = dense("output_proj", depth, depth)
        self.built = True

    def call(self, inputs: Any) -> tf.Tensor:
        queries, references, *maps = (tf.convert_to_tensor(x) for x in inputs)
        batch, count, depth = dims(queries)
        levels, sizes = len(maps), [dims(x)[1:3] for x in maps]
        pixels = [
            reshape(tf.cast(x, self.compute_dtype), [batch, h * w, dims(x)[3]])
            for x, (h, w) in zip(maps, sizes, strict=True)
        ]
        values = self.value_proj(tf.concat(pixels, 1))
        values = reshape(values, [batch, dims(values)[1], self.heads, depth // self.heads])

        samples = levels * self.points
        offsets = reshape(self.sampling_offsets(queries), [batch * count, self.heads, levels, self.points, 2])
        logits = reshape(self.attention_weights(queries), [batch, count, self.heads, samples])
        weights = tf.nn.softmax(tf.cast(logits, offsets.dtype))
        if references.shape[-1] not in (2, 4) or (
            len(references.shape) == 4 and references.shape[2] not in (1, levels)
        ):
            raise ValueError(
                f"reference_points must have shape [N, Q, 2 or 4] or [N, Q, {levels}, 2 or 4], "
                f"got {references.shape.as_list()}."
            )
        listed, parts = dims(references)[2] if len(references.shape) == 4 else 1, references.shape[-1]
        references = reshape(tf.cast(references, offsets.dtype), [batch * count, 1, listed, 1, parts])
        if parts == 2:
            unit = 1 / tf.cast(tf.stack([[[w, h]] for h, w in sizes]), offsets.dtype)
        else:
            unit = references[..., 2:] / (2 * self.points)
        locations = reshape(references[..., :2] + offsets * unit, [batch, count, self.heads, samples, 2])
        return self.output_proj(
            deformable_attention(values, locations, weights, sizes, points_per_level=[self.points] * levels)
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        return tuple(_shapes(input_shape)[0])

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config()) | {"heads": self.heads, "points": self.points}
