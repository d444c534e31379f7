"""Files that earlier releases wrote keep loading, with the same numbers."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2

import tf_warp_ops
from tests.support import DATA, assert_all_close, assert_close, op_definitions, op_types

STORED = DATA / "stored"
NUMBERS = np.load(STORED / "numbers.npz")
SNAPSHOT = text_format.Parse((STORED / "ops.pbtxt").read_text(), op_def_pb2.OpList()).op


@pytest.mark.parametrize("old", SNAPSHOT, ids=lambda op: op.name)
def test_op_definitions_only_grow(old):
    new = op_definitions()[old.name]
    assert (list(new.input_arg), list(new.output_arg)) == (list(old.input_arg), list(old.output_arg))
    added = {attr.name: attr for attr in new.attr}
    for was in old.attr:
        now = added.pop(was.name)
        assert now.type == was.type
        assert now.default_value == was.default_value or not was.HasField("default_value")
        assert set(now.allowed_values.list.type) >= set(was.allowed_values.list.type)
    assert all(attr.HasField("default_value") for attr in added.values())


def test_saved_model():
    graph = saved_model_pb2.SavedModel.FromString((STORED / "ops/saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    assert op_types(graph) >= {op.name for op in SNAPSHOT}
    module = tf.saved_model.load(str(STORED / "ops"))
    for name in {key.split("/")[0] for key in NUMBERS if "/" in key}:
        inputs, outputs = (
            [NUMBERS[key] for key in sorted(NUMBERS) if key.startswith(f"{name}/{kind}")]
            for kind in ("input", "output")
        )
        assert_all_close(getattr(module, name)(*inputs), outputs)


def test_keras_file():
    model = tf.keras.models.load_model(STORED / "layers.keras")
    assert sum(type(layer).__name__ in tf_warp_ops.layers.__all__ for layer in model.layers) == 11
    assert_close(model(NUMBERS["image"]), NUMBERS["layers"], 1e-4)


def test_keras_file_of_functions():
    model = tf.keras.models.load_model(STORED / "functions.keras")
    assert_close(model(NUMBERS["image"]), np.load(STORED / "functions.npy"), 1e-4)
