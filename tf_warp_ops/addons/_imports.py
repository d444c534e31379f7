"""Answers imports of Addons: under its own name on request, and with advice for the parts that are not here."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NoReturn

_OURS, _THEIRS = "tf_warp_ops.addons", "tensorflow_addons"

_REPLACEMENTS = {
    "activations": "keras.activations, which has gelu, mish, hard_shrink, soft_shrink, tanh_shrink and sparsemax",
    "callbacks": "keras.callbacks, where SwapEMAWeights does the work of AverageModelCheckpoint",
    "losses": "keras.losses, where BinaryFocalCrossentropy does the work of SigmoidFocalCrossEntropy",
    "metrics": (
        "keras.metrics.F1Score, keras.metrics.FBetaScore, keras.metrics.R2Score for RSquare, "
        "keras.metrics.PearsonCorrelation or keras.metrics.MeanMetricWrapper"
    ),
    "optimizers": (
        "keras.optimizers.AdamW, keras.optimizers.Lamb for LAMB, keras.optimizers.SGD(weight_decay=...) for SGDW, "
        "or an optimizer's use_ema=True for MovingAverage"
    ),
    "options": "tf_warp_ops.portable() to run without custom kernels",
    "rnn": "the cells of keras.layers, such as LSTMCell",
    "seq2seq": "keras.layers.Attention or keras.layers.AdditiveAttention, and keras_hub.samplers for decoding",
    "text": "tensorflow_text, or keras_hub",
    "layers.GELU": "keras.layers.Activation('gelu')",
    "layers.GroupNormalization": "keras.layers.GroupNormalization",
    "layers.InstanceNormalization": "keras.layers.GroupNormalization(groups=-1)",
    "layers.MultiHeadAttention": "keras.layers.MultiHeadAttention",
    "layers.Sparsemax": "keras.layers.Activation('sparsemax')",
    "layers.SpectralNormalization": "keras.layers.SpectralNormalization",
    "layers.StochasticDepth": "keras.layers.Dropout(rate, noise_shape=(None, 1, 1, 1)) on the residual branch",
    "layers.adaptive_pooling": "keras.layers.AdaptiveAveragePooling2D and its kin",
    "layers.gelu": "keras.activations.gelu",
    "layers.multihead_attention": "keras.layers.MultiHeadAttention",
    "layers.normalizations": "keras.layers.GroupNormalization, with groups=-1 for InstanceNormalization",
    "layers.spectral_normalization": "keras.layers.SpectralNormalization",
    "image.adjust_hsv_in_yiq": "tf.image.adjust_hue and tf.image.adjust_saturation",
    "image.blend": "keras.layers.MixUp, or image1 + factor * (image2 - image1)",
    "image.color_ops": "keras.layers.Equalization or keras.layers.RandomSharpness",
    "image.connected_components": "scipy.ndimage.label",
    "image.cutout": "keras.layers.RandomErasing",
    "image.cutout_ops": "keras.layers.RandomErasing",
    "image.dense_image_warp.dense_image_warp_annotated": "tfa.image.dense_image_warp",
    "image.distance_transform": "scipy.ndimage.distance_transform_edt",
    "image.distort_image_ops": "tf.image.adjust_hue and tf.image.adjust_saturation",
    "image.equalize": "keras.layers.Equalization",
    "image.euclidean_dist_transform": "scipy.ndimage.distance_transform_edt",
    "image.random_cutout": "keras.layers.RandomErasing",
    "image.random_hsv_in_yiq": "keras.layers.RandomColorJitter",
    "image.sharpness": "keras.layers.RandomSharpness",
    "image.utils.unwrap": "the replace argument of tfa.image.shear_x, shear_y and translate_xy",
    "image.utils.wrap": "the replace argument of tfa.image.shear_x, shear_y and translate_xy",
} | {
    f"layers.Adaptive{kind}Pooling{rank}D": f"keras.layers.Adaptive{kind}Pooling{rank}D"
    for kind in ("Average", "Max")
    for rank in (1, 2, 3)
}


def _message(path: str) -> str:
    advice = f" Use {_REPLACEMENTS[path]}." if path in _REPLACEMENTS else ""
    return f"tfa.{path} is not here: {_OURS} stands in only for the geometry and filters of Addons.{advice}"


def explain_missing(module: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of one of the stand-in's modules."""

    def refuse(name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        raise AttributeError(_message(f"{module}.{name}".removeprefix(f"{_OURS}.")))

    return refuse


def has_real_addons() -> bool:
    module = sys.modules.get(_THEIRS)
    return module is not None and module.__name__ != _OURS


def install_alias() -> None:
    """Makes `import tensorflow_addons`, and the imports of its modules, give this package from now on.

    Call it before importing a library that needs Addons, and that you cannot edit.

    Raises:
      RuntimeError: If the real TensorFlow Addons has been imported.
    """
    if has_real_addons():
        raise RuntimeError(f"The real {_THEIRS} is already loaded; call install_alias() before anything imports it.")
    for name, module in list(sys.modules.items()):
        if name == _OURS or name.startswith(f"{_OURS}."):
            sys.modules[name.replace(_OURS, _THEIRS, 1)] = module
