"""`tfa.image`. As in Addons, three functions hide the modules of the same name, which can still be imported from."""

from tf_warp_ops.addons._imports import explain_missing
from tf_warp_ops.addons.image import transform_ops, translate_ops, utils
from tf_warp_ops.addons.image.dense_image_warp import dense_image_warp, interpolate_bilinear
from tf_warp_ops.addons.image.filters import gaussian_filter2d, mean_filter2d, median_filter2d
from tf_warp_ops.addons.image.interpolate_spline import interpolate_spline
from tf_warp_ops.addons.image.resampler_ops import resampler
from tf_warp_ops.addons.image.sparse_image_warp import sparse_image_warp
from tf_warp_ops.addons.image.transform_ops import (
    angles_to_projective_transforms,
    compose_transforms,
    flat_transforms_to_matrices,
    matrices_to_flat_transforms,
    rotate,
    shear_x,
    shear_y,
    transform,
)
from tf_warp_ops.addons.image.translate_ops import translate, translate_xy, translations_to_projective_transforms

__all__ = [
    "angles_to_projective_transforms",
    "compose_transforms",
    "dense_image_warp",
    "flat_transforms_to_matrices",
    "gaussian_filter2d",
    "interpolate_bilinear",
    "interpolate_spline",
    "matrices_to_flat_transforms",
    "mean_filter2d",
    "median_filter2d",
    "resampler",
    "rotate",
    "shear_x",
    "shear_y",
    "sparse_image_warp",
    "transform",
    "transform_ops",
    "translate",
    "translate_ops",
    "translate_xy",
    "translations_to_projective_transforms",
    "utils",
]
__getattr__ = explain_missing(__name__)
