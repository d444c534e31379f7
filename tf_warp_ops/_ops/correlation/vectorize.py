"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from tf_warp_ops._core.vectorize import register_batched

register_batched("WarpOpsWindowDot", 0, 1)
register_batched("WarpOpsWindowGather", 0, 1)
register_batched("WarpOpsWindowScatter", 0, 1)
