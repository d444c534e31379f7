"""The stand-in's rows of the table of calls."""

from functools import partial

import numpy as np

from tests.rows import BATCH, FLOW, IMAGE, POINTS, Call, Input, each, each_once
from tf_warp_ops import addons as tfa

_thin = partial(Call, differentiable=False)
_stock = partial(Call, differentiable=False, native=False)


def _parameters(*shape, mean=0.0, scale=1.0):
    return Input((BATCH, *shape), mean, scale, coordinates=True, free=())


FLAT = _parameters(8, mean=np.float32([1, 0, 0, 0, 1, 0, 0, 0]), scale=np.float32([0.1, 0.1, 2] * 2 + [0.02] * 2))
CONTROLS = _parameters(4, 2, mean=np.float32([[0.5, 1], [3, 1], [1, 4], [3.5, 3.5]]), scale=0.3)
READINGS = each_once(interpolation=["nearest", "bilinear"], fill_mode=["reflect", "nearest", "constant", "wrap"])

CALLS = {
    "tfa_dense_image_warp": _thin(tfa.image.dense_image_warp, [IMAGE, FLOW]),
    "tfa_interpolate_bilinear": _thin(tfa.image.interpolate_bilinear, [IMAGE, POINTS]),
    "tfa_transform": Call(
        partial(tfa.image.transform, interpolation="bilinear", fill_mode="reflect"),
        [Input(IMAGE, scale=0.2), FLAT],
        READINGS,
    ),
    "tfa_rotate": _thin(partial(tfa.image.rotate, interpolation="bilinear"), [IMAGE, _parameters()]),
    # Constant weights, some of them zero, are what TFLite folds wrongly.
    "tfa_translate": _thin(
        partial(tfa.image.translate, translations=[2, -1], interpolation="bilinear"),
        [IMAGE],
        each(interpolation=["nearest"]),
    ),
    "tfa_translate_xy": _thin(lambda x, t: tfa.image.translate_xy(x, t, [1, 2, 3, 4]), [IMAGE, _parameters(2)]),
    "tfa_shear": _thin(lambda x: tfa.image.shear_y(tfa.image.shear_x(x, 0.3, 5), -0.4, 7), [IMAGE]),
    "tfa_compose_transforms": _stock(
        lambda angles, shifts: tfa.image.compose_transforms(
            [
                tfa.image.angles_to_projective_transforms(angles, 5, 6),
                tfa.image.translations_to_projective_transforms(shifts),
            ]
        ),
        [_parameters(), _parameters(2)],
    ),
    "tfa_matrices": _stock(
        lambda flat: tfa.image.matrices_to_flat_transforms(2 * tfa.image.flat_transforms_to_matrices(flat)), [FLAT]
    ),
    "tfa_4d": _stock(lambda x: tfa.image.utils.from_4D_image(tfa.image.utils.to_4D_image(x), 4), [IMAGE]),
    "tfa_gaussian_filter2d": Call(
        partial(tfa.image.gaussian_filter2d, filter_shape=(2, 3), sigma=(1, 0.7)),
        [IMAGE],
        each(padding=["CONSTANT"], sigma=[0]),
    ),
    "tfa_mean_filter2d": _thin(partial(tfa.image.mean_filter2d, filter_shape=2, padding="SYMMETRIC"), [IMAGE]),
    "tfa_median_filter2d": _thin(partial(tfa.image.median_filter2d, filter_shape=(2, 2)), [IMAGE]),
    "tfa_interpolate_spline": _stock(
        partial(tfa.image.interpolate_spline, order=3),
        [CONTROLS, Input((BATCH, 4, 3), free=()), POINTS],
        exportable=False,
    ),
    "tfa_sparse_image_warp": _thin(
        lambda x, source, moves: tfa.image.sparse_image_warp(x, source, source + moves, num_boundary_points=1)[0],
        [IMAGE, CONTROLS, _parameters(4, 2, scale=0.3)],
        exportable=False,
    ),
}

LARGE = {
    "tfa_sparse_image_warp": Call(
        lambda x, points: tfa.image.sparse_image_warp(x, points, points * 1.01)[0],
        [(1, 1080, 1920, 1), Input((1, 100, 2), mean=np.float32([540, 960]), scale=250)],
        differentiable=False,
    ),
}
