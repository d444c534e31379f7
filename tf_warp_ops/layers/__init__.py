"""Keras layers. Tensors go in as a list, in the function's order; its other arguments go to the constructor."""

import sys

from tf_warp_ops._core.symbolic import FunctionCall  # noqa: F401 (stored models name it)
from tf_warp_ops._ops.correlation.layers import Correlation, CorrelationCost
from tf_warp_ops._ops.lookup.layers import CorrelationLookup
from tf_warp_ops._ops.pad.layers import Pad
from tf_warp_ops._ops.resize.layers import Resize
from tf_warp_ops._ops.sampling.layers import ForwardWarp, GridSample, Sample, SpatialTransformer, Transform, Warp
from tf_warp_ops._ops.weighted.layers import DeformableAttention, DeformConv2D

# Files stored by release 0.1.0 name these modules, which Keras imports when a layer is not yet registered.
sys.modules.update({f"{__name__}.{name}": sys.modules[__name__] for name in ("_correlation", "_sampling", "_shaping")})

__all__ = [
    "Correlation",
    "CorrelationCost",
    "CorrelationLookup",
    "DeformConv2D",
    "DeformableAttention",
    "ForwardWarp",
    "GridSample",
    "Pad",
    "Resize",
    "Sample",
    "SpatialTransformer",
    "Transform",
    "Warp",
]
