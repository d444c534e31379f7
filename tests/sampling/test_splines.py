"""B-splines, and the kernels for four taps along an axis."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import tf_warp_ops as ops
from tests.peer_cases import every_case, replay
from tests.sampling import reference
from tests.support import (
    BOUNDARIES,
    FLOATS,
    assert_all_close,
    assert_close,
    first,
    last,
    noise,
    value_and_gradients,
    wide,
)

SCIPY_MODES = {"reflect": "mirror", "symmetric": "reflect", "wrap": "grid-wrap"}


@every_case("blocks.npz", "sample", "spline_coefficients")
def test_recorded_case(case, backend):
    is_prefilter = case["fn"] == "spline_coefficients"
    replay(
        case,
        (lambda x, **given: ops.spline_coefficients(x, spatial_axes=x.ndim - 2, **given)) if is_prefilter else None,
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("boundary", SCIPY_MODES)
def test_coefficients_are_scipys(rng, backend, boundary, dtype):
    images = noise(rng, (1, 45, 38, 1), dtype)
    expected = ndimage.spline_filter(wide(images)[0, ..., 0], mode=SCIPY_MODES[boundary])[None, ..., None]
    assert_close(ops.spline_coefficients(images, boundary=boundary), expected)
    assert_close(
        last(ops.spline_coefficients(first(images), boundary=boundary, data_format="channels_first")), expected
    )


@pytest.mark.parametrize("size", [(1,), (2,), (50,), (3, 1), (4, 2, 7)])
@pytest.mark.parametrize("boundary", SCIPY_MODES)
def test_the_spline_passes_through_the_pixels(rng, boundary, size):
    images = noise(rng, (2, *size, 3), tf.float64)
    coefficients = ops.spline_coefficients(images, spatial_axes=len(size), boundary=boundary)
    assert_close(ops.sample(coefficients, reference.grid(size), interpolation="bspline", boundary=boundary), images)


@pytest.mark.parametrize(("channels", "boundary"), list(zip([3, 1, 2, 4, 7], BOUNDARIES, strict=True)))
@pytest.mark.parametrize(("interpolation", "roughness"), [("cubic", 0.5), ("bspline", 4), ("cubic", 40)])
def test_four_taps_on_images_of_several_tiles(rng, interpolation, roughness, channels, boundary):
    images, flow = noise(rng, (2, 70, 84, channels)), np.round(noise(rng, (2, 70, 84, 2)) * roughness * 16) / 16
    how = {"interpolation": interpolation, "boundary": boundary, "fill_value": 0.5}
    actual = value_and_gradients(lambda x, f: ops.warp(x, f, **how), [images, flow])
    assert_close(actual[0], reference.sample(images, reference.grid((70, 84)) + flow, **how))
    with ops.portable():
        assert_all_close(actual, value_and_gradients(lambda x, f: ops.warp(x, f, **how), [wide(images), wide(flow)]))


@pytest.mark.parametrize("boundary", BOUNDARIES[1:])
@pytest.mark.parametrize(("interpolation", "channels"), [("linear", 3), ("linear", 1), ("cubic", 2), ("linear", 9)])
def test_a_view_from_far_beyond_the_image(rng, interpolation, channels, boundary):
    images, coords = noise(rng, (2, 9, 11, channels)), np.float32((reference.grid((30, 40)) - 17) * 4.3125)
    function = lambda x, c: ops.sample(x, c, interpolation=interpolation, boundary=boundary)  # noqa: E731
    actual = value_and_gradients(function, [images, coords])
    assert_close(actual[0], reference.sample(images, coords, interpolation, boundary))
    with ops.portable():
        assert_all_close(actual, value_and_gradients(function, [wide(images), wide(coords)]))


def test_the_manuals_resize_passes_through_the_pixels():
    coefficients = ops.spline_coefficients([[0.0], [10], [0], [0]], boundary="symmetric", spatial_axes=1)
    assert_close(ops.resize(coefficients, [7], interpolation="bspline", align="corners")[::2, 0], [0, 10, 0, 0])
