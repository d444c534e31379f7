"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import itertools

import numpy as np


def _shifted(x, shifts):
    padded = np.pad(x, [(0, 0), *[(max(-shift, 0), max(shift, 0)) for shift in shifts], (0, 0)])
    starts = [max(shift, 0) for shift in shifts]
    return padded[(slice(None), *(slice(i, i + n) for i, n in zip(starts, x.shape[1:-1], strict=True)))]


def correlation(a, b, window, dilation=1, groups=1, normalize="mean"):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    steps = itertools.product(*(range(low * dilation, high * dilation + 1, dilation) for low, high in window))
    dots = [(a * _shifted(b, shifts)).reshape(*a.shape[:-1], groups, -1).sum(-1) for shifts in steps]
    power = {"sum": 0, "sqrt": 0.5, "mean": 1}[normalize]
    return np.stack(dots, -1).reshape(*a.shape[:-1], -1) / (a.shape[-1] // groups) ** power


def correlation_cost(a, b, kernel_size, max_displacement, stride_1, stride_2, pad):
    a, b = (np.pad(np.float64(x), [(0, 0), (pad, pad), (pad, pad), (0, 0)]) for x in (a, b))
    half, radius = kernel_size // 2, max_displacement // stride_2
    ys, xs = (range(max_displacement + half, n - max_displacement - half, stride_1) for n in a.shape[1:3])
    steps = list(itertools.product(range(-radius * stride_2, radius * stride_2 + 1, stride_2), repeat=2))

    def patch(x, row, column):
        return x[:, row - half : row + half + 1, column - half : column + half + 1]

    cells = [
        [[(patch(a, y, x) * patch(b, y + dy, x + dx)).mean((1, 2, 3)) for dy, dx in steps] for x in xs] for y in ys
    ]
    return np.moveaxis(np.array(cells), -1, 0)
