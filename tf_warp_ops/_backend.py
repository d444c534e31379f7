"""Chooses between the native ops and stock TensorFlow ones.

`_native` and `_portable` offer the same six functions, which take checked arguments.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from types import ModuleType

from tf_warp_ops import _library, _native, _portable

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


def backend() -> ModuleType:
    return _portable if _library.ops is None or _portable_requested.get() else _native
