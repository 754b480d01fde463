"""Files that release 0.1.0 wrote. format_1/make.py says what is in them."""

import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from rspipe.inventory.folder import inventory_file, read_inventory, update_folder
from rspipe.inventory.geopackage import read_geopackage, record, write_geopackage
from tests.support.dates import into, seen
from tests.support.inventory import execute, layer, objects_in, plain_image, row_of, scene, search, turbines

REVIEWS = {1: "confirmed", 2: "false", 4: "false", 6: "confirmed", 7: "false", 8: "confirmed", 9: "confirmed"}


@pytest.fixture(autouse=True)
def files(cli):
    with zipfile.ZipFile(Path(__file__).parent / "format_1" / "files.zip") as archive:
        archive.extractall()


def assert_whole(boxes):
    assert boxes.index.tolist() == list(range(1, 11))
    assert boxes["review"][boxes["review"] != "unreviewed"].to_dict() == REVIEWS
    assert boxes.index[boxes["status"] == "rejected"].tolist() == [4, 7]
    assert boxes["sightings"][[1, 2, 3, 5, 6, 8]].tolist() == [2, 2, 2, 2, 2, 1]
    assert boxes.loc[1, ["first_date", "last_date"]].tolist() == ["2021-06-01", "2022-06-01"]
    assert boxes["lat"][5] - boxes["lat"][1] == pytest.approx(0.0004, abs=1e-4)
    assert boxes["length_m"][10] == pytest.approx(50, abs=0.1)
    assert boxes["owner"].dropna().to_dict() == {3: "华能"}
    assert boxes.loc[1, ["farm_analyst", "hub_height_m_analyst"]].tolist() == ["north", 90]


def assert_keeps_the_rest(path):
    assert execute(path, "SELECT image_col_analyst, image_col FROM detections WHERE id = 1") == [(2**60 + 1, None)]
    assert layer(path, "scenes").set_index("scene")["remark"].dropna().to_dict() == {"b": "hazy"}
    assert layer(path, "coverage_analyst")["by"].tolist() == ["car"]
    styles = execute(path, "SELECT styleName FROM layer_styles WHERE f_table_name = 'detections' AND useAsDefault")
    assert styles == [("mine",)]
    assert read_geopackage(path).chips[3] == b"a3"
    assert execute(path, "SELECT version FROM rspipe_format") == [(2,)]


@pytest.mark.parametrize("source", ["handed.gpkg", "out"])
def test_reading_gives_all_and_changes_nothing(source):
    before = {path: path.read_bytes() for path in Path().rglob("*.gpkg")}
    assert_whole(read_inventory(source).boxes.set_index("id"))
    assert {path: path.read_bytes() for path in Path().rglob("*.gpkg")} == before


@pytest.mark.parametrize("source", ["handed.gpkg", "out"])
def test_a_file_and_a_folder_are_migrated_whole(source):
    path = inventory_file(source)
    assert_whole(objects_in(path))
    assert_keeps_the_rest(path)
    assert record(path, 8, {"review": "unreviewed"}).boxes["status"].tolist() == ["rejected"]
    assert record(path, 4, {"review": "confirmed"}).kept["id"].tolist() == [4]


def test_work_follows_when_the_scenes_are_done_again_on_a_dem():
    search("out", "a", row_of(8) + 120, date="2021-06-01", confidence=0.7, error_m=5, rejected=[7])
    search("out", "b", row_of(7) + 120, date="2022-06-01", confidence=0.6, error_m=5)
    for _ in range(2):
        update_folder(Path("out"), [])
        boxes = objects_in("out/detections.gpkg")
        assert boxes["review"][boxes["review"] != "unreviewed"].to_dict() == REVIEWS
        assert boxes["confidence"].dropna().tolist() == [0.7] * 8
        assert len(boxes) == 10


def test_old_and_migrated_copies_join_without_doubles(cli):
    shutil.copy("handed.gpkg", "copy.gpkg")
    inventory_file("copy.gpkg")
    cli("mosaic", "copy.gpkg", "handed.gpkg", "out", "-o", "all.gpkg")
    assert_whole(objects_in("all.gpkg"))


def test_an_export_has_the_old_ids(cli):
    cli("mosaic", "handed.gpkg", "-o", "a.csv")
    assert pd.read_csv("a.csv")["id"].tolist() == [1, 3, 5, 6, 8, 9, 10]


def test_its_errors_do_not_outrank_those_that_leave_nothing_out():
    search("out", "c", row_of(8) - 20, date="2023-06-01", error_m=35)
    row = update_folder(Path("out"), []).boxes.set_index("id").loc[1]
    assert row[["lon", "position_error_m"]].tolist() == [layer("out/c.gpkg")["lon"][0], 35]


def test_its_scenes_prove_no_absence():
    boxes = update_folder(into(Path("out"), seen(2023, [0], feet=row_of(1) + 3000)), []).boxes.set_index("id")
    assert boxes["change"][[1, 11]].tolist() == ["gone", "unknown"]


def test_a_plain_image():
    written = write_geopackage(turbines([[601, -200], [201, -200]], image=plain_image()), "photo.gpkg")
    assert written.boxes.set_index("id")["review"].to_dict() == {1: "unreviewed", 2: "false"}


def test_a_layer_whose_name_this_release_has_taken_keeps_its_features():
    for _ in range(2):
        write_geopackage(turbines(row_of(2), image=scene("a")), "handed.gpkg")
    visited = layer("handed.gpkg", "coverage_analyst")
    visited.to_file("handed.gpkg", layer="coverage_analyst", mode="a")
    assert visited["by"].tolist() == ["car"]
    assert execute("handed.gpkg", "SELECT count(*) FROM rtree_coverage_analyst_geom") == [(2,)]
