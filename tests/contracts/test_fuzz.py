"""Whatever a public function or a raw op is given, it returns the right result or raises a clear error."""

import functools
import inspect
import os
import re

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import tf_warp_ops as ops
from tests.calls import FUZZED
from tests.raw_calls import raw_calls, run_raw
from tests.support import BOUNDARIES, assert_all_close, value_and_gradients, wide
from tf_warp_ops._core.primitive import PRIMITIVES

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 60)),
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
REFUSED = (ValueError, TypeError, tf.errors.InvalidArgumentError)
# Between the small ones and these lie sizes that are merely slow.
ENORMOUS = [2**41, -(2**41), 2**62, 2**63 - 1, -(2**63)]
WILD = [np.nan, np.inf, -np.inf, 1e30, -3 * 2.0**40, 2.0**31, -(2.0**31)]
integers = st.one_of(st.integers(-2, 5), st.sampled_from(ENORMOUS))
shapes = st.lists(st.integers(0, 4), max_size=6)
wrong_words = st.sampled_from(["", "other", None, 3])


@functools.cache
def _indices(count):
    """Hypothesis takes longer to make a strategy than to draw from it."""
    return st.sampled_from(range(count))


class Arguments:
    """Draws arguments that are mostly valid, so that a call gets past its first check."""

    def __init__(self, data):
        self.draw = data.draw
        self.rng = np.random.default_rng(self.draw(st.integers(0, 99)))

    def pick(self, *choices):
        return choices[self.draw(_indices(len(choices)))]

    def mostly(self, value, other):
        return self.draw(other) if self.draw(st.integers(0, 11)) == 11 else value

    def size(self, count, least=0):
        return [self.pick(3, 1, 2, 5, least) for _ in range(count)]

    def integer(self, *choices):
        return self.mostly(self.pick(*choices), integers)

    def word(self, *choices):
        return self.mostly(self.pick(*choices), wrong_words)

    def tensor(self, *shape):
        return self.rng.standard_normal(self.mostly(shape, shapes))

    def coords(self, *shape):
        x = np.round(self.tensor(*shape) * 12) / 4
        return np.where(self.rng.random(x.shape) < 0.1, self.rng.choice(WILD, x.shape), x)

    def image_and_flow(self, rank=None):
        """Images of `rank` spatial axes, or of 1 to 3, a flow for them, and that rank."""
        rank = rank or self.draw(st.integers(1, 3))
        batch, channels, *size = self.size(2 + rank)
        return self.tensor(batch, *size, channels), self.coords(self.mostly(batch, st.just(1)), *size, rank), rank

    def sizes(self, count):
        return self.mostly([self.integer(1, 2, 7) for _ in range(count)], st.lists(integers, max_size=4))


def _share_accepted(attempt, examples):
    """Runs `attempt(arguments)`, which says whether its call was accepted, on that many draws."""
    accepted = []
    settings(fuzz, max_examples=examples)(given(st.data())(lambda data: accepted.append(attempt(Arguments(data)))))()
    return np.mean(accepted)


def _joined(result):
    return tf.concat([tf.reshape(x, [-1]) for x in result], 0) if isinstance(result, list) else result


def _names_one_of(message, names):
    return re.search(rf"\b({'|'.join(names)})(s|\b)", message, re.IGNORECASE)


@pytest.mark.parametrize("name", FUZZED)
def test_public_function(name):
    parameters = [each for each in inspect.signature(getattr(ops, name)).parameters if each != "name"]

    def attempt(a):
        tensors, options = FUZZED[name](a)
        function = lambda *xs: _joined(getattr(ops, name)(*xs, **options))  # noqa: E731
        try:
            actual = value_and_gradients(function, tensors)
        except REFUSED as error:
            assert _names_one_of(str(error), parameters), error
            return False
        with ops.portable():
            expected = value_and_gradients(function, tensors)
        dense = [tf.zeros_like(x) if y is None else y for x, y in zip(actual, expected, strict=True)]
        assert_all_close(actual, dense, 1e-9)
        return True

    assert _share_accepted(attempt, fuzz.max_examples) >= 0.25


def _spoil_input(a, x):
    if x.dtype in (tf.int32, tf.int64):
        values = [a.draw(integers) if a.draw(st.booleans()) else n for n in x.numpy().ravel().tolist()]
        return tf.constant(np.resize(np.int64(values), a.mostly(x.shape, shapes)))
    shape = [a.pick(n, n, 0, 1, n + 1) for n in x.shape]
    return tf.cast(a.coords(*shape), x.dtype)


def _spoil_attribute(a, value):
    if isinstance(value, str | bytes):
        return a.pick(
            "", "channels_first", "NCHW", "flow", "matrix", "cubic", "nearest", "corners", "negated", *BOUNDARIES
        )
    if isinstance(value, list | tuple):
        return a.draw(
            st.one_of(st.lists(integers, max_size=5), st.lists(integers, min_size=len(value), max_size=len(value)))
        )
    return not value if isinstance(value, bool) else a.draw(integers)


def _attempt_raw_op(op, a):
    inputs, attributes = a.pick(*raw_calls()[op])
    inputs, attributes = list(inputs), dict(attributes)
    definition = PRIMITIVES[op].definition
    free = {each.name for each in definition.attr if each.type != "type" and each.name != "N"}
    targets = [*range(len(inputs)), *(name for name in attributes if name in free)]
    spoiled = a.draw(st.lists(st.sampled_from(targets), min_size=1, max_size=2, unique=True))
    for target in spoiled:
        if isinstance(target, int):
            inputs[target] = _spoil_input(a, inputs[target])
        else:
            attributes[target] = _spoil_attribute(a, attributes[target])
    if "I" in attributes:
        attributes["I"] = inputs[-1].dtype.as_datatype_enum
    try:
        outputs = run_raw(op, inputs, attributes)
    except tf.errors.InvalidArgumentError as error:
        assert len(error.message) > 20
        return False
    # A window whose weights do not add up to 1 has no moments, and each method makes its own numbers of it.
    is_defined = not (op.startswith("WarpOpsMeasure") and 2 in spoiled)
    with tf.device("CPU" if is_defined else None):  # Memory that was never written would differ.
        again = run_raw(op, inputs, attributes)
    # Whether infinite features sum to an infinity or to NaN depends on the order.
    assert_all_close(*([np.where(np.isinf(wide(x)), np.nan, wide(x)) for x in xs] for xs in (outputs, again)), 1e-4)
    return True


@pytest.mark.parametrize("op", list(PRIMITIVES))
def test_raw_op(op):
    # Every call has an argument spoiled, so most are refused.
    assert 0.01 <= _share_accepted(functools.partial(_attempt_raw_op, op), 3 * fuzz.max_examples) < 1
