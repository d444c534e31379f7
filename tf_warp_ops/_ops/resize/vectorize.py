"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from tf_warp_ops._core.vectorize import register_batched

register_batched("WarpOpsResize", 0)
register_batched("WarpOpsResizeAdjoint", 0)
