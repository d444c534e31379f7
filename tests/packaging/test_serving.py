"""A host with no Python loads the native libraries by their paths, and runs a SavedModel."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import run
from tf_warp_ops._core import library
from tf_warp_ops.addons._saved_models import ops as addons_ops

pytestmark = pytest.mark.subprocess


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Gives the result of serve.c on a function. The program is linked to the libraries of TensorFlow's wheel."""
    program, folder = tmp_path_factory.mktemp("host") / "serve", tf.sysconfig.get_lib()
    link = [*tf.sysconfig.get_link_flags(), "-l:libtensorflow_cc.so.2", f"-Wl,-rpath,{folder}"]
    run("cc", Path(__file__).with_name("serve.c"), f"-I{tf.sysconfig.get_include()}", *link, "-o", program)

    def result(function, libraries):
        model = tmp_path_factory.mktemp("model")
        signature = tf.function(function).get_concrete_function(tf.TensorSpec([1, 3, 4, 1], name="image"))
        tf.saved_model.save(tf.Module(), str(model), signature)
        return np.array(run(program, model, "serving_default_image", "PartitionedCall", *libraries).split(), float)

    return result


def shift(image):
    return ops.warp(image, tf.fill([1, 3, 4, 2], 0.5) * [1.0, 0.0], boundary="edge")


SHIFTED = np.ravel([0.5, 1.5, 2.5, 3] + 4 * np.arange(3)[:, None])


def test_a_c_program_needs_only_the_library_of_ops(serve):
    with pytest.raises(AssertionError, match="Op type not registered 'WarpOpsSample'"):
        serve(shift, [])
    np.testing.assert_array_equal(serve(shift, ops.library_paths()[1:2]), SHIFTED)


def test_a_c_program_runs_xla_and_the_ops_of_addons(serve):
    def model(image):
        shifted = tf.function(shift, jit_compile=True)(image)
        return addons_ops.addons_resampler(shifted, tf.constant([[[1.0, 0.5]]]))

    assert serve(model, ops.library_paths()) == [(SHIFTED[1] + SHIFTED[5]) / 2]


@pytest.mark.parametrize("path", ops.library_paths(), ids=lambda path: Path(path).name)
def test_each_library_loads_by_its_path_alone(path):
    assert run(sys.executable, "-c", "import ctypes, sys; print(ctypes.CDLL(sys.argv[1])._name)", path).strip() == path


def test_without_the_native_library_there_are_no_paths(monkeypatch):
    monkeypatch.setattr(library, "ops", None)
    monkeypatch.setattr(library, "problem", "It did not load.")
    with pytest.raises(RuntimeError, match="It did not load"):
        ops.library_paths()
