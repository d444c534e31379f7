"""Times Keras models as people write them, with nothing of this package in them, before and after `accelerate`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

import tf_warp_ops
from benchmarks.on_tensorflow import select, wait
from benchmarks.timing import median_seconds

layers = tf.keras.layers


def _block(x: Any, filters: int, strides: int = 1) -> Any:
    x = layers.Conv2D(filters, 3, strides, "same", activation="relu")(x)
    return layers.Conv2D(filters, 3, padding="same", activation="relu")(x)


def _u_net(x: Any) -> Any:
    skips = []
    for filters in (32, 64, 128):
        skips.append(_block(x, filters))
        x = layers.MaxPooling2D()(skips[-1])
    x = _block(x, 256)
    for skip in reversed(skips):
        x = _block(layers.Concatenate()([layers.UpSampling2D(interpolation="bilinear")(x), skip]), skip.shape[-1])
    return layers.Conv2D(4, 1)(x)


def _segformer_head(x: Any) -> Any:
    """Four stages are projected, enlarged to the first one's size and fused. The logits are enlarged by 4."""
    x, stages = layers.Conv2D(32, 3, 2, "same", activation="relu")(x), []
    for level, filters in enumerate((32, 64, 160, 256)):
        x = _block(x, filters, 2)
        projected = layers.Dense(256)(x)
        stages.append(layers.UpSampling2D(2**level, interpolation="bilinear")(projected) if level else projected)
    x = layers.Conv2D(256, 1, activation="relu")(layers.Concatenate()(stages))
    return layers.UpSampling2D(4, interpolation="bilinear")(layers.Conv2D(150, 1)(x))


def _augmented_mobilenet(x: Any) -> Any:
    x = layers.RandomZoom(0.2)(layers.RandomRotation(0.1)(x))
    return tf.keras.applications.MobileNetV2(x.shape[1:], weights=None, classifier_activation=None)(x)


NETWORKS = {
    "U-Net": (_u_net, (8, 512, 512)),
    "SegFormer's head": (_segformer_head, (8, 512, 512)),
    "Augmented MobileNetV2": (_augmented_mobilenet, (128, 224, 224)),
}


def _compiled_step(model: Any, data: tuple[tf.Tensor, tf.Tensor], xla: bool) -> Callable[[], Any] | None:
    """Keras's own training step, once it has run. None if Keras or XLA refuses to compile it."""
    if xla and not all(layer.supports_jit for layer in model.layers):
        return None
    step = tf.function(lambda: model.train_step(data), jit_compile=xla, autograph=False).get_concrete_function()
    try:
        step()
    except (tf.errors.InvalidArgumentError, tf.errors.InternalError):
        if not xla:
            raise
        return None
    wait()
    return step


def time_steps(device: str, name: str, policy: str, together: Any, alone: Any) -> list[float]:
    """Seconds a step with AdamW, without XLA and with it, and then both again after `accelerate`.

    Several processes compile at once. They meet at the barrier `together`, and time under the lock `alone`.
    """
    try:
        select(device)
        network, shape = NETWORKS[name]
        batch, *size = shape if device == "gpu" else (2, 64, 64)
        tf.keras.mixed_precision.set_global_policy(policy)
        inputs = tf.keras.Input((*size, 3))
        model: Any = tf.keras.Model(inputs, network(inputs))
        model.compile(tf.keras.optimizers.AdamW(), tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.optimizer.build(model.trainable_variables)
        data = (
            tf.random.uniform([batch, *size, 3]),
            tf.random.uniform([batch, *model.output_shape[1:-1]], 0, 4, tf.int64),
        )
        times = []
        for accelerated in (False, True):
            if accelerated:
                tf_warp_ops.accelerate(model)
            steps = [_compiled_step(model, data, xla) for xla in (False, True)]
            together.wait()
            with alone:
                times += [median_seconds(step, wait, budget=0.3) if step else math.nan for step in steps]
            together.wait()
    except BaseException:
        together.abort()  # The others would wait for ever.
        raise
    return times
