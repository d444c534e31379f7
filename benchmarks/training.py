"""One training step of the example flow network, on these ops and on stock ones."""

from __future__ import annotations

import tensorflow as tf

from benchmarks import on_tensorflow, stock
from benchmarks.timing import median_seconds
from examples import flow_network

# Resizing and padding stay ours in both: XLA has no correct gradient for tf.image.resize.
STOCK = flow_network.Ops(
    warp=lambda: tf.keras.layers.Lambda(lambda pair: stock.warp(*pair)),
    correlation=lambda radius: tf.keras.layers.Lambda(
        lambda pair: stock.correlation(pair[0], pair[1], range(-radius, radius + 1))
    ),
)


def _step_seconds(ops: flow_network.Ops, shape: tuple[int, int, int]) -> float:
    model, optimizer = flow_network.build(shape[1:], ops), tf.keras.optimizers.Adam()
    optimizer.build(model.trainable_variables)
    frames, truth = [tf.random.uniform([*shape, 3]) for _ in range(2)], tf.random.normal([*shape, 2])

    def step(frames: list[tf.Tensor], truth: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(flow_network.endpoint_error(truth, model(frames)))
        optimizer.apply_gradients(
            zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables, strict=True)
        )

    compiled = tf.function(step, jit_compile=True, autograph=False)
    return median_seconds(lambda: compiled(frames, truth), on_tensorflow.wait, budget=0.5)


def time_steps(device: str, shape: tuple[int, int, int]) -> tuple[float, float]:
    """Seconds a step under XLA, with these ops and with stock ones."""
    on_tensorflow.select(device)
    return _step_seconds(flow_network.Ops(), shape), _step_seconds(STOCK, shape)
