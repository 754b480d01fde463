"""Rasters as other programs save them: ENVI's, those with control points alone or a world file, and their dates."""

import os
from datetime import date

import numpy as np
import PIL.Image
import pytest
import rasterio
from affine import Affine
from pyproj import CRS, Transformer
from rasterio.control import GroundControlPoint

from rspipe import InputError, open_raster
from rspipe.io.raster_folder import find_scenes
from rspipe.sensors import delivery_at
from tests.support.products import write_tiff

PIXELS = np.random.default_rng(0).integers(1, 255, (3, 40, 60), "uint8")
UTM, PLACE = "EPSG:32645", Affine(1, 0, 572_000, 0, -1, 4_816_000)
CORNERS = [(0, 0), (60, 0), (0, 40), (60, 40)]


def write_envi(path, **place):
    with rasterio.open(path, "w", "ENVI", 60, 40, 3, dtype="uint8", **place) as file:
        file.write(PIXELS)
    return path


def dated(path, place=PLACE, **tags):
    with rasterio.open(write_tiff(path, PIXELS, crs=UTM, transform=place), "r+") as file:
        file.update_tags(**tags)
    return path


@pytest.mark.parametrize("suffix", [".dat", ".bsq", ".IMG", ""])
def test_envi_tiles_in_a_folder_are_one_scene(tmp_path, suffix):
    for n in range(2):
        write_envi(tmp_path / f"part{n}{suffix}", crs=UTM, transform=PLACE @ Affine.translation(60 * n, 0))
    (tmp_path / "part0.sta").write_text("statistics")
    with open_raster(tmp_path) as whole, open_raster(tmp_path / "part1.hdr") as part:
        np.testing.assert_array_equal(whole.read(whole.grid), np.tile(PIXELS, 2))
        assert (part.name, part.grid.transform.c) == ("part1", 572_060)


def test_a_cut_envi_file_is_refused(tmp_path):
    os.truncate(write_envi(tmp_path / "a.dat", crs=UTM, transform=PLACE), 7000)
    with pytest.raises(InputError, match="truncated"), open_raster(tmp_path / "a.dat"):
        pass


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_control_points_place_a_raster(tmp_path, crs):
    turned, to_crs = PLACE @ Affine.rotation(20), Transformer.from_crs(UTM, crs, always_xy=True)
    points = [GroundControlPoint(row, col, *to_crs.transform(*turned @ (col, row))) for col, row in CORNERS]
    with open_raster(write_tiff(tmp_path / "a.tif", PIXELS, crs=crs, gcps=points)) as image:
        found = to_crs.transform(*image.grid.transform @ (30, 10), direction="INVERSE")
        assert image.grid.crs == crs and found == pytest.approx(turned @ (30, 10), abs=0.01)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_envis_geo_points_are_degrees(tmp_path):
    write_envi(tmp_path / "a.dat")
    points = [f"{col + 1}, {row + 1}, {43.5 - row * 1e-5}, {87.9 + col * 1e-5}" for col, row in CORNERS]
    with (tmp_path / "a.hdr").open("a") as header:
        header.write(f"geo points = {{{', '.join(points)}}}\n")
    with open_raster(tmp_path / "a.dat") as image:
        assert image.grid.crs == "EPSG:4326" and image.grid.transform @ (0, 0) == pytest.approx((87.9, 43.5))


@pytest.mark.parametrize(("count", "error_m"), [(4, 30), (2, 0)])
def test_control_points_that_fit_no_grid_are_named(tmp_path, count, error_m):
    points = [GroundControlPoint(row, col, *PLACE @ (col, row)) for col, row in CORNERS[:count]]
    points[0].x += error_m
    with pytest.raises(InputError, match=f"{count} control points"):
        find_scenes(write_tiff(tmp_path / "a.tif", PIXELS, crs=UTM, gcps=points))


@pytest.mark.parametrize(
    ("tags", "day"),
    [
        ({"TIFFTAG_DATETIME": "2019:06:12 10:00:00"}, date(2019, 6, 12)),
        ({"TIFFTAG_DATETIME": "2024:01:01 10:00:00", "Acquisition_Date": "20190612"}, date(2019, 6, 12)),
        ({"DATE": "2019/6/2"}, date(2019, 6, 2)),
        ({"DATE": "01/02/2019", "TIFFTAG_DATETIME": "0000:00:00 00:00:00"}, None),
    ],
)
def test_the_date_comes_from_the_tags_and_gives_no_time(tmp_path, tags, day):
    with open_raster(dated(tmp_path / "a.tif", **tags)) as image:
        assert (image.acquisition.day, image.acquisition.time) == (day, None)


def test_the_same_tiles_of_two_dates_are_two_scenes(tmp_path):
    for year in (2019, 2021):
        for n in range(2):
            dated(tmp_path / f"{year}_{n}.tif", PLACE @ Affine.translation(60 * n, 0), DATE=f"{year}-06-01")
    assert [[file.name[:4] for file in scene.files] for scene in find_scenes(tmp_path)] == [["2019"] * 2, ["2021"] * 2]


def write_with_world_file(path, prj):
    PIL.Image.fromarray(np.moveaxis(PIXELS, 0, -1)).save(path)
    path.with_suffix(".wld").write_text("1\n0\n0\n-1\n572000.5\n4815999.5\n")
    path.with_suffix(".prj").write_text(prj)
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_picture_with_a_world_file_takes_the_crs_of_its_prj(tmp_path, suffix):
    path = write_with_world_file(tmp_path / f"a{suffix}", CRS(UTM).to_wkt("WKT1_ESRI"))
    with open_raster(path) as image:
        assert (image.grid.crs.to_string(), image.grid.transform) == (UTM, PLACE)
    assert path.with_suffix(".prj") in delivery_at(tmp_path).files
    path.with_suffix(".shp").touch()
    with open_raster(path) as image:
        assert image.grid.crs is None


def test_a_garbled_prj_is_named(cli, tmp_path, capfd):
    path = write_with_world_file(tmp_path / "a.jpg", 'PROJCS["WGS_1984_UTM')
    assert "a.prj: is not a coordinate system" in cli("info", path, status=1).stderr
    assert not capfd.readouterr().err
