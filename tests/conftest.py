import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# Workers and subprocesses inherit this. Large tensors then take huge pages, and far fewer page faults.
os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
# The references' matrices are small, and idle BLAS threads would spin on the other workers' cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# XLA compiles far longer than its tiny programs run. This skips LLVM's optimisations, and none of XLA's own.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism
from tensorflow.python.util import tf_stack

import tf_warp_ops

OPT_IN = ("huge", "install")


def pytest_addoption(parser):
    for name in OPT_IN:
        parser.addoption(f"--{name}", action="store_true", help=f"also run the tests marked {name}")


def pytest_collection_modifyitems(config, items):
    left_out = {
        item for name in OPT_IN if not config.getoption(name) for item in items if item.get_closest_marker(name)
    }
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    """Tracing makes millions of objects, and the collector need not walk through TensorFlow's modules each time."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_sessionfinish():
    """Nor need it walk through every traced graph on the way out."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _one_stack_for_all_ops():
    """TensorFlow records the Python stack of each op that it traces, and under pytest that stack is deep."""
    with ThreadPoolExecutor(1) as pool:
        stack = pool.submit(tf_stack.extract_stack).result()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tf_stack, "extract_stack", lambda stacklevel=1: stack)
        yield


def pytest_report_header():
    return (
        f"TensorFlow {tf.__version__}, GPUs: {len(tf.config.list_physical_devices('GPU'))}, {tf_warp_ops.build_info()}"
    )


@pytest.fixture(scope="session", autouse=True)
def _native_library():
    """TensorFlow places every op on the GPU when there is one, so the same tests cover it."""
    info = tf_warp_ops.build_info()
    assert info["native"], "the native library did not load; run `make build`"
    assert info["cuda"] or not tf.config.list_physical_devices("GPU"), "there is a GPU, but no CUDA kernels"
    tf.config.experimental.enable_tensor_float_32_execution(False)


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
def mixed_float16():
    tf.keras.mixed_precision.set_global_policy("mixed_float16")
    yield
    tf.keras.mixed_precision.set_global_policy("float32")
