"""What a row of the table of calls is made of. Each family's rows are in its `calls.py`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# An input whose first axis has this size is batched. Any other, such as a scalar or a kernel, serves the whole batch.
BATCH = 2
IMAGE = (BATCH, 5, 6, 4)
FIRST = {"data_format": "channels_first"}


@dataclass(frozen=True)
class Input:
    """A random tensor, `mean + scale * noise`. In a row, a bare shape stands for `Input(shape)`."""

    shape: tuple[int, ...]
    mean: Any = 0.0
    scale: Any = 1.0
    # Coordinates stay in float32 beside half images, and export tries negative, far and whole ones.
    coordinates: bool = False
    # The axes, besides the batch, that a model may leave unknown. By default all but the first and the last.
    free: tuple[int, ...] | None = None


def _specs(inputs):
    return [x if isinstance(x, Input) else Input(x) for x in inputs]


FLOW = Input((BATCH, 5, 6, 2), coordinates=True)
POINTS = Input((BATCH, 7, 2), mean=2, scale=2, coordinates=True)
NCHW_IMAGE = Input(IMAGE, free=(2, 3))


@dataclass(frozen=True)
class Call:
    """A small call whose result is one batched tensor, in which no batch element depends on another.

    `function` takes the inputs, and any of `variants` as keywords. It must also take symbolic Keras tensors, so it
    is made of public functions, operators and slices, and of no `tf.*` function.
    """

    function: Callable
    inputs: Sequence[Input | tuple[int, ...]]
    # The other options under which the call is exported: each boundary and interpolation.
    variants: Sequence[dict] = ()
    # Whether the call runs one of our raw ops, rather than stock ones alone.
    native: bool = True
    # Whether the costly contracts on gradients apply: not if the result has none, or for a thin wrapper of another row.
    differentiable: bool = True
    # Whether TFLite and ONNX can express it. If not, converting must fail, and docs/deploying.md must say so.
    exportable: bool = True

    @property
    def specs(self):
        return _specs(self.inputs)


class LayerCase(NamedTuple):
    """`Layer(**options)` on tensors like `inputs` equals `function(*tensors, **options)`."""

    function: Callable
    options: dict
    inputs: Sequence[Input | tuple[int, ...]]

    @property
    def specs(self):
        return _specs(self.inputs)


def each(**options):
    """Every combination of the options' values, for `Call.variants`."""
    return [dict(zip(options, values, strict=True)) for values in itertools.product(*options.values())]


def each_once(**options):
    """The fewest combinations in which every value of every option appears. Converting a model is slow."""
    count = max(map(len, options.values()))
    return [{name: values[i % len(values)] for name, values in options.items()} for i in range(count)]
