"""What a user's type checker accepts and catches. mypy reads this file, and fails on an `ignore` that is unused."""

import numpy as np
import tensorflow as tf

import tf_warp_ops as ops
from tf_warp_ops import addons as tfa


def accepted(images: tf.Tensor, flow: tf.Variable) -> None:
    ops.warp(images, flow, boundary="reflect", interpolation="bicubic", fill_value=np.float32(1))
    ops.sample(np.ones((1, 2, 1)), [[[0.5]]], boundary="border")
    ops.resize(images, (4, tf.shape(images)[2]), align="corners")
    ops.resize(images, images.shape[1:3])
    ops.pad([1, 2], [[1, 1]], "wrap")
    ops.layers.Warp(boundary="zeros")
    tfa.image.rotate(images, 0.5, "BILINEAR")


def caught(images: tf.Tensor, flow: tf.Tensor) -> None:
    ops.warp(images, flow, boundary="refelct")  # type: ignore[arg-type]
    ops.layers.Warp(boundary="refelct")  # type: ignore[arg-type]
    ops.warp(images, flow, boundry="reflect")  # type: ignore[call-arg]
    ops.warp(images, None)  # type: ignore[arg-type]
    ops.resize(images, (2.5, 2))  # type: ignore[arg-type]
    ops.correlation(images, images, normalize="max")  # type: ignore[arg-type]
    _: str = ops.warp(images, flow)  # type: ignore[assignment]
