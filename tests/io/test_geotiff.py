from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from affine import Affine

from rspipe.core.errors import InputError, SettingError
from rspipe.core.wrapper import Wrapper
from rspipe.io.geotiff import write_geotiff
from rspipe.io.raster import open_raster
from rspipe.settings.preprocessing import WriteSettings
from tests.support.products import write_tiff
from tests.support.system_python import system_python

PLACE = {"crs": "EPSG:32645", "transform": Affine(0.8, 0, 500_000, 0, -0.8, 4_800_000)}


def write_source(folder, dtype="uint16", shape=(4, 70, 2100)):
    pixels = (np.random.default_rng(0).integers(1, 50, shape) + 50 * np.arange(shape[0])[:, None, None]).astype(dtype)
    pixels[:, :, 512:1100] = 0
    return write_tiff(folder / "source.tif", pixels, photometric="minisblack", **PLACE), pixels


@pytest.mark.parametrize(
    ("dtype", "compress", "cog"),
    [
        ("uint16", "zstd", False),
        ("uint16", "deflate", True),
        ("uint8", "deflate", False),
        ("int16", "none", False),
        ("float32", "zstd", False),
    ],
)
def test_gdal_reads_back_the_same_pixels_and_overviews(tmp_path, dtype, compress, cog, capfd):
    source, pixels = write_source(tmp_path, dtype)
    with open_raster(source, bands=["blue", "green", "red", "nir"]) as image:
        image.notes = {"SCENE": "哈密 <1> & 2"}
        write_geotiff(image, tmp_path / "out.tif", WriteSettings(compress=compress, cog=cog))
    with rasterio.open(tmp_path / "out.tif") as made:
        assert np.array_equal(made.read(), pixels)
        assert (made.crs, made.transform, made.nodata) == (*PLACE.values(), 0)
        assert made.tags()["SCENE"] == "哈密 <1> & 2"
        assert [colour.name for colour in made.colorinterp] == ["blue", "green", "red", "undefined"]
        assert (made.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG") == cog
        assert made.overviews(1) == ([2, 4, 8] if cog else [8])
    with rasterio.open(tmp_path / "out.tif", overview_level=2 if cog else 0) as overview:
        assert overview.read(masked=True).mean(axis=(1, 2)).data == pytest.approx([25, 75, 125, 175], abs=1.5)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(("dtype", "bands", "compress"), [("uint16", 4, "zstd"), ("uint8", 1, "none")])
def test_a_cog_passes_gdals_validator_and_its_overviews_are_means(tmp_path, dtype, bands, compress):
    source, pixels = write_source(tmp_path, dtype, (bands, 2200, 1200))
    with open_raster(source) as image:
        write_geotiff(image, tmp_path / "out.tif", WriteSettings(compress=compress, cog=True))
    with rasterio.open(tmp_path / "out.tif", overview_level=1) as overview:
        assert overview.block_shapes[0] == (512, 512)
        assert np.abs(overview.read() - pixels.reshape(bands, 550, 4, 300, 4).mean(axis=(2, 4))).max() <= 1
    validator = "-m", "osgeo_utils.samples.validate_cloud_optimized_geotiff", "--full-check=yes"
    assert "is a valid cloud" in system_python(tmp_path, "osgeo_utils", *validator, tmp_path / "out.tif")


def test_a_large_file_is_whole_after_its_pages_are_released(tmp_path, monkeypatch):
    monkeypatch.setattr("rspipe.io.tiff_tiles._RELEASED_BYTES", 1000)
    source, pixels = write_source(tmp_path)
    with open_raster(source) as image:
        write_geotiff(image, tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as made:
        assert np.array_equal(made.read(), pixels)


def test_the_style_shows_true_colour_and_spares_a_users_own(tmp_path):
    style = tmp_path / "out.qml"
    with open_raster(write_source(tmp_path)[0]) as image:
        write_geotiff(image, tmp_path / "out.tif")
        renderer = ElementTree.parse(style).find("pipe/rasterrenderer")
        assert [renderer.get(f"{colour}Band") for colour in ("red", "green", "blue")] == ["3", "2", "1"]
        assert [float(renderer.findtext(f"redContrastEnhancement/{end}Value")) for end in ("min", "max")] == [101, 149]
        style.write_text("<qgis>mine</qgis>")
        write_geotiff(image, tmp_path / "out.tif")
    assert style.read_text() == "<qgis>mine</qgis>"


def test_a_failure_part_of_the_way_leaves_nothing(tmp_path):
    class Failing(Wrapper):
        def read(self, grid):
            if grid.transform.c > 501_000:
                raise InputError("source.tif", "is damaged")
            return self.inner.read(grid)

    with open_raster(write_source(tmp_path)[0]) as image, pytest.raises(InputError):
        write_geotiff(Failing(image), tmp_path / "out.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["source.tif"]


@pytest.mark.parametrize("wrong", [{"compress": "lzw"}, {"threads": 0}])
def test_settings_are_checked_when_made(wrong):
    with pytest.raises(SettingError, match=f"--{next(iter(wrong))}"):
        WriteSettings(**wrong)
