import re
import runpy
import sys

import numpy as np
import pytest
from skimage import data, io

import tf_warp_ops as ops
from examples import stereo


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs one as `python -m` does, but without importing TensorFlow again, and returns what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, "--output", str(tmp_path / "picture.png"), *map(str, arguments)])
        monkeypatch.delitem(sys.modules, f"examples.{name}", raising=False)
        runpy.run_module(f"examples.{name}", run_name="__main__")
        assert np.ptp(io.imread(tmp_path / "picture.png")) > 0
        return capsys.readouterr().out

    return run


def test_stereo_demo(tmp_path, run_example):
    output = run_example("stereo", "--steps", 15)
    assert "from 38.6 to 7.7 of 255" in output
    matched, refined = map(float, re.findall(r"median error (\S+) px", output))
    assert refined < 0.19 < matched < 1
    saved, truth = ops.io.read_disparity(tmp_path / "picture.pfm")[0][..., 0], data.stereo_motorcycle()[2]
    assert np.median(np.abs(saved - truth)[np.isfinite(truth)]) == pytest.approx(refined, abs=0.005)


def test_stereo_matches_alike_in_bands(monkeypatch):
    pair = [np.float32(image[None, 200:250, 300:400]) / 255 for image in data.stereo_motorcycle()[:2]]
    whole = stereo.match(*pair, 30)
    monkeypatch.setattr(stereo, "BAND_BYTES", 1)
    np.testing.assert_array_equal(stereo.match(*pair, 30), whole)


def test_stereo_demo_on_image_files(tmp_path, run_example):
    paths = [tmp_path / "left.png", tmp_path / "right.jpg"]
    for path, image in zip(paths, data.stereo_motorcycle(), strict=False):
        io.imsave(path, image[::8, ::8])
    assert "Wrote" in run_example("stereo", "--steps", 2, *paths)


@pytest.mark.parametrize(("name", "steps"), [("flow_network", 200), ("spatial_transformer", 150), ("deformable", 150)])
def test_training_lowers_the_held_out_error(run_example, name, steps):
    before, after = map(float, re.search(r"(\S+) before, (\S+) after", run_example(name, "--steps", steps)).groups())
    assert after < 0.9 * before


def test_registration_finds_the_deformation_without_folding(run_example):
    output = run_example("registration", "--steps", 15)
    before, after = map(float, re.search(r"(\S+) before, (\S+) after", output).groups())
    assert after < 0.5 * before
    assert "Folded voxels: 0.000%" in output
    error, residual = map(float, re.search(r"inverse is (\S+) voxels .* within (\S+)", output).groups())
    assert error < 0.5 * before
    assert residual < 0.01


def test_depth_and_pose_are_recovered(run_example):
    output = run_example("depth", "--steps", 100, "--levels", 3)
    flat, found = map(float, re.search(r"(\S+)% for a flat scene, (\S+)% found", output).groups())
    assert found < 0.5 * flat
    assert max(map(float, re.findall(r"(\S+) degrees", output))) < 3
