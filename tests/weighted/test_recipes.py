"""The recipes of the manual for these ops, against each library's own definition."""

import re

import numpy as np
import pytest

from tests.boxes.reference import roi_align
from tests.support import ROOT, assert_close, noise, wide
from tests.weighted import reference


@pytest.fixture(scope="module")
def recipes():
    section = (ROOT / "docs/migrating.md").read_text().split("## From torchvision and mmcv")[1].split("\n## ")[0]
    section += (ROOT / "docs/recipes.md").read_text().split("## A plane sweep")[1].split("\n## ")[0]
    names = {}
    for block in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(block, names)
    return names


def _nchw(x):
    return np.moveaxis(x, -1, 1)


def test_torchvision(rng, recipes):
    images, offsets, mask = (rng.standard_normal((2, 5, 6, depth)) for depth in (4, 18, 9))
    weight, bias = rng.standard_normal((3, 4, 3, 3)), rng.standard_normal(3)
    expected = reference.deform_conv2d(images, offsets, np.einsum("ocij->ijco", weight), mask, padding=(1, 1)) + bias
    assert_close(
        recipes["deform_conv2d"](_nchw(images), _nchw(offsets), weight, bias, padding=1, mask=_nchw(mask)),
        _nchw(expected),
    )
    rois = np.array([[1, 0, 1, 4, 4], [0, 1, 0, 6, 3], [1, 2, 2, 3, 5]], float)
    expected = [roi_align(images[int(n), None], np.array([[box]]), (2, 2), 1, -1, False)[0, 0] for n, *box in rois]
    assert_close(recipes["roi_align"](_nchw(images), rois, 2), _nchw(np.array(expected)))


def test_torchvision_with_no_bias_and_no_boxes(rng, recipes):
    images, offsets = (rng.standard_normal((2, 5, 6, depth)) for depth in (4, 18))
    weight = rng.standard_normal((3, 4, 3, 3))
    expected = _nchw(reference.deform_conv2d(images, offsets, np.einsum("ocij->ijco", weight), None, padding=(1, 1)))
    assert_close(recipes["deform_conv2d"](_nchw(images), _nchw(offsets), weight, padding=1), expected)
    assert_close(recipes["deform_conv2d"](_nchw(images), _nchw(offsets), weight, None, padding=1), expected)
    for sampling_ratio in (-1, 2):
        pooled = recipes["roi_align"](_nchw(images), np.zeros((0, 5)), (2, 3), sampling_ratio=sampling_ratio)
        assert pooled.shape == (0, 4, 2, 3)


def test_dcnv2(rng, recipes):
    shapes = {"weight": (3, 4, 3, 3), "bias": (3,), "conv_offset.weight": (27, 4, 3, 3), "conv_offset.bias": (27,)}
    state, images = {key: 0.3 * rng.standard_normal(shape) for key, shape in shapes.items()}, noise(rng, (1, 5, 6, 4))

    def convolve(prefix, offsets, mask=None):
        kernel = np.einsum("ocij->ijco", state[f"{prefix}weight"])
        return reference.deform_conv2d(wide(images), offsets, kernel, mask, padding=(1, 1)) + state[f"{prefix}bias"]

    logits = convolve("conv_offset.", np.zeros((1, 5, 6, 18)))
    assert_close(
        recipes["dcnv2_layer"](state)(images), convolve("", logits[..., :18], 1 / (1 + np.exp(-logits[..., 18:])))
    )


def test_dcnv3(rng, recipes):
    images, offsets, mask = (rng.standard_normal((1, 5, 6, depth)) for depth in (4, 36, 18))
    # It is a depthwise deformable convolution by ones, whose taps and components come in the other order.
    swapped = offsets.reshape(1, 5, 6, 2, 3, 3, 2).swapaxes(4, 5)[..., ::-1].reshape(offsets.shape)
    weights = mask.reshape(1, 5, 6, 2, 3, 3).swapaxes(4, 5).reshape(mask.shape)
    expected = reference.deform_conv2d(images, swapped, np.ones((3, 3, 1, 4)), weights, padding=(1, 1))
    assert_close(recipes["dcnv3"](images, offsets, mask, groups=2), expected)


def test_multi_scale_attention(rng, recipes):
    units = {"sampling_offsets": 16, "attention_weights": 8, "value_proj": 6, "output_proj": 6}
    state = {
        f"{name}.{part}": rng.standard_normal(shape) / 2
        for name, n in units.items()
        for part, shape in [("weight", (n, 6)), ("bias", n)]
    }
    queries, points, features = noise(rng, (1, 5, 6)), np.float32(rng.random((1, 5, 2))), noise(rng, (1, 4, 4, 6))

    def linear(name, x):
        return wide(x) @ state[f"{name}.weight"].T + state[f"{name}.bias"]

    odds = np.exp(linear("attention_weights", queries)).reshape(1, 5, 2, 1, 4)
    locations = points[:, :, None, None, None] + linear("sampling_offsets", queries).reshape(1, 5, 2, 1, 4, 2) / 4
    values = linear("value_proj", features).reshape(1, 16, 2, 3)
    attended = reference.deformable_attention(values, locations, odds / odds.sum(-1, keepdims=True), [(4, 4)])
    layer = recipes["attention_layer"](state, heads=2, levels=1)
    assert_close(layer([queries, points, features]), linear("output_proj", attended))


def test_plane_sweep_finds_the_depth(rng, recipes):
    """A camera that moves sideways by 1, with a focal length of 12, sees a wall at depth 4 shifted by 3 pixels."""
    source = rng.standard_normal((1, 6, 20, 64))
    camera, moved = np.diag([12.0, 12, 1, 1])[None], np.eye(4)
    moved[0, 3] = 1
    volume = recipes["plane_sweep"](
        np.roll(source, -3, 2), source, camera, camera @ moved, np.array([[2.0, 3, 4, 6, 12]])
    )
    assert volume.shape == (1, 6, 20, 5, 8)
    np.testing.assert_array_equal(np.argmax(np.mean(volume, -1), -1)[..., :14], 2)
