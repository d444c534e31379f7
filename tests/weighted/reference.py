"""The definitions, in float64 NumPy, sharing no code with the package. Channels are last."""

import itertools

import numpy as np

from tests.sampling.reference import sample


def weighted_sample(images, coords, weights, **options):
    groups = np.split(np.asarray(images, np.float64), coords.shape[-3], -1)
    sums = [
        (sample(group, coords[..., g, :, :], **options) * weights[..., g, :, None]).sum(-2)
        for g, group in enumerate(groups)
    ]
    return np.concatenate(sums, -1)


def correlation_at(a, b, coords, groups=1, normalize="mean", **options):
    products = sample(b, coords, **options) * np.asarray(a, np.float64)[..., None, :]
    dots = np.stack([part.sum(-1) for part in np.split(products, groups, -1)], -1)
    return dots / (a.shape[-1] // groups) ** {"sum": 0, "sqrt": 0.5, "mean": 1}[normalize]


def deformable_attention(values, locations, weights, level_sizes, points_per_level=None):
    batch, queries, heads = locations.shape[:3]
    counts = points_per_level or [locations.shape[4]] * len(level_sizes)
    locations, weights = locations.reshape(batch, queries, heads, -1, 2), weights.reshape(batch, queries, heads, -1)
    levels = np.split(values, np.cumsum([h * w for h, w in level_sizes])[:-1], 1)
    total = 0
    for level, (h, w), count, end in zip(levels, level_sizes, counts, np.cumsum(counts), strict=True):
        coords = np.float64(locations[..., end - count : end, :]) * (w, h) - 0.5
        total = total + weighted_sample(level.reshape(batch, h, w, -1), coords, weights[..., end - count : end])
    return total


def deform_conv2d(images, offsets, kernel, mask=None, strides=(1, 1), padding=(0, 0), dilations=(1, 1)):
    """`padding` is the zeros before each axis."""
    kh, kw, each, filters = kernel.shape
    channels, offset_groups = images.shape[-1], offsets.shape[-1] // (2 * kh * kw)
    rows, columns = np.indices(offsets.shape[1:3])
    result, per_group = np.zeros((*offsets.shape[:3], filters)), filters // (channels // each)
    for c, i, j in itertools.product(range(channels), range(kh), range(kw)):
        tap = (c // (channels // offset_groups) * kh + i) * kw + j
        y = rows * strides[0] - padding[0] + i * dilations[0] + offsets[..., 2 * tap]
        x = columns * strides[1] - padding[1] + j * dilations[1] + offsets[..., 2 * tap + 1]
        value = sample(images[..., c : c + 1], np.stack([x, y], -1)) * (1 if mask is None else mask[..., tap, None])
        own = slice(c // each * per_group, (c // each + 1) * per_group)
        result[..., own] += value * kernel[i, j, c % each, own]
    return result
