"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from tf_warp_ops._core.vectorize import register_batched

register_batched("WarpOpsLookupDot", 0, 1, 2)
register_batched("WarpOpsLookupGather", 0, 1, 2)
register_batched("WarpOpsLookupScatter", 0, 1, 2)
