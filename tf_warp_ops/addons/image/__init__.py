"""`tfa.image`."""

from tf_warp_ops._ops.sampling.functions import resampler
from tf_warp_ops.addons.image import transform_ops, translate_ops
from tf_warp_ops.addons.image._flow import dense_image_warp, interpolate_bilinear
from tf_warp_ops.addons.image.transform_ops import (
    angles_to_projective_transforms,
    compose_transforms,
    flat_transforms_to_matrices,
    matrices_to_flat_transforms,
    rotate,
    transform,
)
from tf_warp_ops.addons.image.translate_ops import translate, translations_to_projective_transforms

__all__ = [
    "angles_to_projective_transforms",
    "compose_transforms",
    "dense_image_warp",
    "flat_transforms_to_matrices",
    "interpolate_bilinear",
    "matrices_to_flat_transforms",
    "resampler",
    "rotate",
    "transform",
    "transform_ops",
    "translate",
    "translate_ops",
    "translations_to_projective_transforms",
]
