"""Keras layers. Tensors go in as a list, in the function's order; its other arguments go to the constructor."""

from tf_warp_ops.layers._correlation import Correlation, CorrelationCost, CorrelationLookup
from tf_warp_ops.layers._sampling import ForwardWarp, GridSample, Sample, SpatialTransformer, Transform, Warp
from tf_warp_ops.layers._shaping import Pad, Resize

__all__ = [
    "Correlation",
    "CorrelationCost",
    "CorrelationLookup",
    "ForwardWarp",
    "GridSample",
    "Pad",
    "Resize",
    "Sample",
    "SpatialTransformer",
    "Transform",
    "Warp",
]
