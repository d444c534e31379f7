"""Weighted sampling, and the blocks made of it: deformable attention and convolution, RoIAlign and plane sweeps."""

from tf_warp_ops._ops.weighted import gradients, vectorize  # noqa: F401
