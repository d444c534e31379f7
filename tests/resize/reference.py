"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import numpy as np


def _keys(a):
    return lambda d: np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4) * (d < 2))


def _mitchell(d):
    return np.where(d < 1, 21 * d**3 - 36 * d**2 + 16, (-7 * d**3 + 36 * d**2 - 60 * d + 32) * (d < 2))


KERNELS = {
    "linear": lambda d: np.maximum(1 - d, 0),
    "cubic": _keys(-0.75),
    "catmull_rom": _keys(-0.5),
    "lanczos3": lambda d: np.sinc(d) * np.sinc(d / 3) * (d < 3),
    "lanczos5": lambda d: np.sinc(d) * np.sinc(d / 5) * (d < 5),
    "gaussian": lambda d: np.exp(-(d**2) / (2 * 0.5**2)) * (d < 1.5 - 1e-9),
    "mitchell": _mitchell,
    "bspline": lambda d: np.maximum(2 - d, 0) ** 3 - 4 * np.maximum(1 - d, 0) ** 3,
}


def matrix(old, new, align="half_pixel", antialias=False, interpolation="linear"):
    """The `[new, old]` weights along one axis."""
    i = np.arange(new)[:, None]
    if interpolation == "area":
        j = np.arange(old)
        return np.maximum(np.minimum(j + 1, (i + 1) * old / new) - np.maximum(j, i * old / new), 0) * new / old
    source = {
        "half_pixel": (i + 0.5) * old / new - 0.5,
        "corners": i * (old - 1) / max(new - 1, 1),
        "asymmetric": i * old / new,
    }[align]
    scale = max(old / new, 1) if antialias else 1
    name = "catmull_rom" if interpolation == "cubic" and antialias else interpolation
    margin = int(2 * scale) + 2 if name in ("cubic", "bspline") else 0  # The taps that are clamped.
    weights = KERNELS[name](np.abs(source - np.arange(-margin, old + margin)) / scale)
    weights = np.add.reduceat(weights, [0, *range(margin + 1, margin + old)], 1) if margin else weights
    return weights / weights.sum(1, keepdims=True)


def resize(images, size, align="half_pixel", antialias=False, interpolation="linear"):
    result = np.asarray(images, np.float64)
    for axis, new in enumerate(size, 1):
        weights = matrix(result.shape[axis], new, align, antialias, interpolation)
        result = np.moveaxis(np.tensordot(weights, result, (1, axis)), 0, axis)
    return result
