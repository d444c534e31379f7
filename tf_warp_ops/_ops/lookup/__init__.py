"""RAFT's correlation lookup, computed on demand."""

from tf_warp_ops._ops.lookup import gradients, vectorize  # noqa: F401
