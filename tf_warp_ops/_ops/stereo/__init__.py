"""RAFT-Stereo's correlation along rows."""

from tf_warp_ops._ops.stereo import gradients, vectorize  # noqa: F401
