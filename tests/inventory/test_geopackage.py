import json
import shutil
from dataclasses import replace

import geopandas
import pandas as pd
import pyogrio
import pytest
import shapely

from rspipe.core.errors import InputError, OutputError
from rspipe.inventory.geopackage import read_geopackage, write_geopackage
from rspipe.inventory.geopackage.database import connect
from rspipe.inventory.schema import concatenate
from tests.support.inventory import ORIGIN, draw, execute, layer, plain_image, row_of, scene, turbines


@pytest.fixture
def path(tmp_path):
    """Four turbines, of which the last is rejected."""
    found = turbines(row_of(4))
    found.boxes.loc[3, "status"] = "rejected"
    path = tmp_path / "风电 场's.gpkg"
    write_geopackage(replace(found, chips={1: b"one", 3: b"three"}), path)
    return path


def rerun(path, feet=None):
    """Twice, as another model would: other ids and slightly other boxes. Returns the file's boxes by id."""
    for _ in range(2):
        write_geopackage(turbines((row_of(5) if feet is None else feet)[::-1] + 3, 0.7), path)
    return pd.concat([layer(path), layer(path, "rejected")]).set_index("id").sort_index()


@pytest.mark.parametrize("image", [scene(), plain_image()])
@pytest.mark.parametrize("count", [0, 3])
def test_what_is_written_is_read_back(tmp_path, image, count):
    found = turbines(row_of(count), image=image).with_facts({"timings": {"scan_s": 1.5}})
    found = replace(found, chips={1: b"\xff\xd8"} if count else {})
    write_geopackage(found, tmp_path / "a.gpkg")
    read = read_geopackage(tmp_path / "a.gpkg")
    pd.testing.assert_frame_equal(read.boxes, found.boxes)
    assert (read.boxes.crs, read.chips, len(read.acts)) == (found.boxes.crs, found.chips, 0)
    assert read.scenes["timings"].tolist() == ['{"scan_s": 1.5}']
    layers = dict(pyogrio.list_layers(tmp_path / "a.gpkg"))
    tables = dict.fromkeys(["layer_styles", "rspipe_box_pictures"])
    polygons = ["detections", "rejected", "scenes", *["coverage"] * bool(image.grid.crs)]
    assert layers == dict.fromkeys(polygons, "Polygon") | tables
    assert [file.name for file in tmp_path.iterdir()] == ["a.gpkg"]


def test_untouched_boxes_keep_their_ids_and_nothing_else(path):
    boxes = rerun(path, row_of(2))
    assert boxes["lon"].is_monotonic_increasing
    assert (boxes["confidence"].to_dict(), read_geopackage(path).chips) == ({1: 0.7, 2: 0.7}, {})


def test_verdicts_and_ids_follow_the_object(path):
    execute(path, "UPDATE detections SET review = 'false' WHERE id = 2", "UPDATE rejected SET review = 'confirmed'")
    boxes = rerun(path)
    assert boxes["review"].tolist() == ["unreviewed", "false", "unreviewed", "confirmed", "unreviewed"]
    assert boxes["lon"].is_monotonic_increasing
    assert set(boxes["confidence"]) == {0.7}


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE detections SET review = 'FALSE ' WHERE id = 2",
        "ALTER TABLE detections RENAME COLUMN review TO Review",
        "ALTER TABLE detections DROP COLUMN id",
        "ALTER TABLE detections DROP COLUMN glcm_asm",
        "ALTER TABLE detections ADD COLUMN key TEXT DEFAULT 'a'",
        "ALTER TABLE scenes DROP COLUMN scene",
        "DROP TABLE rspipe_baseline",
        "DROP TABLE rspipe_pictures",
    ],
)
def test_a_verdict_survives_whatever_else_is_done_to_the_tables(path, change):
    execute(path, "UPDATE detections SET review = 'false' WHERE id = 2", change)
    assert rerun(path).sort_values("lon")["review"].tolist() == ["unreviewed", "false", *["unreviewed"] * 3]


@pytest.mark.parametrize("name", ["geometry", "Seen_In"])
def test_an_added_column_with_a_name_of_ours_is_renamed(path, name):
    execute(path, f"ALTER TABLE detections ADD COLUMN {name} TEXT", f"UPDATE detections SET {name} = 'a' WHERE id = 2")
    assert rerun(path)[f"{name.lower()}_analyst"].dropna().to_dict() == {2: "a"}


def test_a_path_that_would_lead_to_another_file_is_refused(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with pytest.raises(OutputError, match="misread"):
        write_geopackage(turbines(row_of(1)), f"new!{path.name}")
    with pytest.raises(InputError, match="misread"):
        read_geopackage(shutil.copy(path, f"copy!{path.name}"))


def test_a_path_that_is_not_utf8_is_kept_as_a_fact_and_refused_as_a_name(path):
    name = "风机".encode("gbk").decode(errors="surrogateescape")
    write_geopackage(turbines(row_of(1)).with_facts({"recipe": {"source": name}}), path)
    assert json.loads(layer(path, "scenes")["recipe"][0]) == {"source": name}
    with pytest.raises(OutputError, match="not UTF-8"):
        write_geopackage(turbines(row_of(1)), path.with_stem(name))


def test_a_verdict_can_be_taken_back(path):
    execute(path, "UPDATE detections SET review = 'false'")
    rerun(path)
    execute(path, "UPDATE detections SET review = 'unreviewed'")
    assert set(rerun(path)["review"]) == {"unreviewed"}


def test_a_confirmed_box_is_never_rejected(path):
    execute(path, "UPDATE rejected SET review = 'confirmed'")
    write_geopackage(read_geopackage(path), path)
    assert layer(path).iloc[-1][["id", "status", "reason"]].tolist() == [4, "passed", "confirmed by the analyst"]


def test_a_reviewed_box_that_is_not_found_again_stays_with_its_chip(path):
    execute(path, "UPDATE detections SET review = 'confirmed' WHERE id = 3")
    assert rerun(path, row_of(1))["review"].to_dict() == {1: "unreviewed", 3: "confirmed"}
    assert read_geopackage(path).chips == {3: b"three"}


def test_added_columns_keep_their_types_and_values(path):
    columns = {"visited": "DATE", 'hub "m"': "INTEGER", "照片": "BLOB", "ok": "BOOLEAN", "empty": "REAL"}
    values = ("2024-02-29", 2**60 + 1, b"\0\xff", 1, None)
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    for name, kind in zip(names.split(", "), columns.values(), strict=True):
        execute(path, f"ALTER TABLE detections ADD COLUMN {name} {kind}")
    execute(path, f"UPDATE detections SET ({names}) = ('2024-02-29', {2**60 + 1}, x'00ff', 1, NULL) WHERE id = 2")
    rerun(path)
    assert execute(path, f"SELECT {names} FROM detections WHERE id IN (2, 3) ORDER BY id") == [values, (None,) * 5]
    assert columns.items() <= dict(execute(path, "SELECT name, type FROM pragma_table_info('detections')")).items()


def test_a_column_that_is_still_empty_is_kept(path):
    execute(path, "ALTER TABLE detections ADD COLUMN owner TEXT")
    assert "owner" in rerun(path)


def test_drawn_and_copied_features_are_kept_and_measured(path):
    draw(path, shapely.box(*ORIGIN - 900, *ORIGIN - (820, 880)), review="confirmed")
    draw(path, id=1, confidence=0.9)
    boxes = rerun(path)
    assert len(boxes) == 7
    assert boxes.loc[5, ["length_m", "width_m", "azimuth_deg"]].tolist() == pytest.approx([80, 20, 90], abs=0.1)
    assert len(boxes.geometry[6].exterior.coords) == 9


def test_a_pasted_copy_gets_its_own_position_and_not_the_originals_successor(path):
    layer(path)[:1].translate(0, 400).to_frame("geometry").join(layer(path).drop(columns="geometry")).to_file(
        path, layer="detections", mode="a"
    )
    boxes = rerun(path)
    assert (boxes["confidence"][1], boxes["confidence"][5]) == (0.7, 0.9)
    assert boxes["lat"][5] - boxes["lat"][1] == pytest.approx(440 / 111_000, abs=1e-4)


def test_verdicts_stay_with_their_picture_in_a_file_of_plain_images(tmp_path):
    path, pictures = tmp_path / "a.gpkg", [plain_image(), plain_image()]
    pictures[1].name = "second"
    write_geopackage(concatenate([turbines([[200, -200]], image=image) for image in pictures]), path)
    execute(path, "UPDATE detections SET review = 'false' WHERE scene = 'picture'")
    write_geopackage(turbines([[200, -200]], image=pictures[1]), path)
    assert layer(path).set_index("scene")["review"].to_dict() == {"picture": "false", "second": "unreviewed"}


def test_a_deleted_box_does_not_come_back(path):
    execute(path, "DELETE FROM detections WHERE id = 2")
    rerun(path)
    (deleted,) = layer(path, "rejected").itertuples()
    assert (deleted.id, deleted.review, deleted.reason) == (2, "false", "deleted by the analyst")


def test_edits_made_by_rewriting_the_whole_layer(path):
    table = layer(path)
    redrawn = shapely.box(*ORIGIN - 10, *ORIGIN + 50)
    table.loc[0, "geometry"], table.loc[1, "class"], table.loc[2, "status"] = redrawn, "mast", "rejected"
    table.assign(note=["a", None, "c"])[::-1].to_file(path, layer="detections")
    boxes = rerun(path)
    assert len(boxes) == 5
    assert boxes.geometry[1].equals(redrawn)
    assert boxes["length_m"][1] == pytest.approx(60, abs=0.1)
    assert (boxes["class"][2], boxes["status"][3], boxes["note"][3]) == ("mast", "rejected", "c")
    assert not boxes.geometry[2].equals(table.geometry[1])


def test_a_box_pasted_from_rejected_into_detections_stays_there(path):
    layer(path, "rejected").to_file(path, layer="detections", mode="a")
    execute(path, "DELETE FROM rejected")
    found = turbines(row_of(4))
    write_geopackage(replace(found, boxes=found.boxes.assign(status="rejected")), path)
    assert layer(path)["id"].tolist() == [4]


def test_added_layers_styles_and_notes_on_scenes_are_kept(path):
    geopandas.GeoDataFrame({"name": ["A7"]}, geometry=[shapely.Point(1, 2)], crs=4326).to_file(path, layer="roads")
    execute(
        path,
        "UPDATE layer_styles SET useAsDefault = 0 WHERE f_table_name = 'detections'",
        "INSERT INTO layer_styles (f_table_name, styleName, useAsDefault) VALUES ('detections', 'mine', 1)",
        "ALTER TABLE scenes ADD COLUMN remark TEXT DEFAULT 'hazy'",
    )
    write_geopackage(read_geopackage(path), path)
    rerun(path)
    assert layer(path, "roads")["name"].tolist() == ["A7"]
    assert layer(path, "scenes")["remark"].tolist() == ["hazy"]
    styles = execute(path, "SELECT styleName, useAsDefault FROM layer_styles WHERE f_table_name = 'detections'")
    assert styles == [("mine", 1), ("rspipe", 0)]


def test_work_follows_the_boxes_into_another_crs(path):
    execute(path, "UPDATE detections SET review = 'confirmed' WHERE id = 2")
    draw(path)
    write_geopackage(turbines(row_of(4)).to_crs("EPSG:32647"), path)
    assert layer(path)["review"][1] == "confirmed"
    assert layer(path).to_crs(32646).set_index("id").geometry[5].contains(shapely.Point(ORIGIN - 2000))


def test_a_copy_without_the_ledger_still_gives_up_its_verdicts_and_features(path, tmp_path):
    execute(path, "UPDATE detections SET review = 'false' WHERE id = 2")
    draw(path)
    layer(path).to_file(tmp_path / "copy.gpkg", layer="detections")
    boxes = rerun(tmp_path / "copy.gpkg")
    assert (len(boxes), boxes["review"][2]) == (6, "false")


def test_work_in_the_log_of_a_crashed_program_is_carried_over(path):
    crashed = path.with_name("crashed.gpkg")
    with connect(path) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("UPDATE detections SET review = 'false' WHERE id = 2")
        qgis.commit()
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", f"{crashed}{suffix}")
    assert rerun(crashed)["review"][2] == "false"


@pytest.mark.parametrize("size", [50, 20_000])
def test_a_damaged_file_is_refused_as_input_and_set_aside_as_output(path, size):
    start = path.read_bytes()[:size]
    path.write_bytes(start)
    with pytest.raises(InputError, match="damaged"):
        read_geopackage(path)
    assert len(rerun(path)) == 5
    assert path.with_suffix(".gpkg.damaged").read_bytes() == start


def test_a_newer_format_is_neither_read_nor_replaced(path):
    execute(path, "UPDATE rspipe_format SET version = 3")
    for use in read_geopackage, rerun:
        with pytest.raises(InputError, match="newer rspipe"):
            use(path)


def test_a_foreign_geopackage_is_named_as_such(tmp_path):
    geopandas.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=4326).to_file(tmp_path / "roads.gpkg")
    with pytest.raises(InputError, match="no layer 'detections'"):
        read_geopackage(tmp_path / "roads.gpkg")
