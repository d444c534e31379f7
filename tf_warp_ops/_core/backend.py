"""Chooses between the native ops and stock TensorFlow ones."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Generic, TypeVar

from tf_warp_ops._core import library

B = TypeVar("B")

_portable_requested = contextvars.ContextVar("portable", default=False)


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Makes every function and layer called in this thread use stock TensorFlow ops.

    Values and gradients are the same, only slower. A model traced this way loads without this
    package, and converts to TFLite and ONNX. Traces are cached, and saving traces again, so create
    the `tf.function` and save or convert it inside the block.

    >>> with tf_warp_ops.portable():
    ...     tf_warp_ops.pad([1, 2, 3], 1, "edge").numpy().tolist()
    [1, 1, 2, 3, 3]
    """
    token = _portable_requested.set(True)
    try:
        yield
    finally:
        _portable_requested.reset(token)


def is_portable() -> bool:
    """Whether calls made now use stock ops."""
    return library.ops is None or _portable_requested.get()


class Backends(Generic[B]):
    """A family's two implementations of its protocol `B`. Calling it gives the one to use now."""

    def __init__(self, native: B, portable: B) -> None:
        self._native, self._portable = native, portable

    def __call__(self) -> B:
        return self._portable if is_portable() else self._native
