"""RAFT in Keras (Teed and Deng, "RAFT: Recurrent all-pairs field transforms for optical flow", ECCV 2020).

It stores the volume of all pairs only where that is small. Otherwise `correlation_lookup` computes each window when it
is needed, in memory that is linear in the image. Layers have the names of the authors' checkpoint, for `RAFT.assign`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import tf_warp_ops as ops

STRIDE = 8
LEVELS = 4
SMALLEST_SIDE = STRIDE * 2 ** (LEVELS - 1)  # The coarsest level then has a pixel.
LARGEST_VOLUME = 2**30  # In bytes. The volume of 8 training crops of 368 x 768 is smaller.
_TORCH_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


class Design(NamedTuple):
    stages: tuple[int, int, int]
    bottleneck: bool
    context_norm: str | None
    features: int
    hidden: int
    context: int
    radius: int
    correlation_filters: tuple[int, ...]
    flow_filters: tuple[int, int]
    motion: int
    gru_kernels: Mapping[str, tuple[int, int]]
    head: int
    convex: bool


SMALL = Design((32, 64, 96), True, None, 128, 96, 64, 3, (96,), (64, 32), 82, {"": (3, 3)}, 128, False)
LARGE = Design(
    (64, 96, 128), False, "batch", 256, 128, 128, 4, (256, 192), (128, 64), 128, {"1": (1, 5), "2": (5, 1)}, 256, True
)


def _conv(x: Any, name: str, filters: int, size: int, stride: int = 1, activation: str | None = None) -> Any:
    """Under a stride, PyTorch pads both sides alike and Keras's "same" does not."""
    if stride > 1 and size > 1:
        x = layers.ZeroPadding2D(size // 2)(x)
    return layers.Conv2D(filters, size, stride, "valid" if stride > 1 else "same", activation=activation, name=name)(x)


def _norm(x: Any, name: str, kind: str | None) -> Any:
    if kind == "batch":
        return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=name)(x)
    return layers.GroupNormalization(-1, epsilon=1e-5, center=False, scale=False, name=name)(x) if kind else x


def _residual(x: Any, name: str, filters: int, stride: int, bottleneck: bool, norm: str | None) -> Any:
    plain = [(filters, 3, stride), (filters, 3, 1)]
    narrow = [(filters // 4, 1, 1), (filters // 4, 3, stride), (filters, 1, 1)]
    y = x
    for i, convolution in enumerate(narrow if bottleneck else plain, 1):
        y = layers.ReLU()(_norm(_conv(y, f"{name}.conv{i}", *convolution), f"{name}.norm{i}", norm))
    if stride > 1:
        x = _norm(_conv(x, f"{name}.downsample.0", filters, 1, stride), f"{name}.downsample.1", norm)
    return layers.ReLU()(x + y)


def _input(channels: int) -> Any:
    return keras.Input((None, None, channels), dtype=keras.config.dtype_policy().compute_dtype)


def _encoder(name: str, design: Design, channels: int, norm: str | None) -> keras.Model:
    images = _input(3)
    x = layers.ReLU()(_norm(_conv(images, f"{name}.conv1", design.stages[0], 7, 2), f"{name}.norm1", norm))
    for stage, filters in enumerate(design.stages, 1):
        for block, stride in enumerate((min(stage, 2), 1)):
            x = _residual(x, f"{name}.layer{stage}.{block}", filters, stride, design.bottleneck, norm)
    return keras.Model(images, _conv(x, f"{name}.conv2", channels, 1), name=name)


def _motion_encoder(design: Design) -> keras.Model:
    name = "update_block.encoder"
    inputs = matches, flow = [_input(LEVELS * (2 * design.radius + 1) ** 2), _input(2)]
    for i, (filters, size) in enumerate(zip(design.correlation_filters, (1, 3), strict=False), 1):
        matches = _conv(matches, f"{name}.convc{i}", filters, size, activation="relu")
    for i, (filters, size) in enumerate(zip(design.flow_filters, (7, 3), strict=True), 1):
        flow = _conv(flow, f"{name}.convf{i}", filters, size, activation="relu")
    both = _conv(layers.concatenate([matches, flow]), f"{name}.conv", design.motion - 2, 3, activation="relu")
    return keras.Model(inputs, layers.concatenate([both, inputs[1]]), name=name)


def _head(name: str, parts: tuple[str, str], design: Design, channels: int, size: int) -> keras.Model:
    hidden = _input(design.hidden)
    x = _conv(hidden, f"{name}.{parts[0]}", design.head, 3, activation="relu")
    return keras.Model(hidden, _conv(x, f"{name}.{parts[1]}", channels, size), name=name)


class _Convolution(NamedTuple):
    """A convolution of `[hidden, context, motion]` whose context, the same at every iteration, is already summed."""

    kernel: tf.Tensor
    constant: tf.Tensor

    def __call__(self, hidden: tf.Tensor, motion: tf.Tensor) -> tf.Tensor:
        return tf.nn.conv2d(tf.concat([hidden, motion], -1), self.kernel, 1, "SAME") + self.constant


class ConvGRU(layers.Layer):  # type: ignore[misc]
    """Calling it on the context gives the two convolutions of each of its steps, which `update` applies."""

    def __init__(self, design: Design) -> None:
        super().__init__(name="update_block.gru")
        self.sections = (design.hidden, design.context, design.motion)
        self.kernels, self.biases = [], []
        with keras.name_scope(self.name):
            for suffix, size in design.gru_kernels.items():
                for gate in "zrq":
                    shape = (*size, sum(self.sections), design.hidden)
                    self.kernels.append(self.add_weight(shape=shape, name=f"conv{gate}{suffix}.weight"))
                    self.biases.append(
                        self.add_weight(shape=shape[-1:], initializer="zeros", name=f"conv{gate}{suffix}.bias")
                    )
        self.built = True

    def call(self, context: tf.Tensor) -> list[_Convolution]:
        def joined(gates: slice) -> _Convolution:
            of_hidden, of_context, of_motion = tf.split(tf.concat(self.kernels[gates], -1), self.sections, 2)
            constant = tf.nn.conv2d(context, of_context, 1, "SAME") + tf.concat(self.biases[gates], 0)
            return _Convolution(tf.concat([of_hidden, of_motion], 2), constant)

        # The update and reset gates read the same tensor, so they are one convolution.
        return [joined(slice(z + a, z + b)) for z in range(0, len(self.kernels), 3) for a, b in ((0, 2), (2, 3))]

    @staticmethod
    def update(convolutions: Sequence[_Convolution], hidden: tf.Tensor, motion: tf.Tensor) -> tf.Tensor:
        for gates, candidate in zip(convolutions[::2], convolutions[1::2], strict=True):
            update, reset = tf.split(tf.sigmoid(gates(hidden, motion)), 2, -1)
            hidden += update * (tf.tanh(candidate(reset * hidden, motion)) - hidden)
        return hidden


def _margins(length: Any) -> tuple[Any, Any]:
    """What to add on both sides of an axis, whose length is a number or a tensor."""
    whole = length + -length % STRIDE
    extra = (max(whole, SMALLEST_SIDE) if isinstance(whole, int) else tf.maximum(whole, SMALLEST_SIDE)) - length
    return extra // 2, extra - extra // 2


@keras.saving.register_keras_serializable("examples")
class RAFT(keras.Model):  # type: ignore[misc]
    """Takes `[first, second]`, RGB images `[N, H, W, 3]` from 0 to 255 of any size, and gives float32 flow.

    That is `[N, H, W, 2]`, or in training `[N, iterations, H, W, 2]`. `sequence_loss` takes both.
    """

    def __init__(self, small: bool = False, iterations: int = 12, **kwargs: Any) -> None:
        super().__init__(**(kwargs | {"autocast": False}))
        self.small, self.iterations = small, iterations
        design = self.design
        self.feature_encoder = _encoder("fnet", design, design.features, "instance")
        self.context_encoder = _encoder("cnet", design, design.hidden + design.context, design.context_norm)
        self.motion_encoder = _motion_encoder(design)
        self.gru = ConvGRU(design)
        self.flow_head = _head("update_block.flow_head", ("conv1", "conv2"), design, 2, 3)
        self.mask_head = _head("update_block.mask", ("0", "2"), design, 9 * STRIDE**2, 1) if design.convex else None
        self.built = True

    @property
    def design(self) -> Design:
        return SMALL if self.small else LARGE

    def get_config(self) -> dict[str, Any]:
        return dict(super().get_config()) | {"small": self.small, "iterations": self.iterations}

    def matcher(self, first: tf.Tensor, second: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
        """The lookup of two feature maps, as a function of the coordinates."""
        levels = [second]
        for _ in range(1, LEVELS):
            levels.append(tf.nn.avg_pool2d(levels[-1], 2, 2, "VALID"))
        pyramid = None
        if first.shape.is_fully_defined():
            batch, height, width, _ = first.shape.as_list()
            if batch * (height * width) ** 2 * first.dtype.size * 4 / 3 <= LARGEST_VOLUME:
                pyramid = ops.correlation_pyramid(first, levels)
        return lambda coords: ops.correlation_lookup(first, levels, coords, self.design.radius, pyramid=pyramid)

    def _upsample(self, flow: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        if self.mask_head is not None:
            return ops.convex_upsample(STRIDE * flow, self.mask_head(hidden) / 4)
        return ops.resize(STRIDE * flow, [STRIDE * n for n in keras.ops.shape(flow)[1:3]], align="corners")

    def call(self, inputs: Sequence[tf.Tensor], training: bool = False) -> tf.Tensor:
        height, width = keras.ops.shape(inputs[0])[1:3]
        rows, columns = _margins(height), _margins(width)
        first, second = (
            tf.cast(
                ops.pad(tf.cast(x, tf.float32) / 127.5 - 1, [(0, 0), rows, columns, (0, 0)], "edge"), self.compute_dtype
            )
            for x in inputs
        )
        features = tf.split(self.feature_encoder(tf.concat([first, second], 0), training=training), 2)
        look_up = self.matcher(*features)
        encoded = self.context_encoder(first, training=training)
        hidden = tf.tanh(encoded[..., : self.design.hidden])
        convolutions = self.gru(tf.nn.relu(encoded[..., self.design.hidden :]))

        # Flow and coordinates stay in float32 under mixed precision.
        flow, results = tf.zeros_like(hidden[..., :2], tf.float32), []
        for i in range(self.iterations):
            flow = tf.stop_gradient(flow)
            matches = look_up(ops.flow_to_coords(flow))
            motion = self.motion_encoder([matches, tf.cast(flow, self.compute_dtype)])
            hidden = self.gru.update(convolutions, hidden, motion)
            flow += tf.cast(self.flow_head(hidden), tf.float32)
            if training or i + 1 == self.iterations:
                whole = self._upsample(flow, hidden)
                results.append(whole[:, rows[0] : rows[0] + height, columns[0] : columns[0] + width])
        return tf.stack(results, 1) if training else results[0]

    def assign(self, checkpoint: Mapping[str, Any]) -> None:
        """Takes every weight from the arrays of the authors' checkpoint, whose kernels are `[out, in, H, W]`."""
        for variable in self.weights:
            layer, name = variable.path.split("/")[-2:]
            key = f"{layer}.{_TORCH_NAMES.get(name, name)}"
            if key not in checkpoint:
                raise ValueError(f"The checkpoint is not of the authors' RAFT: it lacks {key}.")
            array = np.transpose(checkpoint[key], (2, 3, 1, 0)) if np.ndim(checkpoint[key]) == 4 else checkpoint[key]
            if array.shape != tuple(variable.shape):
                raise ValueError(f"The checkpoint is not of the authors' RAFT: {key} is {checkpoint[key].shape}.")
            variable.assign(array)


def from_checkpoint(checkpoint: Mapping[str, Any], iterations: int = 12) -> RAFT:
    """The small or the large model, whichever the checkpoint is of."""
    model = RAFT(small="update_block.gru.convz.weight" in checkpoint, iterations=iterations)
    model.assign(checkpoint)
    return model


@keras.saving.register_keras_serializable("examples")
def sequence_loss(truth: tf.Tensor, flows: tf.Tensor, decay: float = 0.8) -> tf.Tensor:
    """The paper's loss for each pair: every iteration's mean absolute error, weighted towards the last.

    Pixels whose true flow is not finite count as no error, which serves for sparse ground truth.
    """
    flows = flows[:, tf.newaxis] if flows.shape.rank == 4 else flows
    known = tf.reduce_all(tf.math.is_finite(truth), -1, keepdims=True)[:, tf.newaxis]
    errors = tf.reduce_mean(tf.abs(tf.where(known, flows - truth[:, tf.newaxis], 0.0)), [2, 3, 4])
    return tf.reduce_sum(errors * decay ** np.arange(flows.shape[1], dtype=np.float32)[::-1], 1)
