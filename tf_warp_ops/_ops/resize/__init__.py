"""Resizing images and flows."""

from tf_warp_ops._ops.resize import gradients, vectorize  # noqa: F401
