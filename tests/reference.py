"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import itertools

import numpy as np


def _keys(distance):
    a, d = -0.75, np.abs(distance)
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a)


def _taps(x, interpolation):
    if interpolation == "nearest":
        return [(np.rint(x).astype(int), np.ones_like(x))]
    cells = [np.floor(x).astype(int) + k for k in ((0, 1) if interpolation == "linear" else (-1, 0, 1, 2))]
    return [(i, 1 - np.abs(x - i) if interpolation == "linear" else _keys(x - i)) for i in cells]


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


def _shifted(x, dy, dx):
    margin = max(abs(dy), abs(dx))
    padded = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    return padded[:, margin + dy :, margin + dx :][:, : x.shape[1], : x.shape[2]]


def correlation(a, b, window, dilation=1, groups=1, normalize="mean"):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    steps = itertools.product(*(range(low, high + 1) for low, high in window))
    dots = [
        (a * _shifted(b, dy * dilation, dx * dilation)).reshape(*a.shape[:3], groups, -1).sum(-1) for dy, dx in steps
    ]
    power = {"sum": 0, "sqrt": 0.5, "mean": 1}[normalize]
    return np.stack(dots, -1).reshape(*a.shape[:3], -1) / (a.shape[-1] // groups) ** power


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


def pad(x, paddings, mode, constant_value=0):
    extra = {"constant_values": constant_value} if mode == "constant" else {}
    padded = np.pad(x, np.maximum(paddings, 0), mode, **extra)
    return padded[
        tuple(
            slice(max(-before, 0), n - max(-after, 0))
            for n, (before, after) in zip(padded.shape, paddings, strict=True)
        )
    ]
