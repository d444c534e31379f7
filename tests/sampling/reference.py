"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import itertools

import numpy as np


def _keys(distance):
    a, d = -0.75, np.abs(distance)
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a)


def _bspline(distance):
    d = np.abs(distance)
    return (np.maximum(2 - d, 0) ** 3 - 4 * np.maximum(1 - d, 0) ** 3) / 6


def _taps(x, interpolation):
    if interpolation == "nearest":
        return [(np.rint(x).astype(int), np.ones_like(x))]
    cells = [np.floor(x).astype(int) + k for k in ((0, 1) if interpolation == "linear" else (-1, 0, 1, 2))]
    weight = {"linear": lambda d: 1 - np.abs(d), "cubic": _keys, "bspline": _bspline}[interpolation]
    return [(i, weight(x - i)) for i in cells]


def sample(images, coords, interpolation="linear", boundary="constant", fill_value=0.0, indexing="xy"):
    """Interpolates in an image that np.pad has extended beyond every coordinate."""
    images, coords = np.asarray(images, np.float64), np.asarray(coords, np.float64)
    coords = coords[..., ::-1] if indexing == "xy" else coords
    margin = int(np.abs(coords).max(initial=0)) + 4
    extra = {"constant_values": -1} if boundary == "constant" else {}
    maps = [np.pad(np.arange(n), margin, boundary, **extra) for n in images.shape[1:-1]]
    batch = np.arange(len(images)).reshape(-1, *[1] * (coords.ndim - 2))
    total = 0
    for corner in itertools.product(*(_taps(coords[..., k], interpolation) for k in range(len(maps)))):
        index = [axis[i + margin] for axis, (i, _) in zip(maps, corner, strict=True)]
        pixels = np.where((np.min(index, 0) >= 0)[..., None], images[(batch, *index)], fill_value)
        total = total + np.prod([w for _, w in corner], 0)[..., None] * pixels
    return total


def grid(size, indexing="xy"):
    axes = np.meshgrid(*map(np.arange, size), indexing="ij")
    return np.stack(axes[::-1] if indexing == "xy" else axes, -1)[None].astype(np.float64)


def transform_coords(matrix, size, indexing="xy"):
    points = grid(size, indexing)[0]
    placed = np.einsum("nij,...j->n...i", matrix, np.concatenate([points, np.ones((*size, 1))], -1))
    return placed[..., : len(size)] / (placed[..., -1:] if matrix.shape[1] > len(size) else 1)


def forward_warp(images, flow, mode, weights):
    result = np.zeros(images.shape)
    size = images.shape[1:-1]
    targets = (grid(size) + flow)[..., ::-1]
    for n in range(len(images)):
        arrivals = {}
        for p in np.ndindex(size):
            for corner in itertools.product(*(_taps(x, "linear") for x in targets[n][p])):
                q, share = tuple(int(i) for i, _ in corner), np.prod([w for _, w in corner])
                if share > 0 and all(0 <= i < m for i, m in zip(q, size, strict=True)):
                    arrivals.setdefault(q, []).append((share, weights[n][p][0], images[n][p]))
        for q, terms in arrivals.items():
            share, weight, values = (np.array(column, np.float64) for column in zip(*terms, strict=True))
            share *= np.exp(weight - weight.max()) if mode == "softmax" else weight
            result[n][q] = share @ values / (1 if mode == "sum" else share.sum())
    return result
