"""What people do with `accelerate`. It lasts for the process, so test_usage.py runs each of these in a new one."""

import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import tf_warp_ops as ops
from tests.accelerate.cases import CALLS
from tests.support import HAS_GPU, assert_all_close, assert_close, noise, op_types, repeatable, value_and_gradients
from tf_warp_ops._core import gpus, library

rng = np.random.default_rng(0)
BOXES, INDICES = np.float32([[0, 0.1, 1, 0.8], [0.3, 0.2, 0.6, 1.1], [0.9, 0.1, 0.2, 0.7]]), [0, 1, 1]


def _everything(images):
    """A path through each op that has a gradient."""
    images = tf.pad(images, [[0, 0], [2, 1], [1, 3], [0, 0]], "REFLECT")
    for method, size in (("bilinear", (31, 40)), ("bicubic", (23, 50)), ("nearest", (40, 61)), ("lanczos3", (17, 20))):
        images = tf.image.resize(images, size, method, antialias=method == "lanczos3")
    images = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=[[0.9, 0.1, 1, -0.2, 1.1, 0, 0, 0]],
        output_shape=[17, 20],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return tf.image.crop_and_resize(images, BOXES, INDICES, (5, 6))


def _with_gradient(images):
    return value_and_gradients(_everything, [images])


def _is_ours(resize):
    """Only the wording of a refusal tells whose kernel ran."""
    with pytest.raises(tf.errors.InvalidArgumentError, match="channel") as refusal:
        resize(tf.zeros([1, 2, 2, 0]))
    return "images must have a channel" in refusal.value.message


def _taken(device):
    found = {op: kernels.get_registered_kernels_for_op(op).kernel for op in CALLS}
    return {op for op, defined in found.items() if any(k.device_type == device and k.priority for k in defined)}


def late_twice_and_from_threads():
    def resize(images):
        return tf.image.resize(images, (3, 3))

    traced = tf.function(resize, input_signature=[tf.TensorSpec([None] * 4)])
    images = noise(rng, (2, 9, 11, 3))
    with tf.device("CPU"):
        expected = _with_gradient(images)
    tf.function(resize, jit_compile=True)(images)
    assert not (_taken("CPU") or _is_ours(resize) or _is_ours(traced)), "the import must change none of them"

    with ThreadPoolExecutor(4) as pool:
        busy = pool.submit(lambda: [_with_gradient(images) for _ in range(5)])
        assert [set(names) for names in pool.map(lambda _: ops.accelerate(), range(3))] == [set(CALLS)] * 3
        for results in busy.result():
            assert_all_close(results, expected)
    assert _is_ours(resize)
    assert _is_ours(traced)
    for function in (_with_gradient, tf.function(_with_gradient), tf.function(_with_gradient, jit_compile=True)):
        assert_all_close(function(images), expected)
    assert_close(next(iter(tf.data.Dataset.from_tensors(images).map(_everything))), expected[0])

    tf.random.set_seed(1)
    draw = tf.function(lambda: tf.random.uniform([]))
    first = draw()
    ops.accelerate()
    assert draw() != first, "a second call must not restart random sequences"
    with pytest.raises(TypeError, match="got a list"):
        ops.accelerate([])


def first_of_all_and_deterministic():
    ops.accelerate()
    tf.config.experimental.enable_op_determinism()
    images, boxes = noise(rng, (2, 30, 40, 8)), tf.constant(rng.random((200, 4)), tf.float32)

    def gradients():
        crops = value_and_gradients(lambda x, b: tf.image.crop_and_resize(x, b, [0, 1] * 100, (9, 9)), [images, boxes])
        return [*crops, *_with_gradient(images)]

    assert_all_close(repeatable(tf.function(gradients, jit_compile=True), 3), repeatable(gradients, 3))
    if HAS_GPU:
        assert "GPU" in tf.image.resize(images, (5, 5), "bicubic").device


def sizes_that_xla_learns_at_run_time():
    images = noise(rng, (3, 10, 12, 2))

    def two():
        """XLA cannot take a random number for a constant."""
        return 2 + tf.cast(tf.random.uniform([]) > 1, tf.int32)

    def window():
        return images[:, two() : 7, 1 : two() + 5]

    def resize(op, x, **how):
        return getattr(tf.raw_ops, op)(images=x, size=(6, 13), **how)

    def with_slopes(**how):
        """The gradient is in the window, since XLA cannot compile that of such a slice."""
        x = window()
        result, gradient = value_and_gradients(lambda x: resize("ResizeBilinear", x, **how), [x])
        return [result, *(tf.reduce_sum(gradient * other, [1, 2]) for other in (x, gradient))]

    def of_some_images(x):
        resized = tf.image.resize(x[: two()], (5, 7), "bicubic")
        return tf.reduce_sum(tf.pad(resized, [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT"), 0)

    def results():
        return [
            *with_slopes(half_pixel_centers=True),
            *with_slopes(align_corners=True),
            resize("ResizeNearestNeighbor", window(), half_pixel_centers=True),
            resize("ResizeNearestNeighbor", window(), align_corners=True),
            of_some_images(images),
        ]

    with tf.device("CPU"):
        expected = results()
    ops.accelerate()
    assert_all_close(tf.function(results, jit_compile=True, autograph=False)(), expected)
    with pytest.raises(tf.errors.OpError, match="depends on data"):
        tf.function(lambda: resize("ResizeBicubic", window()), jit_compile=True, autograph=False)()

    crop = tf.function(lambda indices: tf.image.crop_and_resize(images, BOXES, indices, (2, 2)), jit_compile=True)
    np.testing.assert_array_equal(np.isnan(crop(tf.constant([0, 3, -1]))).mean((1, 2, 3)), [0, 1, 1])


def keras_models(folder):
    import keras

    layers = keras.layers

    def augmentations():
        makers = {
            "RandomRotation": [0.2],
            "RandomZoom": [0.3],
            "RandomTranslation": [0.2, 0.2],
            "RandomShear": [0.2, 0.2],
        }
        makers |= {"RandomPerspective": []}
        made = [getattr(layers, name)(*given, seed=1) for name, given in makers.items() if hasattr(layers, name)]
        return keras.Sequential([keras.Input((12, 10, 2)), *made])

    images = noise(rng, (4, 12, 10, 2))
    keras.utils.set_random_seed(0)
    augment, others = (
        augmentations(),
        [layers.Hashing(4), layers.RandomCrop(8, 6), *([layers.AugMix()] if hasattr(layers, "AugMix") else [])],
    )
    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    head = [
        layers.Conv2D(4, 3, activation="relu", bias_initializer=keras.initializers.Constant(0.1)),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.UpSampling2D(),
    ]
    model = keras.Sequential(
        [keras.Input((12, 10, 2)), augment, *head, layers.Resizing(5, 5, "bicubic", dtype="float32")]
    )
    ops.accelerate(model, *others)
    assert not any(all(layer.supports_jit for layer in other._flatten_layers()) for other in others)

    def draw_and_apply(layer):
        drawn = layer.get_random_transformation(images, training=True)
        return drawn, layer.transform_images(images, drawn, training=True)

    for layer in augment.layers:  # XLA draws other numbers than eager mode, so each result comes with its own.
        drawn, result = tf.function(draw_and_apply, jit_compile=True, autograph=False)(layer)
        assert_close(result, layer.transform_images(images, drawn, training=True), 1e-4)
    model.compile(keras.optimizers.SGD(0.5), "mse", jit_compile=True)
    assert model.jit_compile
    losses = model.fit(images, tf.ones([4, 5, 5, 4]), epochs=12, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2, losses
    model.save(f"{folder}/model.keras")
    np.savez(f"{folder}/data.npz", images=images, model=model(images, training=False), module=_everything(images))
    module = tf.Module()
    module.run = tf.function(_everything, input_signature=[tf.TensorSpec(images.shape)])
    assert not any("Warp" in op for op in op_types(module.run.get_concrete_function().graph.as_graph_def()))
    tf.saved_model.save(module, f"{folder}/module")


def an_earlier_saved_model_and_tf_keras():
    import tf_keras

    layers, images = tf_keras.layers, noise(rng, (4, 12, 10, 2))
    model = tf_keras.Sequential([layers.RandomRotation(0.2), layers.Conv2D(2, 3), layers.Resizing(5, 5, "bicubic")])
    expected = model(images, training=False)
    with tempfile.TemporaryDirectory() as folder:
        module = tf.Module()
        module.run = tf.function(_everything, input_signature=[tf.TensorSpec(images.shape)])
        tf.saved_model.save(module, folder)
        loaded = tf.saved_model.load(folder)
    before = loaded.run(images)
    ops.accelerate(model, loaded)
    assert_close(tf.function(loaded.run, jit_compile=True)(images), before)
    assert_close(model(images, training=False), expected)
    model.compile(tf_keras.optimizers.legacy.SGD(0.2), "mse", jit_compile=True)
    losses = model.fit(images, tf.ones([4, 5, 5, 2]), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2


def _warns_once(message):
    """What `accelerate` returns. It must leave XLA off for the layers that it is given."""
    import keras

    layer = keras.layers.RandomRotation(0.1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        names = [ops.accelerate(layer) for _ in range(2)]
    assert [message in str(warning.message) for warning in caught] == [True]
    assert not layer.supports_jit
    assert names[0] == names[1]
    return set(names[0])


def without_the_native_library():
    library.ops, library.problem = None, "It is missing."
    assert _warns_once("changes nothing. It is missing.") == _taken("CPU") == set()


def on_a_gpu_that_is_not_served():
    """A kernel of higher priority on the CPU alone would draw its op off the GPU."""
    on_gpu = {
        op for op in CALLS if any(k.device_type == "GPU" for k in kernels.get_registered_kernels_for_op(op).kernel)
    }
    gpus.unserved = lambda: "It is too old."
    assert _warns_once("changes nothing on the GPU. It is too old.") == _taken("CPU") == set(CALLS) - on_gpu
    assert _taken("XLA_CPU_JIT") == set(CALLS)
    assert not _taken("GPU") | _taken("XLA_GPU_JIT")
