"""Runs both cells of each row of "From Keras" in docs/migrating.md."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import ROOT, assert_close, noise

_SECTION = (ROOT / "docs/migrating.md").read_text().split("## From Keras")[1].split("\n## ")[0]
ROWS = re.findall(r"^\| `(\w+)(\(.*\))` \| `(.*)` \|$", _SECTION, re.MULTILINE)


def test_the_rows_cover_what_keras_composes():
    assert {row[0] for row in ROWS} == {"map_coordinates", "elastic_transform", "scale_and_translate"}


@pytest.mark.parametrize(("function", "arguments", "ours"), ROWS, ids=[row[0] for row in ROWS])
def test_a_row(rng, function, arguments, ours):
    if not hasattr(keras.ops.image, function):
        pytest.skip(f"Keras {keras.__version__} has no {function}")
    field = tf.random.stateless_normal([2, 20, 24], seed=keras.random.SeedGenerator(3).next())
    names = {"ops": ops, "tf": tf, "plane": noise(rng, (7, 9)), "images": noise(rng, (2, 20, 24, 3))}
    names |= {"y": 9 * noise(rng, (5, 30)), "x": 9 * noise(rng, (5, 30))}
    names |= {"alpha": 3.0, "sigma": 2.0, "seed": keras.random.SeedGenerator(3), "noise": tf.stack([field, field], -1)}
    names |= {"shape": (2, 8, 36, 3), "ratios": np.float32([8 / 20, 36 / 24]), "s": 2.5, "ty": -7.25, "tx": -3.0}
    expected = eval(function + arguments, {function: getattr(keras.ops.image, function), **names})
    assert_close(eval(ours, names), expected, 2e-5)
