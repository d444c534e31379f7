"""Runs each of scenarios.py in a process of its own."""

import pytest

from tests.forked import run_python

pytestmark = pytest.mark.subprocess


def _run(scenario, *arguments):
    run_python(f"import sys; from tests.accelerate.scenarios import {scenario}; {scenario}(*sys.argv[1:])", *arguments)


@pytest.mark.parametrize(
    "scenario",
    [
        "late_twice_and_from_threads",
        "first_of_all_and_deterministic",
        "sizes_that_xla_learns_at_run_time",
        "an_earlier_saved_model_and_tf_keras",
        "without_the_native_library",
        "on_a_gpu_that_is_not_served",
    ],
)
def test_scenario(scenario):
    _run(scenario)


def test_keras_models_train_under_xla_and_load_without_the_package(tmp_path):
    _run("keras_models", tmp_path)
    run_python(
        """
        import sys
        import keras
        import numpy as np
        import tensorflow as tf

        tf.config.experimental.enable_tensor_float_32_execution(False)
        data = np.load("data.npz")
        model = keras.saving.load_model("model.keras")
        np.testing.assert_allclose(model(data["images"], training=False), data["model"], atol=0.03)
        np.testing.assert_allclose(tf.saved_model.load("module").run(data["images"]), data["module"], atol=2e-5)
        assert "tf_warp_ops" not in sys.modules
        """,
        cwd=tmp_path,
    )
