"""The rule for a missing batch axis: it is added where an argument shows it, and never by a guess."""

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops as ops
from tests.support import assert_close, every_refusal, noise
from tf_warp_ops import addons as tfa

IMAGES, KITTI = tf.ones([2, 4, 5, 1]), tf.ones([2, 4, 5, 3])
FIRST = {"data_format": "channels_first"}
VOLUME = r"is a batch of images.*\[None\].*validity channel must be dropped"
SIGNALS = r"rank 3, which is a batch of 1-D signals.*\[None\]"

REFUSALS = [
    (ValueError, VOLUME, lambda: ops.warp(IMAGES, KITTI)),
    (ValueError, VOLUME, lambda: ops.warp(IMAGES, KITTI[None])),
    (ValueError, VOLUME, lambda: ops.warp(tf.ones([3, 1, 4, 5]), tf.ones([3, 3, 4, 5]), **FIRST)),
    (ValueError, VOLUME, lambda: ops.warp(tf.ones([2, 1, 4, 5]), tf.ones([2, 3, 4, 5]), **FIRST)),
    (ValueError, VOLUME, lambda: ops.layers.Warp()([IMAGES, KITTI])),
    (ValueError, VOLUME, lambda: ops.warp(tf.keras.Input((4, 5, 1)), tf.keras.Input((4, 5, 3)))),
    (ValueError, VOLUME, lambda: tfa.image.dense_image_warp(IMAGES, KITTI)),
    (ValueError, VOLUME, lambda: ops.resize_flow(KITTI, scale_factor=2)),
    (ValueError, VOLUME, lambda: ops.transform(IMAGES, tf.eye(3, 4))),
    (ValueError, VOLUME, lambda: ops.sample(IMAGES, KITTI)),
    (ValueError, VOLUME, lambda: ops.forward_warp(IMAGES, KITTI)),
    (ValueError, VOLUME, lambda: ops.flow_to_coords(KITTI)),
    (ValueError, VOLUME, lambda: ops.compose_flows(KITTI, KITTI)),
    (ValueError, SIGNALS, lambda: ops.forward_warp(IMAGES[0], KITTI[0, ..., :2])),
    (ValueError, SIGNALS, lambda: ops.grid_sample(IMAGES[0], KITTI[..., :2])),
    (ValueError, r"scale_factor=\(2, 2\).*scale_factor=\(2,\)", lambda: ops.resize(KITTI[0], scale_factor=2)),
    (ValueError, "one image or a batch", lambda: ops.resize(KITTI[0], scale_factor=tf.constant(2.0))),
    (ValueError, "spatial_axes=2.*spatial_axes=1", lambda: ops.spline_coefficients(KITTI[0])),
    (ValueError, "spatial_axes is 1", lambda: ops.spline_coefficients(KITTI, spatial_axes=1)),
    (ValueError, "flow has a batch of 2.*tf.repeat", lambda: ops.warp(IMAGES[:1], KITTI[..., :2])),
    (ValueError, r"no channel axis.*\[..., None\]", lambda: ops.warp(KITTI, tf.ones([2, 4, 5, 3, 3]))),
    (ValueError, "no channel axis", lambda: ops.warp(IMAGES[..., 0], KITTI[..., :2])),
]


@every_refusal(REFUSALS)
def test_refusal(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_a_size_of_three_axes_shows_one_volume(rng):
    volume, matrix = noise(rng, (2, 4, 5, 3)), tf.eye(3, 4) + 0.1
    for function in (
        lambda x: ops.transform(x, matrix, (3, 4, 2)),
        lambda x: ops.resize(x, scale_factor=(2, 1, 2)),
        lambda x: ops.resize_flow(x, (3, 4, 2)),
        lambda x: ops.spline_coefficients(x, spatial_axes=3),
    ):
        assert_close(function(volume), function(volume[None])[0])


def test_each_cure_for_rank_3(rng):
    x = noise(rng, (4, 6, 3))
    assert ops.resize(x, scale_factor=(2, 2)).shape == (8, 12, 3)
    assert ops.resize(x, scale_factor=(2,)).shape == (4, 12, 3)
    assert ops.resize_flow(x[..., :2], scale_factor=2).shape == (8, 12, 2)
    assert ops.resize_flow(x[..., :1], scale_factor=2).shape == (4, 12, 1)
    for axes in (1, 2):
        coefficients, still = ops.spline_coefficients(x, spatial_axes=axes), np.zeros((4, 6, axes), np.float32)
        assert_close(ops.warp(coefficients, still, interpolation="bspline", boundary="reflect"), x)
