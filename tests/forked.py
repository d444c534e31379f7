"""Runs Python in a new process that has imported TensorFlow and nothing of this package.

Importing TensorFlow takes seconds, so each process is forked from a server that has done only that. A variable that
TensorFlow reads on import needs a process of its own: use `tests.support.run` for that.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tensorflow"])


def _main(code, arguments, cwd, environment, outputs):
    assert "tf_warp_ops" not in sys.modules
    gc.freeze()  # A collection would copy every page of the server's objects.
    for stream, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), stream)
    os.chdir(cwd)
    os.environ.update(environment)
    sys.argv, sys.path[:0] = ["-c", *arguments], [str(cwd)]
    exec(code, {"__name__": "__main__"})


def run_python(code, *arguments, cwd=ROOT, **variables):
    """What `python -c code` prints. It must succeed."""
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as errors:
        given = textwrap.dedent(code), list(map(str, arguments)), cwd, os.environ | variables, [out.name, errors.name]
        process = _context.Process(target=_main, args=given, daemon=True)
        process.start()
        process.join(1500)
        printed = out.read()
        assert process.exitcode == 0, f"{printed[-4000:]}\n{errors.read()[-4000:]}"
        return printed


def run_module(name, *arguments, **options):
    """The same for `python -m name`."""
    return run_python(f"import runpy; runpy.run_module({name!r}, run_name='__main__')", *arguments, **options)
