"""Files that earlier releases wrote keep loading, with the same numbers."""

import copy

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2

import tf_warp_ops
from tests.support import DATA, assert_all_close, assert_close, op_definitions, op_types

FOLDERS = sorted(DATA.glob("stored*"))


def _definitions(folder):
    return text_format.Parse((folder / "ops.pbtxt").read_text(), op_def_pb2.OpList()).op


@pytest.mark.parametrize("old", [op for folder in FOLDERS for op in _definitions(folder)], ids=lambda op: op.name)
def test_op_definitions_only_grow(old):
    new = op_definitions()[old.name]
    added = {attr.name: attr for attr in new.attr}
    inputs = copy.deepcopy(list(new.input_arg))
    for now, was in zip(inputs, old.input_arg, strict=True):
        if now.number_attr and not was.number_attr:  # An input may become a list whose length is 1 by default.
            assert added[now.number_attr].default_value.i == 1
            now.ClearField("number_attr")
    assert (inputs, list(new.output_arg)) == (list(old.input_arg), list(old.output_arg))
    for was in old.attr:
        now = added.pop(was.name)
        assert now.type == was.type
        assert now.default_value == was.default_value or not was.HasField("default_value")
        assert set(now.allowed_values.list.type) >= set(was.allowed_values.list.type)
    assert all(attr.HasField("default_value") for attr in added.values())


def test_every_raw_op_is_in_a_stored_model():
    assert {op.name for folder in FOLDERS for op in _definitions(folder)} >= op_definitions().keys()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_saved_model(folder):
    graph = saved_model_pb2.SavedModel.FromString((folder / "ops/saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    assert op_types(graph) >= {op.name for op in _definitions(folder)}
    module, numbers = tf.saved_model.load(str(folder / "ops")), np.load(folder / "numbers.npz")
    for name in {key.split("/")[0] for key in numbers if "/" in key}:
        inputs, outputs = (
            [numbers[key] for key in sorted(numbers) if key.startswith(f"{name}/{kind}")]
            for kind in ("input", "output")
        )
        assert_all_close(getattr(module, name)(*inputs), outputs)


@pytest.mark.parametrize("path", sorted(DATA.glob("stored*/*.keras")), ids=lambda path: str(path.relative_to(DATA)))
def test_keras_file(path):
    model, numbers = tf.keras.models.load_model(path), np.load(path.with_name("numbers.npz"))
    ours = sum(type(layer).__module__ == tf_warp_ops.layers.__name__ for layer in model.layers)
    assert ours == {"layers": 11, "functions": 7, "deformable": 3, "measures": 7}[path.stem]
    assert_close(model(numbers["image"]), numbers[path.stem], 1e-4)


@pytest.mark.parametrize("name", ["half_geometry", "shapes"])
def test_calls_that_are_now_refused_or_read_anew_keep_their_results(name, tmp_path):
    folder = DATA / "migrated-0.2.0"
    numbers = np.load(folder / "numbers.npz")
    inputs, outputs, types = (
        [numbers[key] for key in sorted(numbers) if key.startswith(f"{name}/{kind}")]
        for kind in ("input", "output", "type")
    )
    model = tf.keras.models.load_model(folder / f"{name}.keras")
    model.save(tmp_path / "again.keras")
    for each in (model, tf.keras.models.load_model(tmp_path / "again.keras")):
        results = each([tf.constant(x) for x in inputs])
        assert [x.dtype.name for x in results] == types
        for actual, expected in zip(results, outputs, strict=True):
            assert_close(actual, expected, 2**-6 if actual.dtype == tf.bfloat16 else 1e-4)


def test_a_stored_layer_resizes_signals_outside_a_functional_model():
    """As it does inside a layer of the user's own, which calls it on plain tensors."""
    config = tf_warp_ops.layers.Resize(scale_factor=2).get_config()
    del config["format_version"]
    assert tf_warp_ops.layers.Resize.from_config(config)(tf.ones([2, 4, 3])).shape == (2, 8, 3)


def test_a_layer_of_a_later_format_is_refused():
    config = tf_warp_ops.layers.Warp().get_config() | {"format_version": 99}
    with pytest.raises((TypeError, ValueError), match="format 99, by a later release"):
        tf_warp_ops.layers.Warp.from_config(config)
