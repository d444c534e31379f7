"""This family's rows of the table of calls."""

from functools import partial

from hypothesis import strategies as st

import tf_warp_ops as ops
from tests.rows import BATCH, IMAGE, Call, Input, each
from tests.support import BOUNDARIES

LEVELS = [(2, 3), (1, 2)]


CALLS = {
    "weighted_sample": Call(
        ops.weighted_sample,
        [IMAGE, Input((BATCH, 3, 2, 3, 2), 2, 2, coordinates=True, free=(1,)), Input((BATCH, 3, 2, 3), free=(1,))],
        each(boundary=BOUNDARIES),
    ),
    "correlation_at": Call(
        partial(ops.correlation_at, groups=2),
        [(BATCH, 5, 4), IMAGE, Input((BATCH, 5, 3, 2), 2, 2, coordinates=True, free=(1,))],
        each(boundary=BOUNDARIES),
    ),
    "deformable_attention": Call(
        partial(ops.deformable_attention, level_sizes=LEVELS),
        [
            Input((BATCH, 8, 3, 2), free=()),
            Input((BATCH, 3, 3, 2, 2, 2), 0.5, 0.4, coordinates=True, free=(1,)),
            Input((BATCH, 3, 3, 2, 2), free=(1,)),
        ],
    ),
    "deform_conv2d": Call(
        partial(ops.deform_conv2d, strides=2),
        [IMAGE, Input((BATCH, 3, 3, 12), coordinates=True), Input((3, 1, 2, 4), scale=0.5, free=()), (BATCH, 3, 3, 6)],
    ),
}


def _weighted_sample(a):
    batch, height, width, groups, channels, points, count = a.size(7)
    samples = (a.mostly(batch, st.just(1)), points, groups, count)
    tensors = [a.tensor(batch, height, width, groups * channels), a.coords(*samples, 2), a.tensor(*samples)]
    return tensors, {"boundary": a.word(*BOUNDARIES), "indexing": a.word("xy", "ij")}


def _correlation_at(a):
    batch, height, width, channels, points, count = a.size(6)
    tensors = [
        a.tensor(batch, points, channels),
        a.tensor(batch, height, width, channels),
        a.coords(batch, points, count, 2),
    ]
    return tensors, {"groups": a.integer(1, 2, 3), "boundary": a.word(*BOUNDARIES), "normalize": a.word("mean", "sqrt")}


def _attention(a):
    batch, queries, heads, channels, count = a.size(5)
    sizes = [[a.integer(1, 2, 4) for _ in range(2)] for _ in range(2)]
    pixels, samples = min(abs(sum(h * w for h, w in sizes)), 40), (batch, queries, heads, 2, count)
    return [a.tensor(batch, pixels, heads, channels), a.coords(*samples, 2) / 4, a.tensor(*samples)], {
        "level_sizes": sizes
    }


def _convolution(a):
    (batch, height, width, filters), (kh, kw, each) = a.size(4), a.size(3, 1)
    tensors = [
        a.tensor(batch, height, width, each),
        a.coords(batch, height, width, 2 * kh * kw),
        a.tensor(kh, kw, each, filters),
    ]
    return tensors, {"dilations": a.integer(1, 2), "padding": a.word("same")}


FUZZED = {
    "weighted_sample": _weighted_sample,
    "correlation_at": _correlation_at,
    "deformable_attention": _attention,
    "deform_conv2d": _convolution,
}

# Storing the four taps of each sample of a point would take 790 MB.
LARGE = {
    "weighted_sample": Call(
        ops.weighted_sample, [(1, 50, 80, 256), Input((1, 8000, 1, 24, 2), 30, 15), (1, 8000, 1, 24)]
    ),
    "correlation_at": Call(ops.correlation_at, [(1, 6000, 256), (1, 50, 80, 256), Input((1, 6000, 32, 2), 30, 15)]),
}
