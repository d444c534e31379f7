"""`tfa.layers`."""

from tf_warp_ops.addons._imports import explain_missing
from tf_warp_ops.addons.layers.optical_flow import CorrelationCost

__all__ = ["CorrelationCost"]
__getattr__ = explain_missing(__name__)
