"""A shape that eager mode refuses is also refused when sizes are unknown until run time."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import every_row, make_call
from tests.support import with_unknown_sizes


def _other_shapes(shape):
    """One axis longer, or of size 1 or 0; and two axes swapped, which keeps the number of elements."""
    changed = [[*shape[:i], n, *shape[i + 1 :]] for i in range(len(shape)) for n in (shape[i] + 1, 1, 0)]
    for i, j in itertools.combinations(range(len(shape)), 2):
        changed.append([shape[{i: j, j: i}.get(k, k)] for k in range(len(shape))])
    return sorted(set(map(tuple, changed)) - {tuple(shape)})


def _mismatches(function, inputs):
    for i, x in enumerate(inputs):
        for shape in _other_shapes(x.shape.as_list()):
            others = [*inputs[:i], tf.constant(np.resize(x.numpy(), shape)), *inputs[i + 1 :]]
            try:
                function(*others)
            except (ValueError, tf.errors.InvalidArgumentError):
                yield others


def _accepts(traced, inputs):
    try:
        traced(*inputs)
    except tf.errors.InvalidArgumentError:
        return False
    return True


@every_row
def test_what_eager_mode_refuses_is_refused_at_run_time(name, backend):
    function, inputs = make_call(name)
    traced = with_unknown_sizes(lambda *xs: function(*xs), inputs, autograph=False)
    assert _accepts(traced, inputs)
    assert not [[x.shape.as_list() for x in xs] for xs in _mismatches(function, inputs) if _accepts(traced, xs)]


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize(
    ("function", "shapes", "name"),
    [
        (ops.stereo_pyramid, [(2, 6, 8, 4), (1, 12, 8, 4)], "right"),
        (ops.correlation, [(1, 6, 8, 4), (1, 8, 6, 4)], "(b|second feature map)"),
    ],
)
def test_the_error_names_the_argument_also_under_xla(backend, jit_compile, function, shapes, name):
    inputs = [tf.ones(shape) for shape in shapes]
    traced = with_unknown_sizes(lambda *xs: function(*xs), inputs, autograph=False, jit_compile=jit_compile)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name}.must.have.shape"):
        traced(*inputs)
