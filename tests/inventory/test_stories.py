"""What happens to an office's reviewed work. What needs a real run is in tests/cli/test_run_inventory.py."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely

from rspipe.inventory import folder
from rspipe.inventory.geopackage import database, read_geopackage, write, write_geopackage
from rspipe.inventory.geopackage.database import connect
from tests.support.inventory import ORIGIN, drag, draw, execute, layer, objects_in, row_of, search

A, B, MERGED = "out/a.gpkg", "out/b.gpkg", "out/detections.gpkg"


def merge():
    """As at the end of a run. Returns the merged file's boxes."""
    folder.update_folder(Path("out"), [])
    return objects_in(MERGED)


def review(path, verdict, *ids, layer="detections"):
    execute(path, f"UPDATE {layer} SET review = '{verdict}' WHERE id IN ({', '.join(map(str, ids))})")


def verdicts(boxes):
    return boxes["review"][boxes["review"] != "unreviewed"].to_dict()


@pytest.fixture(autouse=True)
def two_dates(cli):
    """Four turbines, which have the same ids in every file."""
    search("out", "a", row_of(4), pixels=row_of(4) - ORIGIN)
    search("out", "b", row_of(4) + 8, date="2022-06-01", confidence=0.8, shadow_deg=40)
    merge()


@pytest.mark.parametrize("order", [(A, B), (B, A)])
def test_turbines_confirmed_on_one_date_and_deleted_on_another_stay_confirmed(order):
    for path in order:
        review(path, "confirmed", 1, 2) if path == B else execute(path, "DELETE FROM detections WHERE id IN (1, 3)")
    review(A, "false", 2)
    boxes = merge()
    assert verdicts(boxes) == {1: "confirmed", 2: "confirmed", 3: "false"}
    assert boxes.index[boxes["status"] == "rejected"].tolist() == [3]
    assert boxes.loc[1, ["scene", "sightings"]].tolist() == ["b", 1]
    review(MERGED, "false", 1)
    assert verdicts(merge())[1] == "false"


@pytest.mark.parametrize(("given", "undone"), [(A, A), (A, MERGED), (MERGED, B)])
def test_an_undo_reaches_the_merged_file(given, undone):
    for _ in range(2):
        review(given, "confirmed", 2)
        assert verdicts(merge()) == {2: "confirmed"}
        review(undone, "unreviewed", 2)
        assert verdicts(merge()) == {}


def test_an_undo_reaches_a_mosaic(cli):
    for verdict in "false", "unreviewed", "false":
        review(A, verdict, 2)
        cli("mosaic", A, B, "-o", "all.gpkg", "--overwrite")
        assert objects_in("all.gpkg")["review"][2] == verdict


def test_exports_leave_out_what_the_merged_file_calls_false_and_have_its_ids(cli):
    search("out", "0", [ORIGIN - 900, ORIGIN])
    review(A, "confirmed", 2)
    merge()
    review(MERGED, "false", 2)
    for name in "a.csv", "a.geojson", "labels":
        cli("mosaic", "out", "-o", name)
    expected = layer(MERGED).set_index("id")["lon"].drop(2).to_dict()
    assert list(expected) == [1, 3, 4, 5]
    assert pd.read_csv("a.csv").set_index("id")["lon"].to_dict() == expected
    assert layer("a.geojson", "a").set_index("id")["lon"].to_dict() == expected
    assert [len(Path(f"labels/{name}.txt").read_text().splitlines()) for name in "0ab"] == [2, 3, 3]


def test_work_follows_boxes_that_a_dem_moves_by_their_whole_spacing():
    review(A, "confirmed", 1)
    execute(MERGED, "ALTER TABLE detections ADD COLUMN note TEXT", "UPDATE detections SET note = 'new' WHERE id = 3")
    before = merge()
    search("out", "a", (row_of(4) + np.array([300, 0]))[::-1], pixels=(row_of(4) - ORIGIN)[::-1], error_m=5)
    search("out", "b", row_of(4) + np.array([300, 0]), date="2022-06-01", error_m=5, pixels=row_of(4))
    boxes = objects_in(A)
    assert (verdicts(boxes), boxes["note"].dropna().to_dict()) == ({1: "confirmed"}, {3: "new"})
    assert boxes["lon"].to_numpy() - before["lon"].to_numpy() == pytest.approx(0.0035, abs=1e-4)


def test_nothing_doubles_when_only_one_date_gets_a_dem():
    review(MERGED, "confirmed", 1)
    search("out", "a", row_of(4) + np.array([0, 600]), pixels=row_of(4) - ORIGIN, error_m=5)
    changes = folder.update_folder(Path("out"), []).changes
    boxes = objects_in(MERGED)
    assert (changes, verdicts(boxes), boxes["sightings"].tolist()) == ((0, 0, 4), {1: "confirmed"}, [2] * 4)
    assert boxes["lat"].tolist() == objects_in(A)["lat"].tolist()


@pytest.mark.parametrize("path", [A, MERGED])
def test_a_corrected_or_dragged_box_is_still_one_turbine(path):
    before = objects_in(path)
    execute(path, "UPDATE detections SET lat = lat + 0.00036 WHERE id = 1")
    drag(path, 2, 200)
    merge()
    search("out", "a", row_of(4) + 2, pixels=row_of(4) - ORIGIN)
    search("out", "c", [ORIGIN + np.array([300, 200])])
    boxes = merge()
    assert boxes["sightings"].tolist() == [2, 3, 2, 2]
    assert (boxes["lat"] - before["lat"])[[1, 2]].tolist() == pytest.approx([0.00036, 0.0018], abs=1e-5)
    assert len(objects_in(A)) == 4


@pytest.mark.parametrize(("path", "finder"), [(A, "a"), (MERGED, "a"), (A, "c")])
def test_a_drawn_feature_without_a_class_that_the_model_later_finds_is_one_turbine(path, finder):
    foot = ORIGIN + np.array([0, 2000])
    draw(path, shapely.box(*foot - (20, 10), *foot + np.array([20, 150])), review="confirmed")
    merge()
    search("out", finder, [*row_of(4), foot])
    boxes = merge()
    assert boxes.index.tolist() == [1, 2, 3, 4, 5]
    assert boxes.loc[5, ["class", "review", "sightings"]].tolist() == ["wind-turbine", "confirmed", 1]
    assert boxes["length_m"][5] == pytest.approx(160, abs=0.1)


@pytest.mark.parametrize("path", [A, MERGED])
def test_a_drawn_feature_that_the_model_finds_once_a_dem_has_moved_the_scene_is_one_turbine(path):
    foot = ORIGIN + np.array([0, 900])
    draw(path, shapely.box(*foot - 20, *foot + 20), review="confirmed")
    merge()
    search("out", "a", np.vstack([row_of(4), foot]) + np.array([0, 120]))
    assert merge().loc[5:, ["review", "sightings"]].to_numpy().tolist() == [["confirmed", 1]]


def test_a_feature_drawn_beside_a_box_is_another_turbine():
    draw(A, shapely.box(*ORIGIN + 10, *ORIGIN + 40))
    merge()
    search("out", "a", row_of(4))
    assert (len(merge()), len(objects_in(A))) == (5, 5)


@pytest.mark.parametrize("path", [A, MERGED])
def test_a_deleted_box_that_is_confirmed_comes_back(path):
    execute(path, "DELETE FROM detections WHERE id = 2")
    assert merge()["reason"][2] == "deleted by the analyst"
    review(path, "confirmed", 2, layer="rejected")
    assert merge().loc[2, ["status", "review"]].tolist() == ["unchecked", "confirmed"]
    assert len(layer(path)) == 4


def test_the_highest_id_is_not_given_again_but_comes_back_with_its_turbine():
    Path(B).unlink()
    for feet, ids in (row_of(3), [1, 2, 3]), ([*row_of(3), ORIGIN - 900], [1, 2, 3, 5]), (row_of(4), [1, 2, 3, 4]):
        search("out", "a", feet)
        assert merge().index.tolist() == objects_in(A).index.tolist() == ids


def test_of_two_colleagues_the_later_wins_in_any_order_and_both_are_told(cli):
    for name, verdict in ("wang", "false"), ("li", "confirmed"):
        review(shutil.copy(MERGED, f"{name}.gpkg"), verdict, 2)
        draw(f"{name}.gpkg", shapely.box(*ORIGIN - 900 * len(name), *ORIGIN - 900 * len(name) + 50))
    for inputs in ("wang.gpkg", "li.gpkg"), ("li.gpkg", "wang.gpkg"):
        result = cli("mosaic", *inputs, "-o", output := f"first {inputs[0]}", "--json")
        (conflict,) = json.loads(result.stdout)["conflicts"]
        assert conflict.startswith("id 2, review: 'confirmed'") and "'false'" in conflict and conflict in result.stderr
        assert verdicts(objects_in(output)) == {2: "confirmed"}
        assert objects_in(output)["former_id"].dropna().to_dict() == {6: 5}
        kept = execute(output, "SELECT DISTINCT value FROM rspipe_journal WHERE \"column\" = 'review' ORDER BY time")
        assert kept == [("false",), ("confirmed",)]


def test_of_two_inventories_the_older_object_keeps_an_id(cli):
    search("east", "c", [ORIGIN + 3000, ORIGIN + 3500, ORIGIN])
    folder.update_folder(Path("east"), [])
    for _ in range(2):
        cli("mosaic", "east", "out", "-o", "all.gpkg", "--overwrite")
        boxes = objects_in("all.gpkg")
        assert boxes["sightings"].to_dict() == {1: 3, 2: 2, 3: 2, 4: 2, 5: 1, 6: 1}
        assert boxes["former_id"].dropna().to_dict() == {1: 3, 5: 1, 6: 2}


def test_an_edit_that_is_saved_during_a_merge_is_kept(monkeypatch):
    compute, saved = write.compute_rows, []

    def slowly(evidence):
        if not saved:
            saved.append(review(MERGED, "confirmed", 3))
        return compute(evidence)

    search("out", "c", row_of(5))
    monkeypatch.setattr(write, "compute_rows", slowly)
    assert verdicts(merge()) == {3: "confirmed"}


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_files_that_are_open_in_an_editor_are_merged_and_rewritten_under_it(mode):
    with connect(A) as scene, connect(MERGED) as merged:
        for editor, id_ in (scene, 1), (merged, 2):
            editor.execute(f"PRAGMA journal_mode = {mode}")
            editor.execute("UPDATE detections SET review = 'confirmed' WHERE id = ?", [id_])
            editor.commit()
        (fid,) = merged.execute("SELECT fid FROM detections WHERE id = 4").fetchone()
        folder.update_folder(Path("out"), [])
        search("out", "a", row_of(5)[::-1])
        folder.update_folder(Path("out"), [])
        merged.execute("UPDATE detections SET review = 'false' WHERE fid = ?", [fid])
    assert verdicts(merge()) == {1: "confirmed", 2: "confirmed", 4: "false"}
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.gpkg", "b.gpkg", "detections.gpkg"]


def test_a_file_that_stays_locked_is_named_and_left_alone(cli, monkeypatch):
    monkeypatch.setattr(database, "WAIT_S", 0.01)
    with connect(MERGED) as editor:
        editor.execute("UPDATE detections SET review = 'false'")
        assert "locked by another program" in cli("mosaic", A, "-o", MERGED, "--overwrite", status=1).stderr
        editor.commit()
    assert len(verdicts(merge())) == 4


def test_a_process_that_dies_in_mid_write_leaves_the_file_as_it_was():
    review(MERGED, "confirmed", 1)
    before = objects_in(MERGED)
    code = f"""import os, rspipe
from rspipe.inventory.geopackage import styles
def die(database, layers):
    database.execute("PRAGMA cache_size = 0")  # so that the file is changed before the commit
    database.execute("DELETE FROM scenes")
    os._exit(9)
styles.record = die
rspipe.write_mosaic([{B!r}], {MERGED!r}, overwrite=True)"""
    environment = {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 9
    assert read_geopackage(MERGED).boxes["sightings"].tolist() == [2] * 4
    pd.testing.assert_frame_equal(merge(), before)


@pytest.mark.parametrize("size", [0, 50, 30_000])
def test_a_damaged_scene_is_named_and_keeps_its_turbines_until_it_is_deleted(size, caplog):
    path = search("out", "c", [ORIGIN + 3000])
    merge()
    path.write_bytes(path.read_bytes()[:size])
    assert len(merge()) == 5
    (line,) = read_geopackage(MERGED).failures
    assert line.startswith("c.gpkg: ") and line in caplog.text
    path.unlink()
    assert (len(merge()), read_geopackage(MERGED).failures) == (4, [])
    assert layer(MERGED, "scenes")["scene"].tolist() == ["a", "b"]


@pytest.mark.parametrize("lost", [A, MERGED])
def test_work_outlives_either_file(lost):
    review(A, "confirmed", 1)
    review(MERGED, "false", 2)
    merge()
    Path(lost).unlink()
    search("out", "a", row_of(4))
    assert verdicts(merge()) == verdicts(objects_in(A)) == {1: "confirmed", 2: "false"}


def test_an_added_column_keeps_its_declaration_and_long_integers(cli):
    tables = "gpkg_data_columns (table_name, column_name, name, title, description, mime_type, constraint_name)"
    domains = "gpkg_data_column_constraints (constraint_name, constraint_type, value, min, min_is_inclusive, max, "
    execute(
        A,
        "ALTER TABLE detections ADD COLUMN owner TEXT(20) DEFAULT 'unknown'",
        "ALTER TABLE detections ADD COLUMN serial INTEGER",
        f"UPDATE detections SET serial = {2**60 + 1}, owner = 'hn' WHERE id = 2",
        f"CREATE TABLE {tables}",
        f"CREATE TABLE {domains} max_is_inclusive, description)",
        "INSERT INTO gpkg_data_columns VALUES ('detections', 'owner', '业主', NULL, NULL, NULL, 'owners')",
        "INSERT INTO gpkg_data_column_constraints VALUES ('owners', 'enum', 'hn', NULL, NULL, NULL, NULL, '华能')",
    )
    search("out", "a", row_of(5))
    merge()
    for path in A, MERGED:
        for name in "detections", "rejected":
            declared = f"SELECT type, dflt_value FROM pragma_table_info('{name}') WHERE name = 'owner'"
            assert execute(path, declared) == [("TEXT(20)", "'unknown'")]
        joined = "gpkg_data_columns JOIN gpkg_data_column_constraints USING (constraint_name)"
        assert execute(path, f"SELECT name, value FROM {joined}") == [("业主", "hn")] * 2
        assert layer(path)["owner"].tolist()[:4] == ["unknown", "hn", "unknown", "unknown"]
    cli("mosaic", "out", "-o", "a.geojson")
    features = json.loads(Path("a.geojson").read_text())["features"]
    assert [feature["properties"]["serial"] for feature in features[:2]] == [None, 2**60 + 1]


@pytest.mark.parametrize("is_merged", [True, False])
def test_a_folder_means_its_inventory_in_every_command(cli, is_merged):
    shutil.copy(A, "truth.gpkg")
    shutil.copy(A, "out/backup.gpkg")
    if not is_merged:
        Path(MERGED).unlink()
    for found, truth in ("out", "truth.gpkg"), ("truth.gpkg", "out"):
        scores = json.loads(cli("evaluate", found, truth, "--json").stdout)
        assert (scores["precision"], scores["recall"]) == (1, 1)
    assert json.loads(cli("info", "out", "--json").stdout)["detections"] == 4
    assert "4 kept" in cli("reidentify", "out").stderr
    assert len(layer("out_reidentified.gpkg")) == 4
    cli("mosaic", "out", "-o", "labels")
    assert sorted(path.name for path in Path("labels").iterdir()) == ["a.txt", "b.txt"]


def test_what_a_program_changes_in_an_inventory_that_it_read_is_an_act():
    found = read_geopackage(MERGED)
    found.boxes.loc[0, "review"] = "confirmed"
    write_geopackage(replace(found, boxes=found.boxes.assign(height=[1.5, None, None, None])[:3]), "mine.gpkg")
    write_geopackage(found, MERGED)
    assert objects_in("mine.gpkg")["height"].dropna().to_dict() == {1: 1.5}
    assert read_geopackage("mine.gpkg").sightings["id"].tolist() == [1, 2, 3] * 2
    assert verdicts(merge()) == verdicts(objects_in(B)) == {1: "confirmed"}
