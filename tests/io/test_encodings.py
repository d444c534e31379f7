"""Each data set's PNG encoding, against pixels worked out by hand. OpenCV and Pillow read and write the files."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tf_warp_ops import io

# The encoding, a PNG's pixels, and the values that they hold, with NaN for unknown.
FLOWS = [
    ("kitti", [[[33591, 0, 1], [0, 0, 0]]], [[[12.859375, -512], [np.nan] * 2]]),
    ("dsec", [[[33591, 0, 1], [0, 0, 0]]], [[[6.4296875, -256], [np.nan] * 2]]),
    (
        "vkitti",
        [[[65535, 0, 65535], [0, 0, 0], [13107, 52428, 65535]]] * 2,
        [[[2, -1], [np.nan] * 2, [-1.2, 0.6]]] * 2,
    ),
]
DISPARITIES = [
    ("kitti", [[1846, 0]], [[7.2109375, np.nan]]),
    ("dsec", [[1846, 0]], [[7.2109375, np.nan]]),
    ("cityscapes", [[1, 0, 641, 65535]], [[0, np.nan, 2.5, 255.9921875]]),
    ("sintel", [[[0, 0, 0], [3, 96, 64], [255, 255, 255]]], [[0, 13.50390625, 1024 - 2**-14]]),
    (32, [[1846, 0]], [[57.6875, np.nan]]),
    (np.float32(2.5), [[5, 0]], [[2, np.nan]]),
]


def save(path, pixels, dtype=np.uint16):
    pixels = np.asarray(pixels, dtype)
    assert cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    return path


def assert_holds(result, values):
    values = np.atleast_3d(values)
    np.testing.assert_array_equal(result[0], np.float32(np.nan_to_num(values)), strict=True)
    np.testing.assert_array_equal(result[1], np.isfinite(values[..., 0]), strict=True)


@pytest.mark.parametrize(("encoding", "pixels", "values"), FLOWS + DISPARITIES)
def test_reading_and_writing(tmp_path, encoding, pixels, values):
    read, write = (io.read_flow, io.write_flow) if np.ndim(values) == 3 else (io.read_disparity, io.write_disparity)
    dtype = np.uint8 if encoding == "sintel" else np.uint16
    assert_holds(read(save(tmp_path / "theirs.png", pixels, dtype), encoding), values)
    write(tmp_path / "ours.png", np.array(values), None, encoding)
    ours, theirs = (cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED) for name in ("ours.png", "theirs.png"))
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_middlebury_disparity_however_its_grey_is_stored(tmp_path, mode):
    Image.fromarray(np.uint8([[0, 9, 255]])).convert(mode).save(tmp_path / "disp2.png")
    assert_holds(io.read_disparity(tmp_path / "disp2.png", encoding=4), [[np.nan, 2.25, 63.75]])
    with pytest.raises(ValueError, match="it is 8-bit, and this encoding is 16-bit"):
        io.read_disparity(tmp_path / "disp2.png", "kitti")


def test_the_mask_of_hd1k_is_white(tmp_path):
    path = save(tmp_path / "flow.png", [[[32832, 32768, 65535], [5, 5, 0]]])
    assert_holds(io.read_flow(path, "kitti"), [[[1, 0], [np.nan] * 2]])


@pytest.mark.parametrize("encoding", [None, "KITTI 2015", 0, -4, np.nan, np.inf, True, [4]])
def test_a_png_needs_an_encoding_and_other_formats_ignore_it(tmp_path, encoding):
    for read, write, values, choices in [
        (io.read_flow, io.write_flow, np.ones((1, 1, 2)), "'kitti', 'dsec', 'vkitti'"),
        (io.read_disparity, io.write_disparity, np.ones((1, 1, 1)), "'cityscapes', 'sintel'.*or the number"),
    ]:
        write(tmp_path / "a.png", values, encoding="kitti")
        with pytest.raises(ValueError, match=rf"Cannot write .*a\.png: .*`encoding` must be one of .*{choices}"):
            write(tmp_path / "a.png", 2 * values, encoding=encoding)
        with pytest.raises(ValueError, match=rf"Cannot read .*a\.png: .*`encoding` must be one of .*{choices}"):
            read(tmp_path / "a.png", encoding)
        assert_holds(read(tmp_path / "a.png", "kitti"), values)
        write(tmp_path / "a.pfm", values, encoding=encoding)
        assert_holds(read(tmp_path / "a.pfm", encoding), values)


@pytest.mark.parametrize(
    ("write", "encoding", "values", "cause"),
    [
        (io.write_flow, "dsec", [[[256.0, 0]]], "from -256 to just under 256"),
        (io.write_flow, "vkitti", [[[1.0, 0], [0, 0.5]]], r"up to \[1, 0\] at this size, and row 0, column 1"),
        (io.write_flow, "sintel", [[[0.0, 0]]], "must be one of"),
        (io.write_flow, 64, [[[0.0, 0]]], "must be one of"),
        (io.write_disparity, "cityscapes", [[-0.001]], "from 0 and below 256"),
        (io.write_disparity, 32, [[2048.0]], "above 0 and below 2048"),
        (io.write_disparity, "sintel", [[1.0, np.nan]], "only known disparities .* column 1"),
        (io.write_disparity, "sintel", [[1024.0]], "below 1024"),
    ],
)
def test_what_an_encoding_cannot_hold(tmp_path, write, encoding, values, cause):
    with pytest.raises(ValueError, match=cause):
        write(tmp_path / "a.png", values, encoding=encoding)
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize("encodings", [["kitti", "cityscapes"], [256, 32]])
def test_each_element_of_a_data_set_may_have_its_own_encoding(tmp_path, encodings):
    path = save(tmp_path / "a.png", [[512]])
    dataset = tf.data.Dataset.from_tensor_slices(([str(path)] * 2, encodings)).map(io.read_disparity)
    assert [values.numpy().item() for values, _ in dataset] == [2, 16 if 32 in encodings else 511 / 256]
