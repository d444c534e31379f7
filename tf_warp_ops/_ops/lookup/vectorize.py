"""How the raw ops run under `tf.vectorized_map`."""

from __future__ import annotations

from tf_warp_ops._core.vectorize import register_batched

for form in ("Lookup", "Pyramid"):
    for derivative in ("Dot", "Gather", "Scatter"):
        register_batched(f"WarpOps{form}{derivative}", 0, 1, 2)
