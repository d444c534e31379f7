"""A stand-in for the geometry of TensorFlow Addons 0.23: `from tf_warp_ops import addons as tfa`.

Importing it also registers Addons' resampler and correlation ops, so that SavedModels which hold
them load, run and train.
"""

from tf_warp_ops.addons import _saved_models, image, layers, register, utils, version  # noqa: F401
from tf_warp_ops.addons._imports import explain_missing, install_alias
from tf_warp_ops.addons.register import register_all
from tf_warp_ops.addons.utils import types
from tf_warp_ops.addons.version import __version__

__all__ = ["__version__", "image", "install_alias", "layers", "register_all", "types"]
__getattr__ = explain_missing(__name__)
