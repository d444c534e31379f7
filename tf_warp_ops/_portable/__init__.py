"""The portable backend: stock ops that TFLite and ONNX also have, differentiated by TensorFlow."""

from tf_warp_ops._portable.axes import pad, resize
from tf_warp_ops._portable.correlation import lookup_dot, window_dot
from tf_warp_ops._portable.sampling import sample, splat

__all__ = ["lookup_dot", "pad", "resize", "sample", "splat", "window_dot"]
