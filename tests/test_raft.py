"""The example RAFT against flow that the authors' code gave for seeded weights."""

import json
import pickle
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file
from skimage import data, io

import tf_warp_ops as ops
from examples import raft, raft_model
from tests.support import DATA, training_losses

RECORDED = np.load(DATA / "raft.npz")
PAIR = [image[200:328, 300:460] for image in data.stereo_motorcycle()[:2]]


def seeded_weights(size):
    def draw(key, shape, seed):
        z = np.random.default_rng(seed).standard_normal(shape)
        return z / np.sqrt(np.prod(shape[1:])) if len(shape) > 1 else z / 20 + key.endswith(("weight", "running_var"))

    return {row[0]: np.float32(draw(*row)) for row in json.loads(str(RECORDED[f"{size}/weights"]))}


def run_command(monkeypatch, folder, *arguments):
    for name, image in zip(("first.png", "second.png"), PAIR, strict=True):
        io.imsave(folder / name, image)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["raft", "first.png", "second.png", "--weights", "raft.safetensors", *arguments])
    raft.main()


@pytest.mark.parametrize(("size", "stores"), [("small", True), ("small", False), ("large", True)])
def test_the_command_gives_the_authors_flow(monkeypatch, tmp_path, size, stores):
    monkeypatch.setattr(raft_model, "LARGEST_VOLUME", raft_model.LARGEST_VOLUME * stores)
    save_file({f"module.{name}": x for name, x in seeded_weights(size).items()}, tmp_path / "raft.safetensors")
    run_command(monkeypatch, tmp_path, "--output", "out/flow.flo", "--iterations", "4")
    flow, _ = ops.io.read_flow(tmp_path / "out/flow.flo")
    np.testing.assert_allclose(flow[::3, ::3], RECORDED[f"{size}/flow"], atol=0.01, rtol=0)
    np.testing.assert_array_equal(io.imread(tmp_path / "out/flow.png"), ops.flow_to_color(flow))


def test_the_command_keeps_its_inputs(monkeypatch, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_command(monkeypatch, tmp_path, "--output", "first.flo")
    assert "would replace one of the images" in capsys.readouterr().err


def test_weights_of_any_type_are_read_and_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "raft.safetensors"
    arrays = {"bias": np.array([1.5, -2], tf.bfloat16.as_numpy_dtype), "batches": np.int32([7])}
    save_file(arrays, path)
    assert {name: x.tolist() for name, x in raft.read_weights(path).items()} == {"bias": [1.5, -2], "batches": [7]}
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"raft\.safetensors is not a whole safetensors file"):
        raft.read_weights(path)


def test_a_pickle_is_refused_with_the_command_that_converts_it(tmp_path):
    (tmp_path / "raft.pth").write_bytes(pickle.dumps({"bias": range(3)}))
    with pytest.raises(ValueError, match=r"python -c .*weights_only=True.*/raft\.pth \S+/raft\.safetensors$"):
        raft.read_weights(tmp_path / "raft.pth")


def test_any_size_and_a_keras_file(tmp_path):
    model, pair = raft.from_checkpoint(seeded_weights("small"), 1), [image[None, :21, :67] for image in PAIR]
    flow = model(pair)
    padded = [np.pad(image, [(0, 0), (21, 22), (2, 3), (0, 0)], "edge") for image in pair]
    np.testing.assert_allclose(flow, model(padded)[:, 21:42, 2:69], atol=1e-4)
    model.save(tmp_path / "raft.keras")
    loaded = keras.models.load_model(tmp_path / "raft.keras")
    traced = tf.function(lambda *pair: loaded(pair), input_signature=[tf.TensorSpec([None] * 3 + [3], tf.uint8)] * 2)
    np.testing.assert_allclose(traced(*pair), flow, atol=1e-3)


@pytest.fixture
def mixed_precision():
    keras.config.set_dtype_policy("mixed_bfloat16")
    yield
    keras.config.set_dtype_policy("float32")


def test_fit_learns_a_sparsely_labelled_flow_under_mixed_precision(mixed_precision):
    keras.utils.set_random_seed(0)
    model = raft.RAFT(small=True, iterations=2)
    model.compile(keras.optimizers.SGD(1e-3), raft.sequence_loss)
    truth = np.full((1, 64, 64, 2), 3, np.float32)
    truth[:, ::2] = np.nan
    losses = training_losses(model, [image[None, :64, :64] for image in PAIR], truth, epochs=3)
    assert losses[-1] < 0.9 * losses[0]


def test_the_large_model_keeps_each_iteration_in_float32_under_mixed_precision(mixed_precision):
    model = raft.RAFT(iterations=2)
    traced = tf.function(lambda image: model([image, image], training=True), autograph=False)
    flows = traced.get_concrete_function(tf.TensorSpec([1, 70, 90, 3])).structured_outputs
    assert (flows.dtype, flows.shape) == (tf.float32, (1, 2, 70, 90, 2))
