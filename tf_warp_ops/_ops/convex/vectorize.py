"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from tf_warp_ops._core.vectorize import register_batched

register_batched("WarpOpsConvexUpsample", 0, 1)
register_batched("WarpOpsConvexGrad", 0, 1, 2)
