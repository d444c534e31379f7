"""Fast, differentiable sampling, correlation, resize and padding ops for TensorFlow."""

import importlib
import importlib.util
from types import ModuleType

if importlib.util.find_spec("tensorflow") is None:
    raise ImportError("tf_warp_ops needs TensorFlow: pip install tensorflow (or tensorflow-cpu).")

from tf_warp_ops import io, layers, losses
from tf_warp_ops._accelerate import accelerate
from tf_warp_ops._core.capabilities import portable
from tf_warp_ops._core.library import build_info, library_paths
from tf_warp_ops._export.functions import export
from tf_warp_ops._ops.boxes.functions import roi_align
from tf_warp_ops._ops.cameras.functions import reproject
from tf_warp_ops._ops.color.functions import flow_to_color
from tf_warp_ops._ops.convex.functions import convex_upsample
from tf_warp_ops._ops.correlation.functions import correlation, correlation_cost
from tf_warp_ops._ops.flows.functions import compose_flows, integrate_flow, jacobian_determinant
from tf_warp_ops._ops.flows.inversion import invert_flow
from tf_warp_ops._ops.flows.transforms import transform_flow, transform_points
from tf_warp_ops._ops.lookup.functions import correlation_lookup, correlation_pyramid
from tf_warp_ops._ops.pad.functions import pad
from tf_warp_ops._ops.projection import primitives as _projection  # noqa: F401
from tf_warp_ops._ops.resize.functions import resize, resize_bilinear, resize_flow
from tf_warp_ops._ops.sampling.coordinates import affine_grid, flow_to_coords, inside_mask
from tf_warp_ops._ops.sampling.forward_warp import forward_warp
from tf_warp_ops._ops.sampling.functions import bilinear_sampler, grid_sample, resampler, sample, splat, transform, warp
from tf_warp_ops._ops.sampling.splines import spline_coefficients
from tf_warp_ops._ops.similarity.functions import blur, census_distance, local_ncc, ssim
from tf_warp_ops._ops.stereo.functions import stereo_lookup, stereo_pyramid
from tf_warp_ops._ops.weighted.convolution import deform_conv2d
from tf_warp_ops._ops.weighted.functions import correlation_at, deformable_attention, weighted_sample
from tf_warp_ops._stored import names  # noqa: F401

__version__ = "0.3.0"

__all__ = [
    "accelerate",
    "affine_grid",
    "bilinear_sampler",
    "blur",
    "build_info",
    "census_distance",
    "compose_flows",
    "convex_upsample",
    "correlation",
    "correlation_at",
    "correlation_cost",
    "correlation_lookup",
    "correlation_pyramid",
    "deform_conv2d",
    "deformable_attention",
    "export",
    "flow_to_color",
    "flow_to_coords",
    "forward_warp",
    "grid_sample",
    "inside_mask",
    "integrate_flow",
    "invert_flow",
    "io",
    "jacobian_determinant",
    "layers",
    "library_paths",
    "local_ncc",
    "losses",
    "pad",
    "portable",
    "reproject",
    "resampler",
    "resize",
    "resize_bilinear",
    "resize_flow",
    "roi_align",
    "sample",
    "splat",
    "spline_coefficients",
    "ssim",
    "stereo_lookup",
    "stereo_pyramid",
    "transform",
    "transform_flow",
    "transform_points",
    "warp",
    "weighted_sample",
]


def __getattr__(name: str) -> ModuleType:
    """The stand-in for Addons claims Addons' op names, so it is imported only when it is first used."""
    if name != "addons":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.addons")
