"""The command, and the file that it writes."""

import json
from pathlib import Path

import cv2
import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import rspipe
from rspipe.inventory.comparison.style import COLOURS
from tests.support.inventory import ORIGIN, execute, layer, plain_image, row_of, turbines
from tests.support.registers import degrees, write_inventory, write_register
from tests.support.system_python import qgis

FEET = row_of(6, 400)
CLOUDED = ORIGIN + np.array([1000, 1500])


@pytest.fixture
def files(cli):
    """Turbine 4 is false, 5 is rejected and 6 is not registered. The last row lies under a cloud."""
    clear = shapely.box(*ORIGIN - 5000, *ORIGIN + 5000) - shapely.Point(CLOUDED).buffer(500)
    write_inventory("a.gpkg", FEET, clear=clear)
    execute(
        "a.gpkg",
        "UPDATE detections SET review = 'false' WHERE id = 4",
        "UPDATE detections SET status = 'rejected' WHERE id = 5",
    )
    write_register("a.csv", np.vstack([FEET[:5], CLOUDED]) + np.array([12, 16]))
    return "a.gpkg", "a.csv"


def test_each_result(cli, files):
    facts = json.loads(cli("compare", *files, "-o", "out.gpkg", "--json").stdout)
    assert [facts[result] for result in COLOURS] == [3, 1, 2, 1]
    table = layer("out.gpkg", "comparison")
    assert table["result"].tolist() == [*["matched"] * 3, "missing", "missing", "unseen", "unregistered"]
    assert table["id"].fillna(0).tolist() == [1, 2, 3, 0, 0, 0, 6]
    assert table["name"].fillna("").tolist() == ["T0", "T1", "T2", "T3", "T4", "T5", ""]
    assert table["distance_m"].dropna().tolist() == [20] * 3
    assert table.get_coordinates().to_numpy()[[0, 3]] == pytest.approx(degrees([FEET[0], FEET[3] + [12, 16]]), abs=1e-7)


def test_an_edited_file_and_the_merged_one_give_the_same(cli, files):
    execute(
        "a.gpkg", "ALTER TABLE detections ADD COLUMN permit INTEGER", "UPDATE detections SET permit = 7 WHERE id = 2"
    )
    edited = rspipe.compare(*files).table
    cli("mosaic", "a.gpkg", "-o", "all.gpkg")
    pd.testing.assert_frame_equal(rspipe.compare("all.gpkg", "a.csv").table, edited)


def test_the_row_of_a_turbine_that_is_gone_is_missing_and_says_so(cli):
    """Turbine 3 is gone and registered, and 4 is gone and not registered."""
    write_inventory("years/a.gpkg", FEET[:4], name="a")
    write_inventory("years/b.gpkg", FEET[:2], name="b", date="2022-06-01")
    table = rspipe.compare("years", write_register("a.csv", FEET[:3])).table
    assert table[["result", "id", "change"]].to_numpy().tolist() == [
        ["matched", 1, "standing"],
        ["matched", 2, "standing"],
        ["missing", 3, "gone"],
    ]


def test_a_scene_that_does_not_say_what_it_saw_leaves_rows_unseen(cli):
    rspipe.write_geopackage(turbines(FEET[:3]), "a.gpkg")
    assert rspipe.compare("a.gpkg", write_register("a.csv", FEET[:4])).table["result"].iloc[-1] == "unseen"


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".shp", ".geojson", ".kmz"])
def test_other_formats(cli, files, suffix):
    cli("compare", *files, "-o", f"out{suffix}")
    assert geopandas.read_file(f"out{suffix}")["result"].tolist() == rspipe.compare(*files).table["result"].tolist()


def test_a_register_s_columns_give_way_to_ours_and_stay_text(cli):
    write_inventory("a.gpkg", FEET[:1])
    execute("a.gpkg", "ALTER TABLE detections ADD COLUMN result TEXT", "UPDATE detections SET result = 'mine'")
    ((lon, lat),) = degrees(FEET[0])
    Path("a.csv").write_text(f"ID,fid,result,name,Name,,lon,lat\n007,a,=1+1,b,c,d,{lon},{lat}\n")
    cli("compare", "a.gpkg", "a.csv", "-o", "out.gpkg")
    wanted = {"result": "matched", "id": 1, "inventory_result": "mine", "register_ID": "007", "register_fid": "a"}
    wanted |= {"register_result": "=1+1", "name": "b", "Name_5": "c", "column_6": "d"}
    assert layer("out.gpkg", "comparison").iloc[0][list(wanted)].to_dict() == wanted


def test_an_export_of_boxes_serves_as_a_register_by_its_feet(cli, files):
    cli("mosaic", "a.gpkg", "-o", "boxes.shp", "--crs", "EPSG:4540")
    assert rspipe.compare("a.gpkg", "boxes.shp").table["distance_m"].tolist() == [0] * 4


def test_swapped_axes_are_found_where_both_could_be_latitudes(cli):
    feet = FEET - [450_000, 0]
    write_inventory("a.gpkg", feet)
    pd.DataFrame(degrees(feet), columns=["lat", "lon"]).to_csv("a.csv")
    assert "swapped" in cli("compare", "a.gpkg", "a.csv", "-o", "out.gpkg", status=1).stderr
    assert not Path("out.gpkg").exists()


def test_what_is_refused(cli, files):
    write_inventory("b.gpkg", FEET)
    rspipe.write_geopackage(turbines([[200, -300]], image=plain_image()), "plain.gpkg")
    for arguments, cause in (
        ([*files, "-o", "a.csv", "--overwrite"], "this is an input"),
        ([*files, "-o", "b.gpkg", "--overwrite"], "holds an inventory"),
        ([*files, "-o", "out.tif"], "must end in"),
        (["a.csv", "a.gpkg", "-o", "out.gpkg"], "a.csv: is not a GeoPackage"),
        (["plain.gpkg", "a.csv", "-o", "out.gpkg"], "has no georeferencing"),
    ):
        assert cause in cli("compare", *arguments, status=1).stderr
    assert "--distance is in metres" in cli("compare", *files, "-o", "out.gpkg", "--distance", "nan", status=2).stderr


def test_qgis_shows_each_result_in_its_colour(cli, files, tmp_path):
    cli("compare", *files, "-o", "out.gpkg")
    extent = ",".join(map(str, degrees([ORIGIN - 500, ORIGIN + 2500]).flat))
    (facts,) = qgis(tmp_path, "map.png", extent, "out.gpkg|layername=comparison")
    assert facts["aliases"]["distance_m"] == "Distance (m)"
    picture = cv2.imread("map.png")[..., ::-1]
    assert all((picture == list(bytes.fromhex(colour[1:]))).all(axis=-1).sum() > 20 for colour in COLOURS.values())
