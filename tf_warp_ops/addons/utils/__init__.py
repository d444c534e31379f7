"""`tfa.utils`, of which programs need only the type annotations."""

from tf_warp_ops.addons._imports import explain_missing
from tf_warp_ops.addons.utils import types

__all__ = ["types"]
__getattr__ = explain_missing(__name__)
