"""The definitions in NumPy's float64, from whole windows and centred values."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.support import wide


def _windows(x, size, sigma, boundary):
    """Each window's pixels as `[N, *spatial, C, taps]`, and their weights."""
    x = wide(x)
    axes = tuple(range(1, x.ndim - 1))
    size = np.broadcast_to(size, len(axes)).tolist()
    if boundary is not None:
        x = np.pad(x, [(0, 0), *((k // 2, k // 2) for k in size), (0, 0)], boundary)
    sigmas = np.broadcast_to(np.inf if sigma is None else sigma, len(axes))
    factors = [np.exp(-0.5 * ((np.arange(k) - k // 2) / s) ** 2) for k, s in zip(size, sigmas, strict=True)]
    weights = functools.reduce(np.multiply.outer, factors).ravel()
    windows = sliding_window_view(x, size, axes)
    return windows.reshape(*windows.shape[: x.ndim], -1), weights / weights.sum()


def blur(images, sigma=None, size=None, boundary="reflect"):
    windows, weights = _windows(images, size, sigma, boundary)
    return windows @ weights


def _moments(a, b, *window):
    (a, weights), (b, _) = _windows(a, *window), _windows(b, *window)
    mean_a, mean_b = a @ weights, b @ weights
    a, b = a - mean_a[..., None], b - mean_b[..., None]
    return mean_a, mean_b, a * a @ weights, b * b @ weights, a * b @ weights, weights.size


def ssim(a, b, max_val, size=11, sigma=1.5, boundary=None, k1=0.01, k2=0.03):
    a, b, var_a, var_b, cov, _ = _moments(a, b, size, sigma, boundary)
    c1, c2 = (k1 * max_val) ** 2, (k2 * max_val) ** 2
    return (2 * a * b + c1) * (2 * cov + c2) / ((a * a + b * b + c1) * (var_a + var_b + c2))


def local_ncc(a, b, size=9, boundary="constant", epsilon=1e-5):
    _, _, var_a, var_b, cov, n = _moments(a, b, size, None, boundary)
    return n * cov / np.sqrt(np.maximum(n * var_a, epsilon) * np.maximum(n * var_b, epsilon))


def census_distance(a, b, max_val, size=7, boundary="edge"):
    def signs(x):
        grey = wide(x) @ ([[0.2989], [0.587], [0.114]] if x.shape[-1] == 3 else [[1]]) * 255 / max_val
        windows = _windows(grey, size, None, boundary)[0]
        differences = windows - windows[..., [windows.shape[-1] // 2]]
        return differences / np.sqrt(0.81 + differences**2)

    squares = (signs(a) - signs(b)) ** 2
    return np.sum(squares / (0.1 + squares), -1)
