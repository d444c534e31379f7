"""RoIAlign in NumPy, sample by sample."""

import math

import numpy as np

from tests.sampling.reference import sample


def roi_align(images, boxes, size, spatial_scale=1.0, sampling_ratio=2, aligned=True):
    height, width = images.shape[1:3]
    result = np.zeros((*boxes.shape[:2], *size, images.shape[-1]))
    for n, b in np.ndindex(boxes.shape[:2]):
        x1, y1, x2, y2 = np.float64(boxes[n, b]) * spatial_scale - 0.5 * aligned
        sides = (
            [(y2 - y1) / size[0], (x2 - x1) / size[1]]
            if aligned
            else [max(y2 - y1, 1) / size[0], max(x2 - x1, 1) / size[1]]
        )
        ny, nx = (sampling_ratio if sampling_ratio > 0 else max(math.ceil(side), 0) for side in sides)
        for i, j in np.ndindex(*size):
            ys, xs = (
                y1 + (i + (np.arange(ny) + 0.5) / max(ny, 1)) * sides[0],
                x1 + (j + (np.arange(nx) + 0.5) / max(nx, 1)) * sides[1],
            )
            ys, xs = ys[(ys >= -1) & (ys <= height)], xs[(xs >= -1) & (xs <= width)]
            points = np.stack(np.meshgrid(xs, ys), -1).reshape(1, -1, 2)
            result[n, b, i, j] = sample(images[n : n + 1], points, boundary="edge")[0].sum(0) / max(ny * nx, 1)
    return result
