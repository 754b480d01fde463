import re
import shutil

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from rspipe.scene.preprocess import open_preprocessed
from rspipe.settings.preprocessing import PreprocessSettings
from rspipe.simulation.product import write_product
from tests.support.geometry import read, tags, texture
from tests.support.products import pack
from tests.support.products import write_product as write_level_product


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_product(tmp_path_factory.mktemp("scene"), size=1024, turbines=1, lookalikes=0)


def part(folder, name, suffix="tiff"):
    return next(folder.glob(f"*-{name}1.{suffix}"))


def difference(first, second):
    """The root mean square difference of two rasters on one lattice, where both have data."""
    with rasterio.open(first) as one, rasterio.open(second) as other:
        left, top = np.rint(~other.transform @ one.transform @ (0, 0)).astype(int) + 32
        a, b = one.read(), np.pad(other.read(), [(0, 0), (32, 32), (32, 32)])
    b = b[:, top : top + a.shape[1], left : left + a.shape[2]]
    both = a.all(axis=0) & b.all(axis=0)
    assert both.sum() > 0.9 * a.all(axis=0).sum()
    return np.sqrt(np.mean((a[:, both] - b[:, both].astype(float)) ** 2))


@pytest.mark.parametrize(("fusion", "coarsening"), [("mtf", 1), ("mtf", 2), ("mtf", 3), ("mtf", 8), ("pansharp", 1)])
def test_pixels_do_not_depend_on_the_window(scene, fusion, coarsening):
    with open_preprocessed(scene.folder, PreprocessSettings(dem=scene.dem, fusion=fusion)) as image:
        grid = image.grid.coarsened(coarsening)
        whole = image.read(grid)
        for block in grid.blocks(grid.width // 3 - 5):
            assert np.count_nonzero(image.read(grid.window(block)) != whole[:, *block.toslices()]) == 0
        assert not image.read(grid.window(Window(-9000, 0, 8, 8))).any()


def test_a_coarse_read_is_the_mean_of_the_fine_one(scene):
    with open_preprocessed(scene.folder, PreprocessSettings(dem=scene.dem)) as image:
        middle = image.grid.window(Window(400, 400, 400, 400))
        means = image.read(middle).reshape(4, 200, 2, 200, 2).mean(axis=(2, 4))
        assert np.std(image.read(middle.coarsened(2)) - means) < 0.15 * means.std(axis=(1, 2)).mean()


def test_any_form_of_the_product_on_any_threads_gives_the_same_file(cli, scene, tmp_path):
    output = cli("preprocess", part(scene.folder, "MSS", "xml"), "--dem", scene.dem, "--threads", 1).stdout.strip()
    cli("preprocess", pack(scene.folder, tmp_path / "packed", "tar"), "--dem", scene.dem, "--threads", 3, "-o", "b.tif")
    assert output.endswith("_sr.tif")
    assert (tmp_path / output).read_bytes() == (tmp_path / "b.tif").read_bytes()
    with rasterio.open(output) as made:
        assert (made.descriptions, made.scales, made.res) == (("blue", "green", "red", "nir"), (1e-4,) * 4, (0.8, 0.8))
        assert made.tags().keys() >= {
            "RSPIPE_FORMAT", "RSPIPE_VERSION", "SCENE", "TIME_UTC", "SUN_ZENITH_DEG", "SUN_AZIMUTH_DEG",
            "VIEW_ZENITH_DEG", "VIEW_AZIMUTH_DEG", "RADIOMETRY", "GAINS", "GAINS_SOURCE", "AOD", "AOD_SOURCE",
            "TERRAIN_SOURCE", "POSITION_ERROR_M", "PAN_MS_SHIFT_PX", "SATURATED_SHARE", "CLAMPED_SHARE",
            "FOOTPRINT_WKT",
        }  # fmt: skip
    assert "add --overwrite" in cli("preprocess", scene.folder, status=1).stderr


def test_the_stages_one_after_another_agree_with_the_one_pass(cli, scene):
    dem, aod = ("--dem", scene.dem), ("--aod", 0.15)
    cli("preprocess", scene.folder, *dem, *aod, "-o", "once.tif")
    cli("ortho", part(scene.folder, "PAN"), *dem, "-o", "pan.tif")
    cli("ortho", part(scene.folder, "MSS"), *dem, "-o", "ms.tif")
    cli("correct", "ms.tif", *dem, *aod)
    cli("pansharpen", "pan.tif", "ms_sr.tif", "-o", "staged.tif")
    assert difference("once.tif", "staged.tif") < 5  # 0.0005 in reflectance
    assert tags("staged.tif")["MS_MTF"] == tags("once.tif")["MS_MTF"]
    assert tags("staged.tif")["RADIOMETRY"] == "sr"


def test_a_missing_rpb_is_made_up_for_by_registration(cli, scene, tmp_path):
    folder = shutil.copytree(scene.folder, tmp_path / "product")
    cli("preprocess", folder, "--dem", scene.dem, "--aod", 0.15, "-o", "whole.tif")
    part(folder, "MSS", "rpb").unlink()
    cli("preprocess", folder, "--dem", scene.dem, "--aod", 0.15, "-o", "derived.tif")
    assert difference("whole.tif", "derived.tif") < 15


def test_a_shift_that_drifts_across_the_scene_is_removed(cli, scene, tmp_path):
    folder = shutil.copytree(scene.folder, tmp_path / "product")
    options = "--dem", scene.dem, "--aod", 0.15, "--resolution", 3.2
    cli("preprocess", folder, *options, "-o", "whole.tif")
    rpb = part(folder, "MSS", "rpb")
    rpb.write_text(re.sub(r"(lineScale\s*=\s*)([^;]+)", lambda m: f"{m[1]}{float(m[2]) * 1.01}", rpb.read_text()))
    cli("preprocess", folder, *options, "-o", "drifting.tif")  # by 5 PAN pixels each way
    cli(
        "preprocess",
        shutil.copytree(folder, "alone", ignore=shutil.ignore_patterns("*PAN1*")),
        *options,
        "-o",
        "ms.tif",
    )
    assert difference("whole.tif", "drifting.tif") < 0.2 * difference("whole.tif", "ms.tif")


def test_without_pan_it_gives_multispectral_reflectance(cli, scene, tmp_path):
    folder = shutil.copytree(scene.folder, tmp_path / "product", ignore=shutil.ignore_patterns("*PAN1*"))
    assert "not sharpened" in cli("preprocess", folder, "-o", "ms.tif").stderr
    with rasterio.open("ms.tif") as made:
        assert (made.res, made.count, made.tags()["RADIOMETRY"]) == ((3.2, 3.2), 4, "sr")


@pytest.mark.parametrize("resolution", [0.5, 1, 2, 10])
def test_any_resolution_keeps_the_area_and_the_reflectance(cli, scene, resolution):
    cli("preprocess", scene.folder, "--dem", scene.dem, "--resolution", resolution, "-o", "out.tif")
    pixels = read("out.tif")
    with open_preprocessed(scene.folder, PreprocessSettings(dem=scene.dem)) as image:
        usual = image.read(image.grid.coarsened(4))
    assert pixels.all(axis=0).sum() * resolution**2 == pytest.approx(usual.all(axis=0).sum() * 3.2**2, rel=0.05)
    assert pixels[pixels > 0].mean() == pytest.approx(usual[usual > 0].mean(), rel=0.01)


@pytest.mark.parametrize(
    ("lon", "lat", "beijing_time", "epsg"),
    [(179.9999, -16.8, "07:00", 32760), (-179.9999, 52, "07:00", 32601), (120.0001, 0.0001, "11:00", 32651)],
)
def test_a_scene_across_the_antimeridian_the_equator_or_zones_is_whole(cli, tmp_path, lon, lat, beijing_time, epsg):
    ms = 200 + 300 * np.stack([texture(64)] * 4)
    when = {"CenterTime": f"2020-10-05 {beijing_time}:00", "SolarZenith": ""}
    cli("preprocess", write_level_product(tmp_path / "product", ms, lon=lon, lat=lat, **when), "-o", "out.tif")
    with rasterio.open("out.tif") as made:
        assert made.crs.to_epsg() == epsg
        assert made.read().all(axis=0).sum() == pytest.approx(256**2, rel=0.02)
        assert made.tags()["PAN_MS_SHIFT_PX"] != "not measured"
