"""This family's rows of the table of calls."""

from functools import partial

import tf_warp_ops as ops
from tests.rows import FLOW, IMAGE, Call, Input, LayerCase

COORDS = Input(FLOW.shape, mean=2, scale=2, coordinates=True)


def _stored_lookup(a, b, coords):
    return ops.correlation_lookup(a, b, coords, 1, pyramid=ops.correlation_pyramid(a, b, 2))


def _iterations(a, b, first, second, third):
    return sum(ops.correlation_lookup(a, b, coords, 1, 2) for coords in (first, second, third))


CALLS = {
    "correlation_pyramid": Call(
        lambda a, b: ops.correlation_pyramid(a, [b, b[:, ::2]])[1], [IMAGE, IMAGE], native=False
    ),
    "lookup_stored": Call(_stored_lookup, [IMAGE, IMAGE, COORDS]),
    "lookup_iterations": Call(_iterations, [IMAGE, IMAGE, *[COORDS] * 3]),
    "correlation_lookup": Call(partial(ops.correlation_lookup, radius=1, levels=2), [IMAGE, IMAGE, COORDS]),
    "lookup_one_level": Call(partial(ops.correlation_lookup, radius=0, levels=1), [IMAGE, IMAGE, COORDS]),
}

LAYERS = {
    "CorrelationLookup": LayerCase(
        ops.correlation_lookup, {"radius": 1, "levels": 2, "window_order": "yx"}, [IMAGE, IMAGE, COORDS]
    ),
}


def _lookup(a):
    image, coords, _ = a.image_and_flow(2)
    other = a.tensor(*image.shape[:1], *a.size(2), *image.shape[-1:])
    return [image, other, coords], {"radius": a.integer(0, 1), "levels": a.integer(1, 2)}


def _pyramid(a):
    (image, other, _), options = _lookup(a)
    return [image, other], {"levels": options["levels"]}


FUZZED = {"correlation_lookup": _lookup, "correlation_pyramid": _pyramid}

# Ten times the pixels of RAFT's 46 x 62. A product for each point of the window would take 1.1 GB.
_FEATURES = (1, 146, 196, 256)
LARGE = {
    "correlation_lookup": Call(
        partial(ops.correlation_lookup, radius=2, levels=1),
        [_FEATURES, _FEATURES, Input((1, 146, 196, 2), mean=70, scale=30)],
    ),
}
