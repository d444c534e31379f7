"""Addons' module paths, the names that are not here, and the alias."""

import importlib
import re

import pytest
import tensorflow as tf

from tests.forked import run_python
from tf_warp_ops import addons as tfa
from tf_warp_ops.addons._imports import _REPLACEMENTS

PATHS = {
    "layers.optical_flow": "CorrelationCost",
    "image.resampler_ops": "resampler",
    "image.dense_image_warp": "interpolate_bilinear",
    "image.sparse_image_warp": "sparse_image_warp",
    "image.interpolate_spline": "interpolate_spline",
    "image.filters": "median_filter2d",
    "image.transform_ops": "shear_x",
    "image.translate_ops": "translate_xy",
    "register": "register_all",
    "version": "__version__",
}


@pytest.mark.parametrize("path", PATHS)
def test_module_paths(path):
    package = getattr(tfa, path.split(".")[0]) if "." in path else tfa
    assert getattr(importlib.import_module(f"tf_warp_ops.addons.{path}"), PATHS[path]) is getattr(package, PATHS[path])


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("tfa.optimizers.AdamW", AttributeError, "tfa.optimizers is not here.*keras.optimizers.AdamW"),
        ("tfa.layers.InstanceNormalization", AttributeError, r"GroupNormalization\(groups=-1\)"),
        ("tfa.layers.CRF", AttributeError, "tfa.layers.CRF is not here"),
        ("tfa.image.equalize", AttributeError, "not here.*keras.layers.Equalization"),
    ],
)
def test_what_is_not_here_names_its_replacement(statement, error, message):
    with pytest.raises(error, match=message):
        exec(statement)


def test_the_replacements_exist():
    for module, name in re.findall(r"keras\.(\w+)\.(\w+)", " ".join(_REPLACEMENTS.values())):
        assert hasattr(getattr(tf.keras, module), name), name


@pytest.mark.subprocess
def test_the_alias_and_importing_again():
    code = """
        import sys, pytest, tensorflow as tf
        from tf_warp_ops import addons
        addons.install_alias()
        import tensorflow_addons as tfa, tensorflow_addons.image.dense_image_warp
        from tensorflow_addons.layers.optical_flow import CorrelationCost
        from tensorflow_addons.image import resampler
        from tensorflow_addons.utils.types import TensorLike
        tfa.register_all()
        assert tfa is addons and CorrelationCost is addons.layers.CorrelationCost
        assert callable(tfa.image.dense_image_warp)
        with pytest.raises(AttributeError, match="keras.optimizers"):
            tfa.optimizers

        for name in [name for name in sys.modules if name.startswith("tf_warp_ops")]:
            del sys.modules[name]
        import tf_warp_ops.addons
        tf_warp_ops.addons.install_alias()
        x = tf.Variable([[[0.0], [4.0]]])
        with tf.GradientTape() as tape:
            y = tf_warp_ops.layers.Resize([4])(x + 0)
        print(tape.jacobian(y, x)[0, :, 0, 0, 1, 0].numpy().tolist(), tf_warp_ops.build_info()["native"])
    """
    assert run_python(code).strip() == "[0.0, 0.25, 0.75, 1.0] True"


@pytest.mark.subprocess
def test_after_the_real_addons():
    code = """
        import sys, types, pytest, tensorflow as tf
        sys.modules["tensorflow_addons"] = types.ModuleType("tensorflow_addons")
        tf.RegisterGradient("Addons>Resampler")(lambda op, grad: None)
        with pytest.warns(RuntimeWarning, match="real tensorflow_addons was imported first"):
            from tf_warp_ops import addons
        with pytest.raises(RuntimeError, match="already loaded"):
            addons.install_alias()
        print(addons.image.translate([[1, 2]], [1, 0]).numpy().tolist())
    """
    assert run_python(code).strip() == "[[0, 1]]"
