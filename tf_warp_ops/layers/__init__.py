"""Keras layers. Tensors go in as a list, in the function's order; its other arguments go to the constructor."""

from tf_warp_ops._core.symbolic import FunctionCall  # noqa: F401 (stored models name it)
from tf_warp_ops._ops.correlation.layers import Correlation, CorrelationCost
from tf_warp_ops._ops.lookup.layers import CorrelationLookup
from tf_warp_ops._ops.pad.layers import Pad
from tf_warp_ops._ops.resize.layers import Resize
from tf_warp_ops._ops.sampling.layers import ForwardWarp, GridSample, Sample, SpatialTransformer, Transform, Warp
from tf_warp_ops._ops.weighted.attention_layer import DeformableAttention
from tf_warp_ops._ops.weighted.convolution_layer import DeformConv2D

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
