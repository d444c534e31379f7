"""The files here are put together byte by byte from the formats' descriptions."""

import doctest
import itertools
import re
import struct
import zlib
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_warp_ops
from tf_warp_ops import io

FLOW = np.arange(-6, 6).reshape(2, 3, 2) * 1.25
DISPARITY = np.arange(1, 7).reshape(2, 3, 1) * 10.5
VALID = np.array([[True, False, True], [True, True, True]])


def masked(values, unknown):
    return np.where(VALID[..., None], values, unknown)


def flo(order="<", size=(3, 2), unknown=1e10):
    return struct.pack(f"{order}fii", 202021.25, *size) + masked(FLOW, unknown).astype(f"{order}f4").tobytes()


def pfm(header, values=DISPARITY, order="<", unknown=np.inf):
    return header + masked(values, unknown)[::-1].astype(f"{order}f4").tobytes()


def png(pixels, bits=16, size=(3, 2)):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = struct.pack(">IIBBBBB", *size, bits, {1: 0, 3: 2, 4: 6}[pixels.shape[2]], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(f">u{bits // 8}").tobytes() for row in pixels)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


KITTI_FLOW, KITTI_DISPARITY = np.dstack([FLOW * 64 + 32768, VALID]), masked(DISPARITY * 256, 0)
THREE_CHANNELS = np.dstack([FLOW, np.zeros((2, 3))])
FILES = {
    "flow.flo": flo(),
    "flow upper é.FLO": flo(),
    "flow_big.flo": flo(">"),
    "flow_nan.flo": flo(unknown=np.nan),
    "flow.pfm": pfm(b"PF\n3 2\n-1.0\n", THREE_CHANNELS),
    "flow.png": png(KITTI_FLOW),
    "flow_alpha.PNG": png(np.dstack([KITTI_FLOW, np.full((2, 3), 65535)])),
    "disparity.png": png(KITTI_DISPARITY),
    "disparity.pfm": pfm(b"Pf\n3 2\n-1.0\n"),
    "disparity_big.Pfm": pfm(b"Pf\n3 2\n1\n", order=">", unknown=np.nan),
    "disparity_crlf.pfm": pfm(b"Pf\r\n3 2\r\n-1.000000\r\n"),
    "disparity_spaces.pfm": pfm(b"Pf \n  3   2 \n-0.003922  \n"),
    "disparity_one_line.pfm": pfm(b"Pf 3 2 -1e0 "),
    "disparity_comment.pfm": pfm(b"Pf\n# From a tool\n3\n2\n-1\n"),
    "disparity_blank_line.pfm": pfm(b"Pf\n3 2\n-1\n\n"),
    "disparity_final_newline.pfm": pfm(b"Pf\n3 2\n-1\n") + b"\n",
}
DAMAGED = {
    "flow_short.flo": (flo()[:-1], "truncated"),
    "flow_empty.flo": (b"", "truncated"),
    "flow_long.flo": (flo(size=(2, 2)), "too long"),
    "flow_boast.flo": (flo(size=(2**31 - 1,) * 2), "truncated: its header's 2147483647 x 2147483647"),
    "flow_negative.flo": (flo(size=(-3, -2)), "size of -3 x -2"),
    "flow_misnamed.flo": (FILES["flow.png"], "starts with PIEH"),
    "flow_grey.pfm": (FILES["disparity.pfm"], "one channel, so it is not flow"),
    "flow_picture.png": (png(np.ones((2, 3, 3)), bits=8), "8-bit"),
    "flow_photograph.png": (png(np.arange(18).reshape(2, 3, 3) * 999), "blue channel is no mask"),
    "flow_bgr.png": (png(KITTI_FLOW[..., ::-1]), "blue channel is no mask"),
    "flow_constant_bgr.png": (png(np.tile([1, 32768, 33000], (2, 3, 1))), "blue channel is no mask"),
    "flow_grey.png": (FILES["disparity.png"], "colour PNG"),
    "flow_short.png": (FILES["flow.png"][:-20], "truncated"),
    "flow_boast.png": (png(KITTI_FLOW, size=(15000, 15000)), "claims 15000 x 15000"),
    "flow_taller.png": (png(KITTI_FLOW, size=(3, 4)), "fewer than the 3 x 4"),
    "flow_misnamed.png": (flo(), "not a PNG"),
    "flow.txt": (flo(), "extension"),
    "disparity.flo": (flo(), "extension"),
    "disparity_short.pfm": (FILES["disparity_crlf.pfm"][:-1], "truncated"),
    "disparity_short_padded.pfm": (FILES["disparity_spaces.pfm"][:-1], "truncated"),
    "disparity_unclear.pfm": (b"Pf\n1 1\n1\n\n\x41\x20\x00\n", "unclear where its pixels start"),
    "disparity_boast.pfm": (pfm(b"Pf\n99999999999 99999999999\n-1\n"), "truncated"),
    "disparity_scale.pfm": (pfm(b"Pf\n3 2\n0\n"), "no byte order"),
    "disparity_header.pfm": (b"Pf\n3", "a width, a height and a scale"),
    "disparity_flow.pfm": (FILES["flow.pfm"], "three channels"),
    "disparity_flow.png": (FILES["flow.png"], "grey PNG"),
}


def kind(name):
    flow = name.startswith("flow")
    read, write = (io.read_flow, io.write_flow) if flow else (io.read_disparity, io.write_disparity)
    return partial(read, encoding="kitti"), partial(write, encoding="kitti"), FLOW if flow else DISPARITY


def assert_holds(result, values):
    assert [x.dtype for x in result] == [tf.float32, tf.bool]
    np.testing.assert_array_equal(result[0], masked(values, 0), strict=False)
    np.testing.assert_array_equal(result[1], VALID, strict=True)


@pytest.mark.parametrize("name", FILES)
def test_reading(tmp_path, name):
    read, _, values = kind(name)
    (tmp_path / name).write_bytes(FILES[name])
    assert_holds(read(tmp_path / name), values)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("line", [b"\n", b"\r\n", b"\r", b" ", b" \n"])
def test_pixels_whose_bytes_look_like_white_space_are_never_misread(tmp_path, order, line):
    header = line.join([b"Pf", b"2 1", b"-1.0" if order == "<" else b"1.0", b""])
    blanks = [b"", line] if line.endswith(b"\n") else [b""]
    for blank, first, last, end in itertools.product(blanks, b"A\n\r \t", b"A\n\r ", [b"", b"\n"]):
        pixels = bytes([first, *b"BCDEFG", last])
        (tmp_path / "d.pfm").write_bytes(header + blank + pixels + end)
        try:
            assert io.read_disparity(tmp_path / "d.pfm")[0].numpy().astype(f"{order}f4").tobytes() == pixels
        except ValueError as error:
            assert "unclear" in str(error) and (blank or end or line == b" \n") and (end or last == ord("\n"))


@pytest.mark.parametrize("name", DAMAGED)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name):
    data, cause = DAMAGED[name]
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{re.escape(name)}: .*{cause}"):
        kind(name)[0](str(tmp_path / name))


@pytest.mark.parametrize("name", ["flow.flo", "flow.pfm", "flow.PNG", "disparity.pfm", "disparity.png"])
@pytest.mark.parametrize("unknown", ["valid", "nan"])
def test_writing(tmp_path, name, unknown):
    read, write, values = kind(name)
    path = tmp_path / "new" / name
    write(path, *((masked(values, 1e20), VALID) if unknown == "valid" else (masked(values, np.nan),)))
    assert_holds(read(path), values)
    if name in ("flow.flo", "disparity.pfm"):
        assert path.read_bytes() == FILES[name]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("flow.png", [FLOW + 510], r"row 1, column 1 is \[512.5, 513.75\]"),
        ("flow.flo", [FLOW * 1e9], "up to 1e9"),
        ("flow.pfm", [FLOW * 1e40], "finite float32"),
        ("flow.flo", [masked(FLOW, np.nan), np.ones((2, 3))], "row 0, column 1"),
        ("flow.flo", [FLOW[None]], "one image"),
        ("flow.flo", [FLOW[:0]], "one image"),
        ("flow.flo", [FLOW, VALID.T], "valid must have shape"),
        ("flow.jpg", [FLOW], "extension"),
        ("disparity.png", [-DISPARITY], "above 0"),
        ("disparity.png", [0 * DISPARITY], "above 0"),
        ("disparity.png", [DISPARITY * 5], "below 256"),
        ("disparity.pfm", [FLOW], "one image"),
    ],
)
def test_a_refused_write_leaves_the_file(tmp_path, name, arguments, cause):
    (tmp_path / name).write_bytes(b"earlier")
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        kind(name)[1](tmp_path / name, *arguments)
    assert (tmp_path / name).read_bytes() == b"earlier"


def test_in_tf_data_and_tf_function(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.flo", "b.pfm", "c.png")]
    write = tf.function(lambda path: io.write_flow(path, FLOW, VALID, "dsec"))
    for path in paths:
        write(tf.constant(path))
    dataset = tf.data.Dataset.from_tensor_slices(paths).map(
        partial(io.read_flow, encoding="dsec"), num_parallel_calls=2
    )
    assert [spec.shape.as_list() for spec in dataset.element_spec] == [[None, None, 2], [None, None]]
    results = list(dataset)
    assert len(results) == 3
    for result in results:
        assert_holds(result, FLOW)
    (tmp_path / "b.pfm").write_bytes(b"PF\n9 9\n-1\n")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"b\.pfm: it is truncated"):
        list(dataset)


def test_paths_that_name_no_file(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match=r"absent\.flo"):
        io.read_flow(tmp_path / "absent.flo")
    with pytest.raises(TypeError, match="path must be a string"):
        io.read_flow(None)
    with pytest.raises(ValueError, match="path must be one string"):
        io.read_flow(tf.constant(["a.flo", "b.flo"]))


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(io, globs={"np": np, "tf_warp_ops": tf_warp_ops}) == (0, 8)
