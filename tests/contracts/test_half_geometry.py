"""Absolute geometry in a half type is refused wherever it would move points, and flows and offsets are not."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.calls import CALLS, make_call
from tests.support import with_unknown_sizes
from tf_warp_ops import addons as tfa

CURES = 'dtype="float32".*autocast=False.*cast it'


def _image(width):
    return tf.ones([1, 2, width, 2])


# Each takes the width of its images, and its geometry, whose shape follows.
ON_IMAGES = {
    "sample": (lambda n, x: ops.sample(_image(n), x), (1, 3, 2)),
    "grid_sample": (lambda n, x: ops.grid_sample(_image(n), x), (1, 3, 2)),
    "bilinear_sampler": (lambda n, x: ops.bilinear_sampler(_image(n), x), (1, 3, 2)),
    "transform": (lambda n, x: ops.transform(_image(n), x), (2, 3)),
    "transform to a size": (lambda n, x: ops.transform(_image(2), x, (2, n)), (2, 3)),
    "splat": (lambda n, x: ops.splat(tf.ones([1, 3, 1]), x, (2, n)), (1, 3, 2)),
    "affine_grid": (lambda n, x: ops.affine_grid(x, (2, n)), (1, 2, 3)),
    "inside_mask": (lambda n, x: ops.inside_mask(x, (2, n)), (1, 3, 2)),
    "reproject": (lambda n, x: ops.reproject(_image(n), x), (3, 4)),
    "transform_flow": (lambda n, x: ops.transform_flow(_image(n), x), (2, 3)),
    "weighted_sample": (lambda n, x: ops.weighted_sample(_image(n), x, tf.ones([1, 1, 1])), (1, 1, 1, 2)),
    "correlation_at": (lambda n, x: ops.correlation_at(tf.ones([1, 2]), _image(n), x), (1, 3, 2)),
    "correlation_lookup": (lambda n, x: ops.correlation_lookup(_image(2), _image(n), x, 0, 1), (1, 2, 2, 2)),
    "stereo_lookup": (lambda n, x: ops.stereo_lookup([tf.ones([1, 1, 1, n])], x), (1, 1, 1, 1)),
    "deformable_attention": (
        lambda n, x: ops.deformable_attention(tf.ones([1, n, 1, 1]), x, tf.ones([1] * 5), [(1, n)]),
        (1, 1, 1, 1, 1, 2),
    ),
    "roi_align at a stride": (lambda n, x: ops.roi_align(_image(2), x, 1, spatial_scale=2 / n), (1, 1, 4)),
    "SpatialTransformer": (lambda n, x: ops.layers.SpatialTransformer()([_image(n), x]), (1, 6)),
    "DeformableAttention": (
        lambda n, x: ops.layers.DeformableAttention(1, 1)([tf.ones([1, 3, 2]), x, _image(n)]),
        (1, 3, 2),
    ),
    "tfa transform": (lambda n, x: tfa.image.transform(_image(n), x), (8,)),
    "tfa rotate": (lambda n, x: tfa.image.rotate(_image(n), x), (1,)),
    "tfa shear": (lambda n, x: tfa.image.shear_x(_image(n), x, 0), ()),
    "tfa angles": (lambda n, x: tfa.image.angles_to_projective_transforms(x, 2, n), (1,)),
    "tfa sparse_image_warp": (
        lambda n, x: tfa.image.sparse_image_warp(_image(n), x, x, num_boundary_points=1),
        (1, 1, 2),
    ),
}


@pytest.mark.parametrize(("dtype", "reach"), [(tf.bfloat16, 64), (tf.float16, 512)])
@pytest.mark.parametrize("name", ON_IMAGES)
def test_it_is_refused_beyond_its_reach(backend, name, dtype, reach):
    function, shape = ON_IMAGES[name]
    geometry = tf.cast(tf.fill(shape, 0.5), dtype)
    function(reach, geometry)
    for given in (geometry, geometry.numpy()):
        with pytest.raises(TypeError, match=CURES):
            function(reach + 1, given)


# The rows whose coordinates are flows or offsets, or that take what Addons took.
MAY_BE_HALF = ("warp", "forward_warp", "softmax_warp", "flow_to_coords", "deform_conv2d", "resampler")
MAY_BE_HALF += ("tfa_dense_image_warp", "tfa_interpolate_bilinear", "tfa_translate")
# These take a size as an argument, so it is never unknown.
SIZED = ("splat", "grid_sample", "inside_mask", "deformable_attention", "tfa_compose_transforms")


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if any(x.coordinates for x in call.specs)])
def test_it_is_refused_where_the_size_is_unknown(backend, name):
    function, inputs = make_call(name)
    halves = [
        tf.cast(x, tf.bfloat16) if spec.coordinates else x for x, spec in zip(inputs, CALLS[name].specs, strict=True)
    ]
    trace = with_unknown_sizes(lambda *xs: function(*xs), halves, autograph=False).get_concrete_function
    if name.startswith(MAY_BE_HALF + SIZED):
        trace()
    else:
        with pytest.raises(TypeError, match=CURES):
            trace()


def test_keras_rounds_a_matrix_in_a_custom_layer_and_each_cure_works():
    class Reprojection(tf.keras.layers.Layer):
        def call(self, inputs):
            return ops.reproject(*inputs)

    inputs = [tf.ones([1, 2, 1920, 1]), tf.constant([[[1.003, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]])]
    with pytest.raises(TypeError, match=CURES):
        Reprojection(dtype="mixed_bfloat16")(inputs)
    for layer in (Reprojection(dtype="mixed_bfloat16", autocast=False), Reprojection(dtype="float32")):
        np.testing.assert_allclose(layer(inputs)[0, 0, -1, 0, 0], 1919 * 1.003, atol=1e-3)
