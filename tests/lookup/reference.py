"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import itertools

import numpy as np

from tests.sampling.reference import sample


def correlation_lookup(a, b, coords, radius, levels, window_order="xy"):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    steps, dots = list(itertools.product(range(-radius, radius + 1), repeat=2)), []
    for level in range(levels):
        for step in steps:
            at = np.float64(coords) / 2**level + (step if window_order == "xy" else step[::-1])
            dots.append((a * sample(b, at)).sum(-1) if b.size else np.zeros(a.shape[:3]))
        n, h, w, c = b.shape
        b = b[:, : h // 2 * 2, : w // 2 * 2].reshape(n, h // 2, 2, w // 2, 2, c).mean((2, 4))
    return np.stack(dots, -1) / np.sqrt(a.shape[-1])
