"""A stand-in for the warping part of TensorFlow Addons 0.23: `from tf_warp_ops import addons as tfa`.

Importing it also registers Addons' resampler and correlation ops, so that SavedModels which hold
them load, run and train.
"""

from tf_warp_ops.addons import _saved_models, image, layers  # noqa: F401

__all__ = ["image", "layers"]
