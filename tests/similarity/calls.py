"""This family's rows of the table of calls."""

from functools import partial

import tf_warp_ops as ops
from tests.rows import BATCH, FIRST, IMAGE, Call, Input, each, each_once
from tests.support import BOUNDARIES

RGB, VOLUME = (BATCH, 4, 5, 3), Input((BATCH, 1, 3, 4, 5), free=(2, 3, 4))

CALLS = {
    "blur": Call(partial(ops.blur, sigma=0.8, size=(3, 5)), [IMAGE], each(boundary=[*BOUNDARIES, None])),
    # A tensor as sigma, and a window that is wider than the signals.
    "blur_by_tensor": Call(
        lambda x, sigma: ops.blur(x, sigma, (21,), boundary="symmetric"), [(BATCH, 6, 2), Input((), 3, 0.1)]
    ),
    "ssim": Call(partial(ops.ssim, max_val=10.0, size=3), [RGB, RGB], each_once(boundary=["reflect"], sigma=[None])),
    "local_ncc": Call(partial(ops.local_ncc, size=(3, 1, 3), **FIRST), [VOLUME, VOLUME], each(boundary=["wrap"])),
    "census_distance": Call(partial(ops.census_distance, max_val=255, size=3), [RGB, RGB], each(boundary=[None])),
}


def _call(a, count, axes=None, **options):
    rank = axes or a.pick(1, 2, 3)
    batch, *size = a.size(1 + rank)
    shape = [batch, *size, a.pick(1, 3, 3, 1, 3, 0, 2)]
    window = {"size": [a.integer(1, 3, 3, 9) for _ in range(rank)], "boundary": a.word(*BOUNDARIES)}
    return [a.tensor(*shape) for _ in range(count)], window | options


FUZZED = {
    "blur": lambda a: _call(a, 1, sigma=a.pick(None, 0, 0.7, 40, None, 2, -1)),
    "ssim": lambda a: _call(a, 2, max_val=a.integer(1, 4), sigma=a.pick(None, 1.5)),
    "local_ncc": lambda a: _call(a, 2, epsilon=a.pick(1e-3, 1, 30, 0.1, 2, 0)),
    "census_distance": lambda a: _call(a, 2, 2, max_val=a.integer(100, 255)),
}

PAIR = [(1, 200, 300, 3)] * 2
LARGE = {
    "blur_wide": Call(partial(ops.blur, sigma=20.0), PAIR[:1]),
    "local_ncc_wide": Call(partial(ops.local_ncc, size=31), PAIR),
    "census_distance": Call(partial(ops.census_distance, max_val=1.0), PAIR),
}
