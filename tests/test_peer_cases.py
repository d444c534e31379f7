"""Results recorded from Addons, PyTorch, MXNet, TensorFlow, SciPy, NumPy and RAFT."""

import functools
import json

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops
import tf_warp_ops.addons
from tests.support import DATA, assert_all_close, assert_close, value_and_gradients

RECORDED = dict(np.load(DATA / "cases.npz"))
CASES = json.loads(str(RECORDED["manifest"]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['id']}-{case['fn']}")
def test_recorded_case(case, backend):
    key = case["id"]
    function = functools.partial(functools.reduce(getattr, case["fn"].split("."), tf_warp_ops), **case["kwargs"])
    inputs = [RECORDED[f"{key}/arg{j}"] for j in range(case["args"])]
    assert_close(function(*inputs), RECORDED[f"{key}/out"], 1e-4)
    if case["grads"]:
        gradients = value_and_gradients(function, inputs, RECORDED[f"{key}/upstream"])[1:]
        assert_all_close(gradients, [RECORDED[f"{key}/grad{j}"] for j in range(len(inputs))], 1e-4)


def test_addons_saved_model_predicts_and_back_propagates():
    recorded = np.load(DATA / "addons_model.npz")
    model = tf.saved_model.load(str(DATA / "addons_model"))
    inputs = {name: tf.constant(recorded[name]) for name in ("a", "b", "warp")}
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        output = model(*inputs.values())
        loss = tf.reduce_sum(output**2)
    assert_close(output, recorded["out"], 1e-4)
    assert tape.watched_variables()
    assert all(np.any(gradient) for gradient in tape.gradient(loss, tape.watched_variables()))
    for key, gradient in tape.gradient(loss, inputs).items():
        assert_close(gradient, recorded[f"grad_{key}"], 1e-4)
