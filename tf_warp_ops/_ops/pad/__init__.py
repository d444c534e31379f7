"""Padding and cropping."""

from tf_warp_ops._ops.pad import gradients, vectorize  # noqa: F401
