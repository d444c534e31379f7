"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from tf_warp_ops._core.vectorize import register_batched

register_batched("WarpOpsWeightedSample", 0, 1, 2)
register_batched("WarpOpsWeightedDot", 0, 1, 2)
register_batched("WarpOpsWeightedGrad", 0, 1, 2, 3)
