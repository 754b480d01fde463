"""The command, and the file that it writes."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import rspipe
from tests.support.inventory import ORIGIN, execute, layer, plain_image, row_of, turbines
from tests.support.registers import degrees, write_inventory, write_register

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
        (["a.csv", "a.gpkg", "-o", "out.gpkg"], "a.gpkg: has positions in"),
        (["plain.gpkg", "a.csv", "-o", "out.gpkg"], "has no georeferencing"),
    ):
        assert cause in cli("compare", *arguments, status=1).stderr
    assert "--distance is in metres" in cli("compare", *files, "-o", "out.gpkg", "--distance", "nan", status=2).stderr
