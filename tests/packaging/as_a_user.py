"""What an installed package must do, with no warning. It needs only TensorFlow, and prints the build as JSON."""

import json
import warnings

import numpy as np
import tensorflow as tf

warnings.filterwarnings("error", "tf_warp_ops")

import tf_warp_ops as ops  # noqa: E402
from tf_warp_ops.addons._saved_models import ops as addons_ops  # noqa: E402


class Shift(tf.keras.layers.Layer):
    def build(self, _):
        self.flow = self.add_weight(shape=(1, 4, 1), initializer="zeros")

    def call(self, x):
        return ops.warp(x, self.flow, boundary="edge")


def train_a_custom_layer_under_xla():
    """On a ramp the loss is quadratic in the flow, and this step lands on its minimum."""
    model, ramp = tf.keras.Sequential([Shift()]), np.arange(4, dtype="f4").reshape(1, 4, 1)
    model.compile(tf.keras.optimizers.SGD(2.0), "mse", jit_compile=True)
    model.fit(ramp, ramp + 0.5, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0].ravel(), [0.5, 0.5, 0.5, 0], atol=1e-6)


def network(a, b, flow):
    """Large enough for several threads, with an empty result, and with ops that need scratch memory."""
    with tf.GradientTape() as tape:
        tape.watch([a, b, flow])
        warped = ops.warp(b, ops.resize_flow(flow, (48, 64)))
        volume = ops.pad(ops.correlation(a, warped, 2), [[0, 0], [1, 2], [3, 0], [0, 0]], "reflect")
        coords, rows = ops.flow_to_coords(tf.zeros([2, 48, 64, 2])), ops.stereo_pyramid(a, b, 2)
        matches = [
            ops.correlation_lookup(a, b, coords, 1, 2),
            ops.correlation_lookup(a, b[:, ::8], coords / 8, 1, pyramid=ops.correlation_pyramid(a, b[:, ::8], 2)),
            *(ops.stereo_lookup(rows, coords[..., :1] - shift, 1) for shift in (0.5, 2)),
        ]
        loss = sum(tf.reduce_sum(tf.sin(x)) for x in (volume, *matches))
    return [volume, ops.resize(a[:0], (3, 3)), *tape.gradient(loss, [a, b, flow])]


def compare_native_xla_and_stock_ops():
    rng = np.random.default_rng(0)
    shapes = [(2, 48, 64, 16), (2, 48, 64, 16), (2, 24, 32, 2)]
    inputs = [tf.constant(rng.standard_normal(shape), tf.float64) for shape in shapes]
    with ops.portable():
        expected = network(*inputs)
    compiled = tf.function(network, jit_compile=True, autograph=False)
    assert 'custom_call_target="tf_warp_ops"' in compiled.experimental_get_compiler_ir(*inputs)("hlo")
    for function in (network, compiled):
        for actual, wanted in zip(function(*inputs), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-9)


def run_an_op_of_addons_under_xla():
    resample = tf.function(addons_ops.addons_resampler, jit_compile=True)
    assert resample(tf.reshape([1.0, 3.0], [1, 1, 2, 1]), tf.constant([[[0.5, 0.0]]])).numpy().item() == 2


def accelerate_what_xla_cannot_compile():
    def augment(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            resized = tf.image.resize(x, (13, 9), "bicubic")
            smaller = tf.image.resize(resized, (5, 4), antialias=True)
        turn = {"transforms": [[0.9, 0.2, 0.3, -0.2, 0.9, 0.1, 0, 0]], "output_shape": [6, 7], "fill_value": 0.0}
        turned = tf.raw_ops.ImageProjectiveTransformV3(images=resized, interpolation="BILINEAR", **turn)
        return smaller, turned, tape.gradient(smaller, x)

    x = tf.constant(np.random.default_rng(0).random((2, 6, 7, 3)), tf.float32)
    expected = augment(x)
    assert "ResizeBicubic" in ops.accelerate()
    for function in (augment, tf.function(augment, jit_compile=True, autograph=False)):
        for actual, wanted in zip(function(x), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-5)


if __name__ == "__main__":
    train_a_custom_layer_under_xla()
    compare_native_xla_and_stock_ops()
    run_an_op_of_addons_under_xla()
    accelerate_what_xla_cannot_compile()
    print(json.dumps(ops.build_info() | {"running": tf.__version__, "folder": ops.__path__[0]}))
