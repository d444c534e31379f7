"""RAFT's convex upsampling."""

from tf_warp_ops._ops.convex import gradients, vectorize  # noqa: F401
