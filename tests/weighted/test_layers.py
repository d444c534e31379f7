"""`DeformConv2D` and `DeformableAttention`."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.exporting import Traced
from tests.forked import run_python
from tests.support import assert_close, first, last, noise, training_losses, wide
from tests.weighted import reference

SIZES = [(4, 6), (2, 3)]


def _randomise(rng, layer):
    layer.set_weights([0.3 * rng.standard_normal(w.shape) for w in layer.get_weights()])
    return layer.get_weights()


@pytest.mark.parametrize(
    "options", [{}, {"padding": "same", "strides": 2}, {"dilation_rate": 2, "groups": 2, "use_bias": False}]
)
def test_a_new_convolution_is_conv2d(rng, options):
    images, plain = noise(rng, (2, 7, 8, 4)), tf.keras.layers.Conv2D(6, (3, 2), activation="relu", **options)
    expected = plain(images)
    for modulated, share in [(False, 1), (True, 0.5)]:
        layer = ops.layers.DeformConv2D(6, (3, 2), activation="relu", modulated=modulated, **options)
        layer.build(images.shape)
        layer.kernel.assign(plain.kernel)
        assert_close(layer(images), share * expected)
        assert layer.compute_output_shape((None, 7, None, 4)) == (None, expected.shape[1], None, 6)


def test_convolution_with_predicted_and_with_given_offsets(rng):
    images, geometry = noise(rng, (2, 7, 8, 4)), {"strides": (2, 1), "padding": (1, 2), "dilations": (1, 2)}

    def make(**options):
        return ops.layers.DeformConv2D(3, 3, (2, 1), (1, 2), dilation_rate=(1, 2), offset_groups=2, **options)

    layer, given, planar = make(), make(), make(data_format="channels_first")
    layer.build(images.shape)
    kernel, bias, offset_kernel, offset_bias = weights = _randomise(rng, layer)
    logits = reference.deform_conv2d(wide(images), np.zeros((2, 4, 8, 18)), offset_kernel, **geometry) + offset_bias
    offsets, mask = logits[..., :36], 1 / (1 + np.exp(-logits[..., 36:]))
    expected = reference.deform_conv2d(wide(images), offsets, kernel, mask, **geometry) + bias
    assert_close(layer(images), expected)
    given.build([images.shape, offsets.shape, mask.shape])
    given.set_weights([kernel, bias])
    assert_close(given([images, tf.constant(offsets), tf.constant(mask)]), expected)
    planar.build(first(images).shape)
    planar.set_weights(weights)
    assert_close(last(planar(first(images))), expected)


@pytest.mark.parametrize("shape", [(2,), (2, 2), (4,), (2, 4)])
def test_attention(rng, shape):
    queries, references = noise(rng, (2, 5, 12)), tf.constant(rng.random((2, 5, *shape)), tf.float32)
    maps, layer = [noise(rng, (2, *size, 6)) for size in SIZES], ops.layers.DeformableAttention(3, 2)
    layer([queries, references, *maps])
    _randomise(rng, layer)

    def dense(name, x):
        kernel, bias = getattr(layer, name).get_weights()
        return wide(x) @ kernel + bias

    values = dense("value_proj", np.concatenate([wide(x).reshape(2, -1, 6) for x in maps], 1)).reshape(2, 30, 3, 4)
    odds = np.exp(dense("attention_weights", queries)).reshape(2, 5, 3, 2, 2)
    centres = wide(references).reshape(2, 5, 1, -1, 1, shape[-1])
    unit = 1 / np.array(SIZES)[:, None, ::-1] if shape[-1] == 2 else centres[..., 2:] / 4
    locations = centres[..., :2] + dense("sampling_offsets", queries).reshape(2, 5, 3, 2, 2, 2) * unit
    attended = reference.deformable_attention(values, locations, odds / odds.sum((3, 4), keepdims=True), SIZES)
    assert_close(layer([queries, references, *maps]), dense("output_proj", attended))


def test_attention_starts_looking_outwards():
    layer = ops.layers.DeformableAttention(points=2)
    layer([tf.ones([1, 1, 8]), tf.ones([1, 1, 2]), tf.ones([1, 2, 2, 8])])
    kernel, bias = layer.sampling_offsets.get_weights()
    around = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
    assert_close(bias.reshape(8, 2, 2), np.array(around)[:, None] * [[1], [2]])
    assert not any(np.any(x) for x in (kernel, *layer.attention_weights.get_weights()))


def _model(size=(None, None)):
    images, points = tf.keras.Input((*size, 3)), tf.keras.Input((5, 2))
    fine = ops.layers.DeformConv2D(8, 3, padding="same", activation="tanh", kernel_regularizer="l2")(images)
    coarse = ops.layers.DeformConv2D(8, 3, 2, 1, groups=2, offset_groups=2, modulated=False)(fine)
    queries = tf.keras.layers.Dense(8)(points)
    return tf.keras.Model([images, points], ops.layers.DeformableAttention(2, 2)([queries, points, fine, coarse]))


def _data(rng):
    return [np.float32(rng.random((4, 6, 7, 3))), np.float32(rng.random((4, 5, 2)))]


@pytest.mark.parametrize(("policy", "xla"), [("mixed_float16", False), ("mixed_bfloat16", True)])
def test_training_under_mixed_precision(rng, policy, xla):
    tf.keras.utils.set_random_seed(0)
    tf.keras.mixed_precision.set_global_policy(policy)
    try:
        model = _model()
    finally:
        tf.keras.mixed_precision.set_global_policy("float32")
    convolution = next(layer for layer in model.layers if isinstance(layer, ops.layers.DeformConv2D))
    attention, data = model.layers[-1], _data(rng)
    model.compile(tf.keras.optimizers.Adam(0.02), "mse", jit_compile=xla)
    losses = training_losses(model, data, np.ones((4, 5, 8), np.float32), epochs=15)
    assert losses[-1] < 0.5 * losses[0]
    assert model(data).dtype == policy.removeprefix("mixed_")
    offsets = convolution.predict_offsets(tf.constant(data[0]))[0]
    assert offsets.dtype == attention.sampling_offsets.compute_dtype == "float32"
    assert np.any(offsets)


@pytest.mark.subprocess
def test_round_trips_in_a_fresh_process(rng, tmp_path):
    model, data = _model(), _data(rng)
    _randomise(rng, model)
    model.save(tmp_path / "model.keras")
    model.export(str(tmp_path / "saved"))
    np.savez(tmp_path / "data.npz", *data)
    code = """
        import numpy as np, tensorflow as tf, tf_warp_ops
        tf.config.experimental.enable_tensor_float_32_execution(False)
        data = list(np.load("data.npz").values())
        model, saved = tf.keras.models.load_model("model.keras"), tf.saved_model.load("saved")
        np.save("results.npy", [model(data), saved.serve(data)])
    """
    run_python(code, cwd=tmp_path)
    assert_close(np.load(tmp_path / "results.npy"), [model(data)] * 2, 1e-4)


@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")
@pytest.mark.parametrize("size", [(6, 7), (None, None)])
def test_export_with_an_unknown_batch(rng, tmp_path, size):
    model, data = _model(size), _data(rng)
    weights = [np.float32(0.3 * rng.standard_normal(w.shape)) for w in model.get_weights()]
    model.set_weights(weights)

    def with_constant_weights(*xs):
        with tf.keras.StatelessScope(list(zip(model.weights, map(tf.constant, weights), strict=True))):
            return [model(list(xs))]

    with ops.portable():
        traced = Traced(
            with_constant_weights, [tf.TensorSpec(x.shape, name=f"x{i}") for i, x in enumerate(model.inputs)]
        )
    for converted in (traced.tflite(tmp_path), traced.onnx()):
        assert_close(converted(data)[0], model(data), 1e-4)


def test_refusals():
    with pytest.raises(ValueError, match="offset_groups"):
        ops.layers.DeformConv2D(4, 3, offset_groups=2)(tf.ones([1, 5, 5, 3]))
    with pytest.raises(ValueError, match=r"heads \(8\) must divide"):
        ops.layers.DeformableAttention()([tf.ones([1, 2, 12]), tf.ones([1, 2, 2]), tf.ones([1, 3, 3, 4])])


def test_a_convolution_refuses_what_conv2d_refuses():
    layer = ops.layers.DeformConv2D(6, 3)
    layer(tf.ones([1, 5, 5, 4]))
    for images in (tf.ones([1, 5, 5, 12]), tf.keras.Input((5, 5, 12))):
        with pytest.raises(ValueError, match=r"DeformConv2D.*\b4\b.*12"):
            layer(images)
    for images in (tf.ones([1, 3, 3, 4]), tf.keras.Input((3, 3, 4))):
        with pytest.raises(ValueError, match=r"spans \[5, 5\] pixels"):
            ops.layers.DeformConv2D(6, 5)(images)


def _attention_inputs(rng):
    return [
        noise(rng, (2, 3, 8)),
        tf.constant(rng.random((2, 3, 4)), tf.float32),
        *(noise(rng, (2, *s, 4)) for s in SIZES),
    ]


def test_frozen_attention_stays_frozen_after_a_reload(rng, tmp_path):
    symbols = [tf.keras.Input(x.shape[1:]) for x in _attention_inputs(rng)]
    model = tf.keras.Model(symbols, ops.layers.DeformableAttention(2, trainable=False)(symbols))
    model.save(tmp_path / "model.keras")
    for each in (model, tf.keras.models.load_model(tmp_path / "model.keras")):
        assert (len(each.weights), len(each.trainable_weights)) == (8, 0)


def test_attention_follows_a_policy_that_is_set_after_building(rng):
    layer, inputs = ops.layers.DeformableAttention(2), _attention_inputs(rng)
    expected = layer(inputs)
    layer.dtype_policy = "mixed_float16"
    assert (layer(inputs).dtype, layer.sampling_offsets.compute_dtype) == (tf.float16, "float32")
    assert_close(layer(inputs), expected, 1e-2)


def test_attention_with_its_own_number_of_points_in_each_level(rng):
    counts, (queries, boxes, *maps) = [3, 1], _attention_inputs(rng)
    layer = ops.layers.DeformableAttention.from_config(ops.layers.DeformableAttention(2, counts).get_config())
    layer([queries, boxes, *maps])
    _randomise(rng, layer)
    offsets = wide(layer.sampling_offsets(queries)).reshape(2, 3, 2, 4, 2) / np.repeat(counts, counts)[:, None]
    locations = wide(boxes)[:, :, None, None, :2] + offsets * wide(boxes)[:, :, None, None, 2:] / 2
    weights = tf.nn.softmax(tf.reshape(layer.attention_weights(queries), [2, 3, 2, 4]))
    values = tf.reshape(layer.value_proj(tf.concat([tf.reshape(x, [2, -1, 4]) for x in maps], 1)), [2, -1, 2, 4])
    expected = layer.output_proj(ops.deformable_attention(values, locations, weights, SIZES, points_per_level=counts))
    assert_close(layer([queries, boxes, *maps]), expected, 1e-4)
    with pytest.raises(ValueError, match="as in D-FINE, give points_per_level"):
        ops.deformable_attention(values, locations, weights, SIZES)


def test_masked_pixels_count_as_zeros(rng):
    layer, (queries, boxes, *maps) = ops.layers.DeformableAttention(2), _attention_inputs(rng)
    layer([queries, boxes, *maps])
    _randomise(rng, layer)
    padding = [rng.random((2, *size)) < 0.4 for size in SIZES]
    spoiled = [queries, boxes, *(tf.where(mask[..., None], np.nan, x) for mask, x in zip(padding, maps, strict=True))]
    results = [
        layer(spoiled, padding_mask=padding),
        layer(spoiled, padding_mask=np.concatenate([mask.reshape(2, -1) for mask in padding], 1)),
        layer(spoiled, mask=[None, None, *(tf.constant(~mask) for mask in padding)]),
    ]
    # A pixel that the projection takes to zero is the same as a masked one.
    kernel, bias = layer.value_proj.get_weights()
    layer.value_proj.set_weights([kernel, np.zeros_like(bias)])
    zeroed = [tf.where(mask[..., None], 0.0, x) for mask, x in zip(padding, maps, strict=True)]
    assert_close(layer(spoiled, padding_mask=padding), layer([queries, boxes, *zeroed]))
    assert_close(results[1], results[0])
    assert_close(results[2], results[0])
    assert_close(
        layer(spoiled, padding_mask=np.ones((2, 30), bool)), np.broadcast_to(layer.output_proj.bias, (2, 3, 8))
    )


def test_reference_points_with_their_axes_swapped_are_refused(rng):
    queries, boxes, *maps = _attention_inputs(rng)
    with pytest.raises(ValueError, match=r"reference_points must have shape \[2, 3, 4\], got \[3, 2, 4\]"):
        ops.layers.DeformableAttention(2)([queries, tf.transpose(boxes, [1, 0, 2]), *maps])
