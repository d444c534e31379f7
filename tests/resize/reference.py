"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import numpy as np


def resize(images, size, align="half_pixel", antialias=False):
    result = np.asarray(images, np.float64)
    for axis, new in enumerate(size, 1):
        old, i = result.shape[axis], np.arange(new)
        source = {
            "half_pixel": (i + 0.5) * old / new - 0.5,
            "corners": i * (old - 1) / max(new - 1, 1),
            "asymmetric": i * old / new,
        }[align]
        weights = np.maximum(1 - np.abs(source[:, None] - np.arange(old)) / (max(old / new, 1) if antialias else 1), 0)
        result = np.moveaxis(np.tensordot(weights / weights.sum(1, keepdims=True), result, (1, axis)), 0, axis)
    return result
