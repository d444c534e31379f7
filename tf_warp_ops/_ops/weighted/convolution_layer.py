"""Deformable convolution as a layer. Its offsets are predicted and kept in float32 under mixed precision."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from tf_warp_ops._core import arguments as args
from tf_warp_ops._core.arguments import MAX_AXIS, integer
from tf_warp_ops._core.dtypes import sum_type
from tf_warp_ops._core.layer import Layer, layer_format, listed_shapes, register
from tf_warp_ops._core.shapes import (
    channel_axis,
    dims,
    from_channels_last,
    image_shape,
    spatial,
    to_channels_last,
)
from tf_warp_ops._core.types import CHANNELS_LAST, DataFormat
from tf_warp_ops._ops.weighted.convolution import (
    Padding,
    Pair,
    check_fits,
    check_padding,
    deform_conv2d,
    geometry,
    pair,
)

# Conv2D's arguments that are Keras objects, by the module that serialises each.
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


@register
class DeformConv2D(Layer):
    """`Conv2D` whose taps move. It takes `Conv2D`'s arguments, and `padding` may also be a number or a pair.

    Called on images, it predicts its own offsets, and if `modulated` a mask, with a plain convolution of the same
    geometry. That starts at zero, so the taps start in place and the mask, a sigmoid, at one half. Its channels
    are those of mmcv's `conv_offset`: the offsets, then the mask's logits. Called on `[images, offsets]` or
    `[images, offsets, mask]`, it uses those as `deform_conv2d` does, and has no such weights.

    The weights are `kernel`, `bias`, `offset_kernel` and `offset_bias`, in that order.

    >>> tf_warp_ops.layers.DeformConv2D(8, 3, padding="same", offset_groups=2)(tf.ones([1, 6, 6, 4])).shape.as_list()
    [1, 6, 6, 8]
    """

    filters: int
    kernel_size: tuple[int, int]
    strides: tuple[int, int]
    padding: Padding
    data_format: DataFormat
    dilation_rate: tuple[int, int]
    groups: int
    use_bias: bool
    offset_groups: int
    modulated: bool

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
        options = {
            "filters": integer("filters", filters, 1, MAX_AXIS),
            "kernel_size": pair("kernel_size", kernel_size, 1),
            "strides": pair("strides", strides, 1),
            "padding": check_padding(padding),
            "data_format": layer_format(data_format),
            "dilation_rate": pair("dilation_rate", dilation_rate, 1),
            "groups": integer("groups", groups, 1, MAX_AXIS),
            "use_bias": args.flag("use_bias", use_bias),
            "offset_groups": integer("offset_groups", offset_groups, 1, MAX_AXIS),
            "modulated": args.flag("modulated", modulated),
        }
        super().__init__(options, **kwargs)
        keras = tf.keras
        self.activation = keras.activations.get(activation)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.activity_regularizer = keras.regularizers.get(activity_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_constraint = keras.constraints.get(bias_constraint)
        if self.filters % self.groups:
            raise ValueError(f"groups must divide filters, got {groups} and {filters}.")

    @property
    def _taps(self) -> int:
        return self.offset_groups * math.prod(self.kernel_size)

    def _add(self, name: str, shape: tuple[int, ...], **how: Any) -> Any:
        return self.add_weight(name=name, shape=shape, autocast=False, **how)

    def build(self, input_shape: Any) -> None:
        images, *given = listed_shapes(input_shape)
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
        self._channels = channels
        self.built = True

    def _checked(self, images: Any) -> tf.Tensor:
        """With other channels than it was built for, the kernel would be taken for a grouped one."""
        expected = image_shape(None, [None, None], self._channels, self.data_format)
        return args.check_shape("The input of this DeformConv2D", args.real("images", images), expected, always=True)

    def predict_offsets(self, images: tf.Tensor) -> list[tf.Tensor]:
        """The offsets, and the mask if `modulated`, that the layer uses for these images."""
        if self.offset_kernel is None:
            raise ValueError("This DeformConv2D was built to be given its offsets: call it on [images, offsets].")
        dtype = sum_type(tf.as_dtype(self.compute_dtype))
        images = to_channels_last(tf.cast(self._checked(images), dtype), self.data_format)
        axes = geometry(dims(images)[1:3], self.kernel_size, self.strides, self.padding, self.dilation_rate)
        images = check_fits(images, dims(images)[1:3], axes)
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
            tf.cast(self._checked(images), self.compute_dtype),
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
        images = listed_shapes(input_shape)[0]
        size = spatial(images, self.data_format)
        axes = geometry([n or 0 for n in size], self.kernel_size, self.strides, self.padding, self.dilation_rate)
        if self.built and images[channel_axis(self.data_format)] not in (None, self._channels):
            raise ValueError(f"This DeformConv2D was built for {self._channels} channels, got shape {images}.")
        check_fits(None, [n or 0 for n in size], axes)
        outputs = [None if n is None else int(axis.outputs) for n, axis in zip(size, axes, strict=True)]
        return tuple(image_shape(images[0], outputs, self.filters, self.data_format))

    def get_config(self) -> dict[str, Any]:
        objects = {name: getattr(tf.keras, module).serialize(getattr(self, name)) for name, module in _OBJECTS.items()}
        return super().get_config() | objects
