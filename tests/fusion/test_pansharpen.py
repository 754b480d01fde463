import cv2
import numpy as np
import pytest
from affine import Affine

from tests.support.geometry import ergas_and_sam, landscape, pan_and_ms, read, tags, wald_pair
from tests.support.products import write_tiff

TRUTH = landscape(384)


def write_pair(folder, pan, ms, ms_x=500_000):
    return [
        write_tiff(folder / name, pixels, crs="EPSG:32645", transform=Affine(size, 0, x, 0, -size, 4_800_000))
        for name, pixels, size, x in (("pan.tif", pan, 1, 500_000), ("ms.tif", ms, 4, ms_x))
    ]


def shift_of(path):
    return [float(word) for word in tags(path)["PAN_MS_SHIFT_PX"].split(",")]


@pytest.mark.parametrize("fusion", ["mtf", "pansharp"])
def test_restores_detail_and_keeps_the_mean(cli, tmp_path, fusion):
    pan, ms = pan_and_ms(TRUTH)
    cli("pansharpen", *write_pair(tmp_path, pan, ms), "--fusion", fusion)
    fused = read("ms_sharp.tif")
    blurred = np.array([cv2.resize(band, (384, 384), interpolation=cv2.INTER_CUBIC) for band in ms])
    assert ergas_and_sam(TRUTH, fused)[0] < 0.25 * ergas_and_sam(TRUTH, blurred)[0]
    assert fused.mean(axis=(1, 2)) == pytest.approx(ms.mean(axis=(1, 2)), rel=0.003)
    assert np.abs(fused / TRUTH - 1)[:, [0, -1]].mean() < 0.04, "the edges too"


@pytest.mark.parametrize("shift", [(1.3, -2.6), (-8, 5.5), (45, -30)])
def test_measures_and_removes_a_shift(cli, tmp_path, shift):
    cli("pansharpen", *write_pair(tmp_path, *pan_and_ms(TRUTH, shift)))
    assert shift_of("ms_sharp.tif") == pytest.approx(shift, abs=0.15)
    assert ergas_and_sam(TRUTH, read("ms_sharp.tif"), rim=56)[0] < 1.2


@pytest.mark.parametrize(("sigma", "mtf"), [(1.75, 0.36), (2.5, 0.14)])
def test_measures_the_blur(cli, tmp_path, sigma, mtf):
    cli("pansharpen", *write_pair(tmp_path, *pan_and_ms(TRUTH, sigma=sigma)))
    assert float(tags("ms_sharp.tif")["MS_MTF"]) == pytest.approx(mtf, abs=0.061)


@pytest.mark.parametrize("cut", [1, 2])
def test_the_blur_and_the_shift_do_not_depend_on_where_pan_starts(cli, tmp_path, cut):
    pan, ms = pan_and_ms(TRUTH)
    cli("pansharpen", *write_pair(tmp_path, pan, ms), "-o", "whole.tif")
    place = Affine(1, 0, 500_000 + cut, 0, -1, 4_800_000 - cut)
    cli("pansharpen", write_tiff(tmp_path / "cut.tif", pan[:, cut:, cut:], crs="EPSG:32645", transform=place), "ms.tif")
    assert tags("ms_sharp.tif")["MS_MTF"] == tags("whole.tif")["MS_MTF"]
    assert shift_of("ms_sharp.tif") == pytest.approx(shift_of("whole.tif"), abs=0.03)


@pytest.mark.parametrize("noise", [0, 3])
def test_stays_put_without_texture(cli, tmp_path, noise):
    rng = np.random.default_rng(0)
    pan, ms = (rng.normal(300, noise, shape).astype(np.uint16) for shape in ((1, 384, 384), (4, 96, 96)))
    assert "too little texture" in cli("pansharpen", *write_pair(tmp_path, pan, ms)).stderr
    assert tags("ms_sharp.tif")["PAN_MS_SHIFT_PX"] == "not measured"
    assert np.abs(read("ms_sharp.tif") - 300.0).max() < 60


def test_a_thin_shadow_on_bright_ground_stays_dark(cli, tmp_path):
    desert = np.array([2000, 2800, 3500, 4000], np.float32)[:, None, None] * (0.9 + TRUTH[2] / 10_000)
    desert[:, 180:200, 200:202] *= 0.25
    cli("pansharpen", *write_pair(tmp_path, *pan_and_ms(desert)))
    assert (read("ms_sharp.tif")[:, 190, 200] < 0.4 * desert[:, 190, 210]).all()


def test_differing_extents_and_gaps_leave_no_fringe(cli, tmp_path):
    pan, ms = pan_and_ms(TRUTH)
    pan[:, 300:, :150], ms[:, 10:14, 50:60] = 0, 0
    cli("pansharpen", *write_pair(tmp_path, pan, ms[:, :, 5:], ms_x=500_020))
    fused = read("ms_sharp.tif")
    expected = pan[0] > 0
    expected[:, :20] = expected[40:56, 200:240] = False
    assert np.array_equal(fused.all(axis=0), expected)
    fringe = expected & (cv2.erode(expected.view(np.uint8), np.ones((5, 5))) == 0)
    assert np.abs(fused / TRUTH - 1)[:, fringe].mean() < 0.03


def test_refusals(cli, tmp_path):
    pan, ms = write_pair(tmp_path, *pan_and_ms(TRUTH), ms_x=600_000)
    assert "does not overlap" in cli("pansharpen", pan, ms, status=1).stderr
    assert "panchromatic image first" in cli("pansharpen", ms, pan, status=1).stderr
    assert "coarser" in cli("pansharpen", pan, pan, status=1).stderr
    pan, ms = write_pair(tmp_path, np.zeros((1, 384, 384), np.uint16), np.zeros((4, 96, 96), np.uint16))
    assert "no data" in cli("pansharpen", pan, ms, status=1).stderr


@pytest.mark.parametrize(("name", "peers"), [("ikonos", (2.35, 3.35)), ("china-village", (2.92, 2.18))])
def test_real_pairs_are_a_tenth_ahead_of_the_peers(cli, shared, tmp_path, name, peers):
    pan, ms, truth = wald_pair(shared / "data" / "pan-ms-pairs" / name, tmp_path)
    cli("pansharpen", pan, ms)
    assert (np.divide(ergas_and_sam(truth, read("ms_sharp.tif")), peers) < 0.9).all()


def test_a_real_pair_in_sensor_geometry(cli, shared):
    folder = shared / "data" / "pleiades-ventoux"
    cli("pansharpen", folder / "pan.tif", folder / "ms.tif", "--dem", folder / "dem_full.tif")
    assert shift_of("ms_sharp.tif") == pytest.approx([-0.2, -2.3], abs=0.7)  # by correlation, after GDAL's warp
    assert read("ms_sharp.tif").all(axis=0).sum() == pytest.approx(500**2, rel=0.1)
