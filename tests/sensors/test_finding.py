"""Which of the files in a mixed archive are scenes."""

import logging

import numpy as np
import pytest
import rasterio.shutil
from affine import Affine

from rspipe import InputError, preprocess
from rspipe.sensors import find_deliveries
from rspipe.sensors.delivery import gathered
from tests.support.products import NAME, pack, write_product, write_tiff
from tests.support.vendors import write_photo

PICTURE = np.full((3, 20, 20), 90, "uint8")


def found(*paths):
    return [(each.kind, each.name) for each in find_deliveries(paths)]


@pytest.fixture
def mixed(tmp_path):
    folder = tmp_path / "mixed"
    preprocess(write_product(folder, pan=False), folder / "fused.tif")
    write_tiff(folder / f"{NAME}-MSS1.jpg", PICTURE)
    for n in range(3):
        write_photo(folder / "sheets" / f"{n}.tif", PICTURE, east_m=20 * n)
    write_photo(folder / "far.tif", PICTURE, east_m=5000)
    write_photo(folder / "far_browse.tif", PICTURE, pixel_m=10)
    write_photo(folder / "N43E087.tif", np.ones((1, 20, 20), "int16"))
    write_photo(folder / "site_dsm.tif", np.ones((1, 20, 20), "uint16"))
    rasterio.shutil.copy(folder / "far_browse.tif", folder / "far.jpg", driver="JPEG")
    write_tiff(folder / "logo.tif", PICTURE)
    (folder / "N43E087.hgt.zip").touch()
    (folder / "far.qml").touch()
    return folder


def test_dems_browse_pictures_and_derived_rasters_are_no_scenes(mixed, caplog):
    scenes = {("product", NAME), ("map", "far"), ("map", "sheets")}
    with caplog.at_level(logging.INFO, "rspipe"):
        assert set(found(mixed)) == scenes
    assert all(
        name in caplog.text for name in ("N43E087.tif (and 1 like it)", "far_browse", "far.jpg", "logo", "fused")
    )
    assert set(found(*mixed.iterdir())) == scenes


def test_alone_each_is_a_scene_or_says_why_not(mixed):
    assert found(mixed / "fused.tif") == [("map", NAME)]
    for name, cause in [("site_dsm.tif", "looks like a DEM"), ("logo.tif", "neither georeferencing")]:
        (only,) = find_deliveries([mixed / name])
        assert cause in only.problem.cause


def test_some_of_a_folders_tiles_do_not_take_its_name(mixed):
    tiles = sorted((mixed / "sheets").iterdir())
    assert (found(*tiles), found(*tiles[1:]), found(tiles[0])) == ([("map", "sheets")], [("map", "1")], [("map", "0")])


def test_a_photo_that_cannot_be_placed_or_read_is_a_failure(mixed):
    write_tiff(mixed / "sheets" / "nowhere.tif", PICTURE, transform=Affine(1, 0, 500, 0, -1, 900))
    (mixed / "sheets" / "cut.tif").write_text("II*")
    causes = [each.problem.cause for each in find_deliveries([mixed]) if each.problem]
    assert len(causes) == 2 and "damaged" in causes[0] and "no CRS" in causes[1]
    with pytest.raises(InputError, match=r"cut\.tif"):
        preprocess(mixed / "sheets")


def test_a_linked_subfolder_is_searched_once(tmp_path, caplog):
    write_product(tmp_path / "disk")
    write_product(tmp_path / "unrelated", name=NAME[:-1] + "0")
    (folder := tmp_path / "archive").mkdir()
    for name, target in [("a", "disk"), ("b", "disk"), ("loop", "archive"), ("up", "."), ("gone", "unmounted")]:
        (folder / name).symlink_to(tmp_path / target)
    assert found(folder) == [("product", NAME)] and "unmounted, which is missing" in caplog.text


def test_the_xml_beside_an_archive_is_no_second_delivery(tmp_path):
    archive = pack(write_product(tmp_path / "product"), tmp_path / "downloads" / NAME)
    (tmp_path / "product" / f"{NAME}-MSS1.xml").rename(archive.with_name(f"{NAME}.xml"))
    assert found(archive.parent) == [("archive", NAME)]


def test_an_orthophoto_may_keep_its_products_name(tmp_path):
    assert found(write_photo(tmp_path / f"{NAME}.tif", PICTURE).parent) == [("map", NAME)]


def test_a_copy_in_a_subfolder_does_not_part_the_files_beside_it(tmp_path):
    beside = tuple(tmp_path / name for name in ("a-MSS.tif", "a-PAN.rpb", "a-PAN.tif"))
    copy = tmp_path / "a-PAN" / "a-PAN.tif"
    assert gathered([*beside, copy], lambda _: "a") == [beside, (copy,)]
