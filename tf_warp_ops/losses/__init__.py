"""Keras losses. Importing `tf_warp_ops` registers them, so that `.keras` files load."""

from tf_warp_ops._ops.similarity.losses import SSIM, Census, LocalNCC

__all__ = ["SSIM", "Census", "LocalNCC"]
