"""What the examples share: flags, image files, a progress bar for Keras, and pictures."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from tqdm import tqdm

import tf_warp_ops


def parser(name: str, description: str | None, steps: int) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(f"python -m examples.{name}", description=description)
    result.add_argument("--steps", type=positive, default=steps, help=f"of gradient descent (default: {steps})")
    result.add_argument(
        "--output", type=Path, default=Path(f"out/{name}.png"), help="the picture (default: %(default)s)"
    )
    return result


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def read_pair(parser: argparse.ArgumentParser, paths: list[Path]) -> list[tf.Tensor]:
    try:
        pair = [tf.io.decode_image(path.read_bytes(), channels=3, expand_animations=False) for path in paths]
    except (OSError, tf.errors.OpError) as error:
        parser.error(f"cannot read the images: {getattr(error, 'message', error)}")
    if pair[0].shape != pair[1].shape:
        parser.error(f"the images differ in size: {pair[0].shape} and {pair[1].shape}")
    return pair


def describe_device() -> str:
    info = tf_warp_ops.build_info()
    device = "GPU" if info["cuda"] and tf.config.list_physical_devices("GPU") else "CPU"
    return f"Device: {device}; CPU instruction set: {info['cpu_isa'] or 'none, on stock ops'}"


def fit(model: tf.keras.Model, batches: tf.data.Dataset, steps: int) -> None:
    with tqdm(total=steps, desc="Training") as bar:

        def advance(_step: int, logs: Mapping[str, float]) -> None:
            bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
            bar.update()

        callback = tf.keras.callbacks.LambdaCallback(on_train_batch_end=advance)
        model.fit(batches, steps_per_epoch=steps, verbose=0, shuffle=False, callbacks=[callback])


def save_picture(
    path: Path, panels: Mapping[str, Any], columns: int, limits: Mapping[str, float] | None = None
) -> None:
    """Draws titled images. Those named in `limits` are colour maps from 0 to that value; the rest are in [0, 1]."""
    height, width = np.shape(next(iter(panels.values())))[:2]
    rows, inches = -(-len(panels) // columns), 9 / columns
    figure = Figure(figsize=(9, rows * (inches * height / width + 0.3)), layout="constrained")
    for i, (title, image) in enumerate(panels.items(), 1):
        axes, limit = figure.add_subplot(rows, columns, i), (limits or {}).get(title)
        axes.imshow(np.clip(image, 0, limit or 1), cmap="turbo" if limit else "gray", vmin=0, vmax=limit or 1)
        axes.set_title(title, fontsize=10)
        axes.axis("off")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    print(f"Wrote {path}")
