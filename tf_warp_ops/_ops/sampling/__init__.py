"""Reading images at coordinates, and adding values into them."""

from tf_warp_ops._ops.sampling import gradients, vectorize  # noqa: F401
