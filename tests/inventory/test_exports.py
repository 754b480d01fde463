import csv
import json
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from geopandas import GeoSeries

from rspipe.inventory.exports.shapefile import short_names
from rspipe.inventory.geopackage import write_geopackage
from tests.support.inventory import ORIGIN, draw, execute, plain_image, row_of, scene, turbines


def test_geojson_holds_the_kept_boxes_in_degrees(cli):
    found = turbines(row_of(3))
    found.boxes.loc[2, "status"] = "rejected"
    write_geopackage(found, "a.gpkg")
    cli("mosaic", "a.gpkg", "-o", "a.geojson")
    features = json.loads(Path("a.geojson").read_text())["features"]
    assert [feature["properties"]["id"] for feature in features] == [1, 2]
    outline = shapely.geometry.shape(features[0]["geometry"])
    assert outline.contains(shapely.Point(93, features[0]["properties"]["lat"]))
    assert outline.exterior.is_ccw


def test_names_stay_text_in_csv(cli):
    write_geopackage(turbines(row_of(1), image=scene('=SUM(1,"风电")'), kind="@mast"), "a.gpkg")
    cli("mosaic", "a.gpkg", "-o", "a.csv")
    (row,) = csv.DictReader(Path("a.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["scene"], row["class"], row["lon"]) == ('\'=SUM(1,"风电")', "'@mast", "93.0")
    assert shapely.from_wkt(row["WKT"]).contains(shapely.Point(93, float(row["lat"])))


def corners(line):
    return sorted(np.array(line.split()[:8], float).reshape(4, 2).tolist())


def test_dota_text_is_in_the_scenes_pixels(cli):
    write_geopackage(turbines(row_of(2)), "a.gpkg")
    execute("a.gpkg", "UPDATE detections SET review = 'false' WHERE id = 2")
    draw("a.gpkg", shapely.box(*ORIGIN - 4000, *ORIGIN - 3920), **{"class": "Met Mast"})
    cli("mosaic", "a.gpkg", "-o", "all.gpkg")
    for source in "a.gpkg", "all.gpkg":
        cli("mosaic", source, "-o", "a.txt", "--overwrite")
        found, drawn = Path("a.txt").read_text().splitlines()
        assert corners(found) == [[6225, 6137.5], [6225, 6262.5], [6275, 6137.5], [6275, 6262.5]]
        assert found.endswith(" wind-turbine 0")
        assert drawn.endswith(" met-mast 0")


def test_dota_text_of_several_scenes_goes_to_a_folder(cli):
    write_geopackage(turbines([[200, -300]], image=plain_image()), "a.gpkg")
    write_geopackage(turbines([]), "b.gpkg")
    assert "name a folder" in cli("mosaic", "a.gpkg", "b.gpkg", "-o", "all.txt", status=1).stderr
    cli("mosaic", "a.gpkg", "b.gpkg", "-o", "labels")
    assert corners(Path("labels/picture.txt").read_text()) == [[180, 210], [180, 310], [220, 210], [220, 310]]
    assert Path("labels/scene.txt").read_text() == ""


@pytest.mark.parametrize("name", ["a.csv", "a.geojson"])
def test_no_boxes(cli, name):
    write_geopackage(turbines([]), "a.gpkg")
    cli("mosaic", "a.gpkg", "-o", name)
    text = Path(name).read_text()
    assert text.startswith("id,scene,date") or json.loads(text)["features"] == []


NOTE = '=风机 <b>"1"</b> & {2}'


@pytest.fixture
def reviewed(cli):
    """Objects 2 and 4 count. They have an analyst's text and long number."""
    found = turbines(row_of(4))
    found.boxes.loc[0, "status"] = "rejected"
    write_geopackage(found, "a.gpkg")
    execute(
        "a.gpkg",
        "ALTER TABLE detections ADD COLUMN remark TEXT",
        "ALTER TABLE detections ADD COLUMN permit INTEGER",
        f"UPDATE detections SET remark = '{NOTE}', permit = 123456789012345678 WHERE id = 2",
        "UPDATE detections SET remark = 'x', permit = 1 WHERE id = 4",
        "UPDATE detections SET review = 'false' WHERE id = 3",
    )


@pytest.mark.parametrize("options", [[], ["--points"], ["--crs=EPSG:4540"], ["--crs=EPSG:4540", "--points"]], ids=str)
@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".kml", ".kmz", ".xlsx"])
def test_an_export_reads_back_through_gdal(cli, reviewed, suffix, options):
    cli("mosaic", "a.gpkg", "-o", f"风电{suffix}", *options)
    table = pyogrio.read_dataframe(f"风电{suffix}", layer=0)
    assert table["Name" if ".km" in suffix else "id"].astype(int).tolist() == [2, 4]
    assert (table["remark"][0], str(table["permit"][0])) == (NOTE, "123456789012345678")
    crs = 4540 if "--crs=EPSG:4540" in options else 4326
    feet = GeoSeries.from_xy(*row_of(4)[[1, 3]].T, crs=32646).to_crs(crs)
    if crs != 4326:
        assert table[["x", "y"]].to_numpy() == pytest.approx(feet.get_coordinates().to_numpy(), abs=0.01)
    shapes = GeoSeries.from_wkt(table["WKT"], crs=crs) if suffix == ".xlsx" else table.geometry
    assert shapes.crs.to_epsg() == (4326 if ".km" in suffix else crs)
    assert shapes.to_crs(32646).distance(feet.to_crs(32646)).max() < 0.01
    assert shapes.to_crs(32646).area.tolist() == pytest.approx([0 if "--points" in options else 4000] * 2, abs=1)


@pytest.mark.parametrize(
    ("options", "crs", "kind"),
    [
        (["--points"], 4326, "Point"),
        (["--crs=EPSG:4540"], 4540, "Polygon"),
        (["--crs=4540", "--points"], 4540, "Point"),
    ],
)
def test_a_geopackage_in_another_form_is_an_export_and_replaces_no_inventory(cli, reviewed, options, crs, kind):
    for _ in range(2):
        cli("mosaic", "a.gpkg", "-o", "b.gpkg", "--overwrite", *options)
    assert pyogrio.list_layers("b.gpkg").tolist() == [["detections", kind]]
    table = pyogrio.read_dataframe("b.gpkg")
    assert (table["id"].tolist(), table["remark"][0], table.crs.to_epsg()) == ([2, 4], NOTE, crs)
    assert table.to_crs(32646).distance(GeoSeries.from_xy(*row_of(4)[[1, 3]].T, crs=32646)).max() < 0.01
    assert "is an export" in cli("mosaic", "a.gpkg", "b.gpkg", "-o", "all.gpkg", status=1).stderr
    assert "is an export" in cli("mosaic", "a.gpkg", "-o", "b.gpkg", "--overwrite", status=1).stderr
    cli("mosaic", "a.gpkg", "-o", "all.gpkg")
    assert "holds an inventory" in cli("mosaic", "a.gpkg", "-o", "all.gpkg", "--overwrite", *options, status=1).stderr


@pytest.mark.parametrize("suffix", [".shp", ".kml", ".xlsx"])
def test_an_empty_inventory_is_exported(cli, suffix):
    write_geopackage(turbines([]), "a.gpkg")
    cli("mosaic", "a.gpkg", "-o", f"a{suffix}", "--points")
    assert Path(f"a{suffix}").stat().st_size
    assert not any(
        len(pyogrio.read_dataframe(f"a{suffix}", layer=name)) for name, _ in pyogrio.list_layers(f"a{suffix}")
    )


def test_a_shapefile_names_its_encoding_and_replaces_no_sidecar_unasked(cli, reviewed):
    Path("a.prj").write_text("another file's")
    assert "a.prj: already exists" in cli("mosaic", "a.gpkg", "-o", "a.shp", status=1).stderr
    execute("a.gpkg", f"UPDATE detections SET remark = '{'风' * 100}' WHERE id = 2")
    assert "remark is cut" in cli("mosaic", "a.gpkg", "-o", "a.shp", "--overwrite").stderr
    assert (Path("a.cpg").read_text(), pyogrio.read_dataframe("a.shp")["remark"][0]) == ("UTF-8", "风" * 84)


def test_an_analyst_s_wkt_is_kept_and_binary_data_and_a_wrong_zone_are_named(cli, reviewed):
    added = ("ALTER TABLE detections ADD COLUMN WKT TEXT", "ALTER TABLE detections ADD COLUMN photo BLOB")
    execute("a.gpkg", *added, "UPDATE detections SET WKT = 'mine', photo = x'ffd8'")
    said = cli("mosaic", "a.gpkg", "-o", "a.xlsx", "--crs", "EPSG:4549").stderr
    assert "binary data: photo" in said and "far outside the area that EPSG:4549" in said
    table = pyogrio.read_dataframe("a.xlsx")
    assert table["WKT_analyst"].tolist() == ["mine"] * 2 and "photo" not in table
    assert "outside" not in cli("mosaic", "a.gpkg", "-o", "a.csv", "--crs", "EPSG:4540").stderr


def test_short_names_still_read_and_differ():
    names = [
        "rotor_diameter_m",
        "position_error_m",
        "owner_number_one",
        "owner_number_only",
        "风电场名称",
        "风电场编号",
        "id",
    ]
    assert [short_names(names)[name] for name in names] == [
        "rot_diam_m", "pos_erro_m", "ow_num_one", "ow_num_onl", "风电场", "风电场2", "id",
    ]  # fmt: skip
