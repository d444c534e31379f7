"""The native path: one raw op a call."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_warp_ops._core.host import host_input
from tf_warp_ops._core.library import ops
from tf_warp_ops._core.shapes import Dim
from tf_warp_ops._ops.resize.options import Resizing


def resize(images: tf.Tensor, size: Sequence[Dim], options: Resizing, widen: bool = False) -> tf.Tensor:
    return ops.warp_ops_resize(images, host_input(size), tf.float32 if widen else images.dtype, **options._asdict())
