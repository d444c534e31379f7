"""GPUs that a build cannot serve, and XLA without its kernels. TensorFlow's answers about the GPU are stood in for."""

import re
import warnings

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import op_types
from tf_warp_ops import __main__ as report
from tf_warp_ops._core import capabilities, gpus, library

RELEASE = ["sm_60", "sm_70", "sm_80", "sm_90", "sm_100", "sm_120", "compute_90"]


@pytest.mark.parametrize(
    ("capability", "driver", "cuda", "architectures", "cause"),
    [
        *[(capability, (12, 0), "12.9", RELEASE, None) for capability in (61, 75, 89, 90, 103, 121)],
        (110, (13, 0), "12.9", RELEASE, None),
        (90, (12, 9), "12.9", ["compute_70"], None),
        (90, (12, 2), "12.9", ["sm_80", "compute_80"], "only CUDA 12.9's PTX .* stops at 12.2. Update the driver"),
        (90, (12, 8), "13.0", ["sm_90"], "CUDA 13.0, and the driver stops at 12.8. Update the driver"),
        (80, (12, 9), "12.9", ["sm_86", "compute_86"], "sm_86, compute_86 alone.*TF_WARP_OPS_CUDA_ARCHS=80 pip"),
        (90, (12, 9), "12.9", ["sm_80"], "sm_80 alone"),
        (86, (12, 9), None, [], "without GPU kernels.*TF_WARP_OPS_CUDA_ARCHS=86 pip"),
        (52, (12, 9), "12.9", RELEASE, "need sm_60"),
    ],
)
def test_what_keeps_kernels_off_a_gpu(capability, driver, cuda, architectures, cause):
    found = gpus.obstacle(capability, driver, cuda, architectures)
    assert found is None if cause is None else re.search(cause, found)


@pytest.fixture
def caught():
    """The warnings, in a package that has forgotten those that it gave."""

    def forget():
        capabilities.capabilities.cache_clear()
        capabilities._warn_once.cache_clear()

    forget()
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "tf_warp_ops")
        yield given
    forget()


def pretend_a_t4(monkeypatch, **manifest):
    visible = tf.config.get_visible_devices
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind=None: [gpu] if kind == "GPU" else visible(kind))
    details = {"device_name": "Tesla T4", "compute_capability": (7, 5)}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
    monkeypatch.setattr(gpus, "driver_cuda_version", lambda: (12, 4))
    monkeypatch.setattr(library, "_manifest", manifest)


def traces_native(**options):
    function = tf.function(lambda x: ops.pad(x, 1, "edge"), **options)
    assert function(tf.constant([1.0, 2.0])).numpy().tolist() == [1, 1, 2, 2]
    return "WarpOpsPad" in op_types(function.get_concrete_function(tf.TensorSpec([2])).graph.as_graph_def())


@pytest.mark.parametrize(
    ("manifest", "cause", "native_outside_xla"),
    [({}, "without GPU kernels", True), ({"cuda_version": "12.9", "cuda_archs": ["sm_90"]}, "sm_90 alone", False)],
)
def test_an_unserved_gpu_warns_once_and_fails_the_report(
    monkeypatch, caught, capsys, manifest, cause, native_outside_xla
):
    pretend_a_t4(monkeypatch, **manifest)
    assert traces_native() == native_outside_xla
    assert not traces_native(jit_compile=True)
    (warning,) = caught
    assert all(part in str(warning.message) for part in ("Tesla T4 (sm_75)", cause, "TF_WARP_OPS_CUDA_ARCHS=75 pip"))
    assert report.main() == 1
    assert f"FAILED: {warning.message}" in capsys.readouterr().out


def test_a_served_gpu_draws_no_warning(monkeypatch, caught):
    pretend_a_t4(monkeypatch, cuda_version="12.9", cuda_archs=RELEASE)
    assert traces_native(jit_compile=True)
    assert not caught


def test_without_xla_kernels_a_custom_layer_trains_under_xla(monkeypatch, caught):
    monkeypatch.setattr(library, "xla_problem", "It has no XLA kernels.")
    assert traces_native()
    assert not caught

    class Shift(tf.keras.layers.Layer):
        def build(self, _):
            self.flow = self.add_weight(shape=(1, 4, 1), initializer="zeros")

        def call(self, x):
            return ops.warp(x, self.flow, boundary="edge")

    model, ramp = tf.keras.Sequential([Shift()]), np.arange(4, dtype="f4").reshape(1, 4, 1)
    model.compile(tf.keras.optimizers.SGD(2.0), "mse", jit_compile=True)
    model.fit(ramp, ramp + 0.5, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0].ravel(), [0.5, 0.5, 0.5, 0], atol=1e-6)
    assert not traces_native(jit_compile=True)
    (warning,) = caught
    assert "under XLA. It has no XLA kernels." in str(warning.message)


def test_a_trace_for_a_tpu_has_only_stock_ops(caught):
    with tf.Graph().as_default() as graph:
        tf.compat.v1.tpu.rewrite(lambda x: ops.pad(x, 1, "edge"), [tf.ones([3])])
    assert "WarpOpsPad" not in op_types(graph.as_graph_def())
    (warning,) = caught
    assert "no kernels for a TPU" in str(warning.message)
