"""Addons' resampler."""

from tf_warp_ops._ops.sampling.functions import resampler

__all__ = ["resampler"]
