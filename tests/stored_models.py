"""Models of layers, of functions and of raw ops: `python -m tests.stored_models DIR [ROW ...]` stores them."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2

import tf_warp_ops
from tests.calls import make_call
from tests.support import op_definitions, op_types, value_and_gradients
from tf_warp_ops import addons as tfa


def every_layer(size=(None, None)):
    ours, stock = tf_warp_ops.layers, tf.keras.layers
    image = tf.keras.Input((*size, 3))
    features = stock.Conv2D(4, 1)(ours.Resize((8, 10), antialias=True)(ours.Pad(((1, 2), 3), "reflect")(image)))
    flow, pooled = stock.Conv2D(2, 1, dtype="float32")(features), stock.GlobalAveragePooling2D()(features)
    theta = stock.Dense(6, dtype="float32", bias_initializer=tf.keras.initializers.Constant([1, 0, 0, 0, 1, 0]))(pooled)
    warped = ours.Warp(boundary="edge")([features, flow])
    outputs = [
        ours.Sample("cubic", fill_value=0.5)([features, flow]),
        ours.ForwardWarp("softmax")([features, flow, stock.Conv2D(1, 1)(features)]),
        ours.GridSample(padding_mode="reflection", align_corners=True)([features, flow]),
        ours.Transform((8, 10), boundary="wrap")([features, stock.Reshape((2, 3), dtype="float32")(theta)]),
        ours.SpatialTransformer()([features, theta]),
        ours.Correlation(((0, 1), (-2, 0)), groups=2)([features, warped]),
        ours.CorrelationCost(3, 1, 1, 1, 2)([features, warped]),
        ours.CorrelationLookup(1, 2)([features, warped, flow]),
    ]
    return tf.keras.Model(image, stock.Concatenate()(outputs))


def some_functions(size=(None, None)):
    """Functions on symbolic tensors, with each kind of argument that a config stores."""
    ops, stock = tf_warp_ops, tf.keras.layers
    image = tf.keras.Input((*size, 3))
    features = stock.Conv2D(4, 1)(ops.resize(image, (8, 10), antialias=True))
    flow = stock.Conv2D(2, 1, dtype="float32")(features)
    warped = tfa.image.dense_image_warp(features, flow)
    outputs = [
        ops.correlation_lookup(features, [warped, warped[:, ::2, ::2]], ops.flow_to_coords(flow), radius=1),
        ops.transform(warped, np.array([[1, 0.1, 0.3], [0, 0.9, -0.2]]), boundary="wrap"),
        ops.forward_warp(features, flow * 0.5, mode="softmax", weights=warped[..., :1]),
        ops.warp(features, tf.fill([1, 8, 10, 2], 0.75), fill_value=0.5),
    ]
    return tf.keras.Model(image, stock.Concatenate()(outputs))


def deformable(size=(None, None)):
    """The layers that have weights, on an image alone."""
    ours, stock = tf_warp_ops.layers, tf.keras.layers
    image = tf.keras.Input((*size, 3))
    fine = ours.DeformConv2D(4, 3, padding="same", activation="tanh")(image)
    coarse = ours.DeformConv2D(4, 3, 2, 1, groups=2, offset_groups=2, modulated=False)(fine)
    queries = stock.Reshape((2, 2))(stock.GlobalAveragePooling2D()(coarse))
    return tf.keras.Model(image, ours.DeformableAttention(2, 2)([queries, queries, fine, coarse]))


def measures(size=(9, 11)):
    """The measures and the geometry on symbolic tensors, compiled with each of the losses."""
    ops, stock = tf_warp_ops, tf.keras.layers
    image = tf.keras.Input((*size, 3))
    flow = 0.1 * stock.Conv2D(2, 1, dtype="float32")(ops.blur(image, 0.8))
    moved = ops.warp(image, ops.invert_flow(ops.transform_flow(flow, np.array([[1, 0.1, 0.3], [0, 0.9, -0.2]]))))
    maps = [
        ops.ssim(image, moved, 1.0, size=3, boundary="reflect"),
        ops.local_ncc(image, moved, 3),
        ops.census_distance(image, moved, 1.0, size=3),
    ]
    joined = stock.Concatenate()([stock.Reshape((*size, -1))(each) for each in maps])
    model = tf.keras.Model(image, joined)
    losses = ops.losses.SSIM(1.0, size=3), ops.losses.LocalNCC(3), ops.losses.Census(1.0, size=3)
    model.compile("sgd", losses[0], metrics=list(losses[1:]))
    return model


# These rows, with their gradients, use every raw op but the one that samples integers.
ROWS = ["warp", "sample_fill", "transform", "splat", "correlation_cost", "correlation_3d", "correlation_lookup"]
ROWS += ["stereo_lookup", "convex_upsample", "weighted_sample", "correlation_at", "deformable_attention", "resize"]
ROWS += ["pad", "roi_align", "roi_align_adaptive", "blur", "ssim", "local_ncc", "census_distance"]
ROWS += ["reproject_with_depth", "tfa_transform", "lookup_stored", "stereo_iterations", "deform_conv2d_fused"]
ROWS += ["lookup_iterations"]


def _with_gradients(function):
    return tf.function(lambda *xs: value_and_gradients(function, xs), autograph=False)


def write(folder, rows):
    folder.mkdir(parents=True)
    tf.keras.utils.set_random_seed(0)
    rng, module = np.random.default_rng(0), tf.Module()
    numbers = {"image": rng.random((2, 9, 11, 3), np.float32)}
    models = {
        "layers": every_layer(),
        "functions": some_functions(),
        "deformable": deformable(),
        "measures": measures(),
    }
    models["deformable"].set_weights([0.3 * rng.standard_normal(w.shape) for w in models["deformable"].weights])
    for name, model in models.items():
        numbers[name] = model(numbers["image"]).numpy()
        model.save(folder / f"{name}.keras")
    calls = {name: (_with_gradients(function), inputs) for name in rows for function, inputs in [make_call(name)]}
    integers = tf.function(lambda x, flow: [tf_warp_ops.warp(tf.cast(20 * abs(x), tf.uint8), flow)], autograph=False)
    calls["warp_uint8"] = integers, make_call("warp")[1]
    for name, (stored, inputs) in calls.items():
        numbers |= {f"{name}/input{i}": x for i, x in enumerate(inputs)}
        numbers |= {f"{name}/output{i}": x for i, x in enumerate(stored(*inputs))}
        setattr(module, name, stored)
    tf.saved_model.save(module, str(folder / "ops"))
    used = op_types(
        saved_model_pb2.SavedModel.FromString((folder / "ops/saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    )
    definitions = [definition for name, definition in op_definitions().items() if name in used]
    (folder / "ops.pbtxt").write_text(str(op_def_pb2.OpList(op=definitions)))
    np.savez_compressed(folder / "numbers.npz", **numbers)


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2:] or ROWS)
