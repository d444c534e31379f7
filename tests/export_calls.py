"""The table of calls as models to export: many calls in each, since a conversion has a large fixed cost."""

import functools

import numpy as np
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, LAYERS
from tests.rows import BATCH
from tests.support import assert_close


def exports():
    """By name: a function, and the `Input` of each of its tensors."""
    found = {}
    for name, call in CALLS.items():
        for options in [{}, *call.variants] if call.exportable else []:
            found[f"{name} {options}"] = functools.partial(call.function, **options), call.specs
    for name, case in LAYERS.items():
        layer = getattr(ops.layers, name)(**case.options)
        found[name] = lambda *xs, layer=layer: layer(list(xs) if len(xs) > 1 else xs[0]), case.specs
    return found


def spec_of(x, shapes, name):
    free = range(1, len(x.shape) - 1) if x.free is None else x.free
    unknown = {"fixed": [], "unknown batch": [], "unknown sizes": free}[shapes]
    batched = shapes != "fixed" and x.shape[:1] == (BATCH,)
    return tf.TensorSpec(
        [None if i in unknown or (i == 0 and batched) else n for i, n in enumerate(x.shape)], name=name
    )


def _draw(x, rng, kind):
    values = x.mean + x.scale * rng.standard_normal(x.shape)
    if x.coordinates and kind == "whole":
        values = np.round(values)
    elif x.coordinates and kind == "negative":  # Some are whole, or ties. Sixteenths leave nothing to rounding.
        values = np.round(16 * values - rng.integers(0, 200, x.shape)) / 16
    elif x.coordinates and kind == "far" and x.free != ():  # Not a matrix, whose far products would be rounded.
        far = rng.choice([-40.25, 1000.5, -123456.0, 3e9, -7e12, 1e30, np.inf, np.nan], x.shape)
        values = np.where(rng.random(x.shape) < 0.2, far, values)
    return np.asarray(values, np.float32)


def share(names, index, count):
    return [str(name) for name in np.array_split(list(names), count)[index]]


class Merged:
    """Several exports as one function, in which equal inputs are one."""

    def __init__(self, chosen):
        self.chosen = chosen
        self._inputs = {repr((j, x)): x for _, specs in chosen.values() for j, x in enumerate(specs)}

    def specs(self, shapes):
        return [spec_of(x, shapes, f"x{i}") for i, x in enumerate(self._inputs.values())]

    def __call__(self, *tensors):
        given = dict(zip(self._inputs, tensors, strict=True))
        return [function(*(given[repr(each)] for each in enumerate(specs))) for function, specs in self.chosen.values()]

    def check(self, rng, runtimes):
        """Each runtime, a function from a list of inputs to a list of outputs, gives the native results."""
        wrong = {}
        for kind in ("plain", "whole", "negative", "far"):
            values = [_draw(x, rng, kind) for x in self._inputs.values()]
            expected = self(*map(tf.constant, values))
            for runtime, converted in runtimes.items():
                for name, actual, native in zip(self.chosen, converted(values), expected, strict=True):
                    try:
                        assert actual.dtype == native.numpy().dtype
                        assert_close(actual, native, 1e-4)
                    except AssertionError as error:
                        wrong.setdefault(f"{name} in {runtime}", f"{kind} coordinates: {str(error)[:400]}")
        assert not wrong, "\n".join(f"{name}, on {error}" for name, error in wrong.items())
