"""Options and settings of a test run. What needs TensorFlow is in tests/fixtures.py."""

import gc
import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# Workers and subprocesses inherit this. Large tensors then take huge pages, and far fewer page faults.
os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
# The references' matrices are small, and idle BLAS threads would spin on the other workers' cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# XLA compiles far longer than its tiny programs run. This skips LLVM's optimisations, and none of XLA's own.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

OPT_IN = ("huge", "install")


def pytest_addoption(parser):
    for name in OPT_IN:
        parser.addoption(f"--{name}", action="store_true", help=f"also run the tests marked {name}")


def pytest_configure(config):
    """Importing TensorFlow and tracing make millions of objects, so the garbage collector runs less often.

    The process that only deals tests to workers does not import it, as they would all wait for that.
    """
    gc.set_threshold(50_000)
    if hasattr(config, "workerinput") or not config.getoption("numprocesses", None):
        config.pluginmanager.import_plugin("tests.fixtures")


def pytest_collection_modifyitems(config, items):
    left_out = {
        item for name in OPT_IN if not config.getoption(name) for item in items if item.get_closest_marker(name)
    }
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
    # Together at the front, these fall to one worker, so the others need not start a fork server.
    items.sort(key=lambda item: not item.get_closest_marker("subprocess"))


def pytest_collection_finish():
    """The collector need not walk through TensorFlow's modules each time."""
    gc.freeze()


def pytest_sessionfinish():
    """Nor need it walk through every traced graph on the way out."""
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    if tested_on := getattr(node, "workeroutput", {}).get("tested_on"):
        node.config.tested_on = tested_on


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(getattr(config, "tested_on", ""))
