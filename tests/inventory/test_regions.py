"""The table by region, from files as users save them, in every place that it reaches."""

import json
import shutil

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from rspipe.core.errors import InputError
from rspipe.inventory.folder import update_folder
from rspipe.inventory.geopackage import record
from rspipe.io.region_file import read_regions
from tests.support.dates import counties, into, seen, west_to_east
from tests.support.inventory import ORIGIN, execute, layer

COUNTS = ["region", "present", "new", "gone", "unreviewed"]


@pytest.fixture
def run(tmp_path):
    """In the west one stands, one went in 2021 and one came then. In the east two came in 2022, and one went."""
    counties().to_file(tmp_path / "counties.gpkg")
    update_folder(into(tmp_path / "run", seen(2020, [0, 1, 5]), seen(2021, [0, 2, 5]), seen(2022, [0, 2, 3, 4])), [])
    return tmp_path / "run"


def counts(table):
    return pd.DataFrame(table)[COUNTS].to_numpy().tolist()


def test_the_table_is_printed_stored_and_exported(cli, run, tmp_path):
    expected = [["西县", 2, 1, 1, 3], ["东县", 2, 2, 1, 3]]
    printed = json.loads(cli("mosaic", run, "-o", "all.gpkg", "--regions", "counties.gpkg", "--json").stdout)["regions"]
    assert counts(printed) == counts(layer("all.gpkg", "regions")) == expected
    assert layer("all.gpkg", "regions")["seen_share"].tolist() == pytest.approx([0.6, 0.4], abs=0.002)
    assert west_to_east(layer("all.gpkg"), "region") == ["西县"] * 3 + ["东县"] * 3
    execute(tmp_path / "all.gpkg", "ALTER TABLE detections ADD note TEXT", "UPDATE detections SET note = '007'")
    cli("mosaic", "all.gpkg", "-o", "all.xlsx")
    assert pyogrio.list_layers("all.xlsx")[:, 0].tolist() == ["detections", "regions"]
    assert counts(layer("all.xlsx", "regions")) == expected
    assert layer("all.xlsx")["note"].tolist() == ["007"] * 6


@pytest.mark.parametrize(("since", "west", "east"), [("2021-06-01", [0, 0], [2, 1]), ("2021/1/1", [1, 1], [2, 1])])
def test_since_limits_new_and_gone_and_nothing_else(cli, run, since, west, east):
    told = cli("mosaic", run, "-o", "all.csv", "--regions", "counties.gpkg", "--since", since, "--json").stdout
    assert counts(json.loads(told)["regions"]) == [["西县", 2, *west, 3], ["东县", 2, *east, 3]]
    assert west_to_east(pd.read_csv("all.csv")) == ["standing", "gone", "new", "new", "new", "gone"]


def test_a_runs_file_keeps_its_regions_and_follows_verdicts_and_scenes(cli, run):
    merged = run / "detections.gpkg"
    cli("mosaic", run, "-o", merged, "--regions", "counties.gpkg", "--overwrite")
    ids = west_to_east(layer(merged), "id")
    execute(merged, "ALTER TABLE regions ADD clerk TEXT", "UPDATE regions SET clerk = 'li'")
    record(merged, ids[1], {"review": "false"})
    record(merged, ids[3], {"change": "standing", "review": "confirmed"})
    assert counts(layer(merged, "regions")) == [["西县", 2, 1, 0, 2], ["东县", 2, 1, 1, 2]]
    update_folder(into(run, seen(2023, [0, 2, 3, 4, 5])), [])
    assert counts(layer(merged, "regions")) == [["西县", 2, 1, 0, 2], ["东县", 3, 1, 0, 2]]
    assert layer(merged, "regions")["clerk"].tolist() == ["li", "li"]


def test_an_analysts_layer_of_that_name_gives_way_only_to_a_table(cli, run):
    counties(["a", "b"]).to_file(run / "detections.gpkg", layer="regions")
    update_folder(run, [])
    assert layer(run / "detections.gpkg", "regions")["name"].tolist() == ["a", "b"]
    cli("mosaic", run, "-o", run / "detections.gpkg", "--regions", "counties.gpkg", "--overwrite")
    assert layer(run / "detections.gpkg", "regions_analyst")["name"].tolist() == ["a", "b"]


def test_what_lies_in_no_region_is_told(cli, run):
    counties()[:1].to_file("west.geojson")
    assert "3 of 6 objects lie in no region" in cli("mosaic", run, "-o", "a.csv", "--regions", "west.geojson").stderr


@pytest.mark.parametrize(
    ("name", "crs", "options"),
    [
        ("a.shp", 4540, {"encoding": "GBK"}),
        ("a.shp", 4490, {}),
        ("a.shp.zip", 3857, {"driver": "ESRI Shapefile"}),
        ("a.geojson", 4326, {}),
        ("a.kml", 4326, {"driver": "KML"}),
    ],
)
def test_any_vector_file_in_any_crs(tmp_path, name, crs, options):
    table = counties(adcode=["650101", "650102"], province="新疆", area=[1.5, 2.5])
    table.set_geometry(table.segmentize(500).force_3d(9)).to_crs(crs).to_file(tmp_path / name, **options)
    regions = read_regions(tmp_path / name)
    assert regions.index.tolist() == ["西县", "东县"]
    assert geopandas.GeoSeries(regions, crs=4326).to_crs(32646).area.tolist() == pytest.approx([1e8] * 2, rel=1e-4)


def test_parts_of_one_name_are_joined_unless_a_column_tells_them_apart(tmp_path):
    counties(["Polk", "Polk"], state=["Iowa", "Ohio"], code=[7.0, 8.0]).to_file(path := tmp_path / "a.gpkg")
    assert read_regions(path).index.tolist() == ["Polk (Iowa)", "Polk (Ohio)"]
    assert read_regions(path, "name").index.tolist() == ["Polk"]
    assert read_regions(path, "code").index.tolist() == ["7", "8"]
    bow_tie = shapely.Polygon(ORIGIN + 100.0 * pd.DataFrame([(0, 0), (1, 1), (1, 0), (0, 1)]).to_numpy())
    geopandas.GeoSeries([bow_tie, None, shapely.Point(ORIGIN)], crs=32646).to_file(path := tmp_path / "b.gpkg")
    assert [(name, len(shape.geoms)) for name, shape in read_regions(path).items()] == [("region 1", 2)]


def test_a_file_that_cannot_serve_names_the_cause(tmp_path):
    counties().to_file(tmp_path / "gbk.shp", encoding="GBK")
    (tmp_path / "gbk.cpg").unlink()
    counties().to_file(tmp_path / "bare.shp")
    (tmp_path / "bare.prj").unlink()
    counties().set_crs(4326, allow_override=True).to_file(tmp_path / "metres.gpkg")
    counties().centroid.to_file(tmp_path / "points.gpkg")
    counties().to_file(shutil.copy(tmp_path / "metres.gpkg", tmp_path / "two.gpkg"), layer="towns")
    causes = {"gbk.shp": ".cpg", "bare.shp": ".prj", "metres.gpkg": "do not fit", "points.gpkg": "no polygons"}
    for name, cause in (
        causes | {"two.gpkg": "metres, towns", "none.shp": "no such", "bare.cpg": "vector file"}
    ).items():
        with pytest.raises(InputError, match=cause):
            read_regions(tmp_path / name)
