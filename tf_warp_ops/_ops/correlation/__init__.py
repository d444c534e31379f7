"""Cost volumes over a window of displacements."""

from tf_warp_ops._ops.correlation import gradients, vectorize  # noqa: F401
