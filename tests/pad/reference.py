"""The definition, in NumPy, sharing no code with the package."""

import numpy as np


def pad(x, paddings, mode, constant_value=0):
    extra = {"constant_values": constant_value} if mode == "constant" else {}
    padded = np.pad(x, np.maximum(paddings, 0), mode, **extra)
    return padded[
        tuple(
            slice(max(-before, 0), n - max(-after, 0))
            for n, (before, after) in zip(padded.shape, paddings, strict=True)
        )
    ]
