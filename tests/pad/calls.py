"""This family's rows of the table of calls."""

from functools import partial

import tf_warp_ops as ops
from tests.rows import IMAGE, Call, LayerCase, each
from tests.support import BOUNDARIES

CALLS = {
    "pad": Call(
        partial(ops.pad, paddings=[[0, 0], [7, 1], [-1, 2], [0, 0]], mode="symmetric"), [IMAGE], each(mode=BOUNDARIES)
    ),
    "pad_constant": Call(lambda x, c: ops.pad(x, [[0, 0], *[[1, 1]] * 3], constant_value=c), [IMAGE, ()]),
}

LAYERS = {
    "Pad": LayerCase(
        lambda x, paddings, mode: ops.pad(x, [(0, 0), *paddings, (0, 0)], mode),
        {"paddings": ((1, 2), (0, 3)), "mode": "edge"},
        [IMAGE],
    ),
}


def _pad(a):
    image, _, rank = a.image_and_flow()
    paddings = [[a.integer(0, -1, 3), a.integer(0, 1)] for _ in range(rank + 2)]
    return [image], {"paddings": paddings, "mode": a.word(*BOUNDARIES)}


FUZZED = {"pad": _pad}

LARGE = {
    "pad_and_crop": Call(partial(ops.pad, paddings=[[0, 19996], [0, -19996]], mode="wrap"), [(4, 20000)]),
    "pad_to_nothing": Call(partial(ops.pad, paddings=[[0, 10**9], [0, -3]], mode="edge"), [(2, 3)]),
}
