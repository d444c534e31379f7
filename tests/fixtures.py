"""The fixtures that every test may use. conftest.py loads this in each process that runs tests."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism
from tensorflow.python.util import tf_stack

import tf_warp_ops


@pytest.fixture(scope="session", autouse=True)
def _cheap_stacks():
    """TensorFlow records the Python stack of each op that it traces, and under pytest that stack is deep.

    Its filter of tracebacks also costs time in each call, and would hide where a test failed.
    """
    tf.debugging.disable_traceback_filtering()
    with ThreadPoolExecutor(1) as pool:
        stack = pool.submit(tf_stack.extract_stack).result()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tf_stack, "extract_stack", lambda stacklevel=1: stack)
        yield


@pytest.fixture(scope="session", autouse=True)
def _native_library(pytestconfig):
    """TensorFlow places every op on the GPU when there is one, so the same tests cover it."""
    info, gpus = tf_warp_ops.build_info(), tf.config.list_physical_devices("GPU")
    assert info["native"], "the native library did not load; run `make build`"
    assert info["cuda"] or not gpus, "there is a GPU, but no CUDA kernels"
    tf.config.experimental.enable_tensor_float_32_execution(False)
    pytestconfig.tested_on = f"TensorFlow {tf.__version__}, GPUs: {len(gpus)}, {info}"
    getattr(pytestconfig, "workeroutput", {})["tested_on"] = pytestconfig.tested_on


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["native", "portable"])
def backend(request):
    with tf_warp_ops.portable() if request.param == "portable" else contextlib.nullcontext():
        yield request.param


@pytest.fixture
def deterministic():
    tf.config.experimental.enable_op_determinism()
    yield
    disable_op_determinism()


@pytest.fixture
def tf32():
    tf.config.experimental.enable_tensor_float_32_execution(True)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(False)


@pytest.fixture
def mixed_float16():
    tf.keras.mixed_precision.set_global_policy("mixed_float16")
    yield
    tf.keras.mixed_precision.set_global_policy("float32")
