"""What `run` does and does not do again. Scenes run in this process here, and in real ones in tests/batch."""

import errno
import json
import os
import shutil
import threading
from dataclasses import make_dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
import rasterio

from rspipe.batch import revisions
from rspipe.batch.digests import digest
from rspipe.batch.folder import OutputFolder
from rspipe.batch.record import record_of
from rspipe.inventory.geopackage import tables
from rspipe.scene import search
from rspipe.settings.detection import DetectSettings
from rspipe.settings.preprocessing import PreprocessSettings
from rspipe.settings.run import SceneSettings
from rspipe.simulation.product import write_product
from tests.support.detection import write_model
from tests.support.inventory import execute, layer


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    return [
        write_product(folder, seed=n, size=448, lon=111 + n, turbines=[(111 + n, 41.6)], lookalikes=0) for n in (0, 1)
    ]


@pytest.fixture
def products(cli, made):
    """Two products in the folder `in`."""
    return [Path(shutil.copytree(product.folder, Path("in", product.folder.name))) for product in made]


@pytest.fixture
def run(cli, in_this_process):
    """`rspipe run ... -o out`, which returns its lines of JSON."""

    def lines(*arguments, **options):
        result = cli("run", *arguments, "-o", "out", "--json", **options)
        return [SimpleNamespace(**json.loads(line)) for line in result.stdout.splitlines()]

    return lines


def statuses(lines):
    return [line.status for line in lines]


def test_the_outputs_and_a_second_run_that_touches_nothing(cli, run, products):
    first, second = run("in")
    assert (first.scene, first.status, sum(first.counts.values())) == (products[0].name, "done", 1)
    names = {path.name for path in Path("out").iterdir()}
    assert names == {".rspipe", "detections.gpkg", "report.html", f"{first.scene}.gpkg", f"{second.scene}.gpkg"}
    timings = json.loads(layer(first.output, "scenes")["timings"][0])
    assert list(timings) == ["open", "estimate", "detect", "features", "chips", "coverage", "rules"]
    assert Path("out/report.html").read_text("utf-8").count("/9j/4AAQ") == 2  # how a JPEG starts in base 64

    before = [path.stat().st_mtime_ns for path in Path("out").glob("[!.]*")]
    result = cli("run", "in/GF2*", "-o", "out", "--threads", "1", "--jobs", "2")
    assert result.stdout == f"{Path('out/detections.gpkg').absolute()}\n" and "2 skipped" in result.stderr
    assert statuses(run(stdin=f'\ufeff"{products[0]}"\r\n\r\n{products[1]}\r\n')) == ["skipped"] * 2
    assert before == [path.stat().st_mtime_ns for path in Path("out").glob("[!.]*")]


def test_a_change_redoes_only_what_it_affects_and_keeps_reviews(run, products, made, monkeypatch):
    (line,) = run(products[0])
    execute(line.output, "UPDATE detections SET review = 'confirmed'")
    execute("out/detections.gpkg", "ALTER TABLE detections ADD COLUMN owner TEXT", "UPDATE detections SET owner = 'me'")
    with monkeypatch.context() as patch:
        patch.delattr(search, "run_scene")
        assert statuses(run(products[0], "--rules", "none")) == ["reidentified"]
    assert layer("out/detections.gpkg")["status"].tolist() == ["unchecked"]

    shutil.copy(DetectSettings().model_path, "copy.onnx")
    assert statuses(run(products[0], "--rules", "none", "--model", "copy.onnx")) == ["skipped"]
    assert statuses(run(products[0], "--dem", made[0].dem)) == ["done"]
    assert statuses(run(products[0], "--dem", shutil.copy(made[0].dem, "same.tif"))) == ["skipped"]
    assert layer("out/detections.gpkg").query("owner == 'me'")["review"].tolist() == ["confirmed"]
    write_model("copy.onnx", classes=("blob",))
    assert statuses(run(products[0], "--dem", "same.tif", "--model", "copy.onnx")) == ["done"]
    assert "confirmed" in layer("out/detections.gpkg")["review"].tolist()


def test_an_upgrade_redoes_a_scene_for_a_revised_stage_and_not_for_a_new_setting(run, products, monkeypatch):
    (line,) = run(products[0], "--aod", "0.2", "--no-merge")
    record = json.loads(layer(line.output, "scenes")["recipe"][0])
    assert (record["preprocessing"]["aod"], "aerosol" in record["preprocessing"]) == (0.2, False)
    settings = make_dataclass("Later", [("new", int, 1)], bases=(PreprocessSettings,), frozen=True, kw_only=True)
    assert record_of(SceneSettings(preprocessing=settings(aod=0.2))).preprocessing == record["preprocessing"]
    monkeypatch.setitem(revisions.RULES, "rules", 99)
    assert statuses(run(products[0], "--aod", "0.2", "--no-merge")) == ["reidentified"]
    monkeypatch.setitem(revisions.PREPROCESSING, "fusion", 99)
    assert [statuses(run(products[0], "--aod", "0.2", "--no-merge")) for _ in range(2)] == [["done"], ["skipped"]]


def test_a_record_and_a_raster_of_format_1_resume(run, products, monkeypatch):
    for stages in ("PREPROCESSING", "DETECTION", "RULES"):
        monkeypatch.setattr(revisions, stages, {})
    options = ("--aod", "0.2", "--keep-raster", "--no-merge")
    (line,) = run(products[0], *options)
    record = json.loads(layer(line.output, "scenes")["recipe"][0]) | {"format": 1}
    record["preprocessing"] = json.loads(
        '{"dem": null, "dem_heights": null, "radiometry": "sr", "aod": 0.2, "aerosol": "continental", '
        '"water_vapour": null, "gains": null, "gcps": null, "aoi": null, "crs": null, "resolution": null, '
        '"fusion": "mtf"}'
    )
    record["detection"] |= {"confidence": 0.5, "exhaustive": False, "tile_size": None, "fp16": None}
    record["rules"] = {"rules": "safe", "skip_rule": [], "reference_confidence": 0.8, "rule_class": ["wind-turbine"]}
    execute(line.output, f"UPDATE scenes SET recipe = '{json.dumps(record)}'")
    raster = digest([record["content"], record["stamp"], record["preprocessing"], "zstd", False])
    Path(f"out/.rspipe/{line.scene}_sr.tif").write_text(raster)
    assert statuses(run(products[0], *options)) == ["skipped"]


@pytest.mark.parametrize("garbled", ["NULL", "substr(recipe, 1, 40)", "'[]'"])
def test_a_scene_whose_record_cannot_be_read_stays_in_the_inventory_and_is_done_again(run, products, garbled):
    (line,) = run(products[0], "--no-merge")
    execute(line.output, f"UPDATE scenes SET recipe = {garbled}")
    run(products[1])
    assert len(layer("out/detections.gpkg")) == 2
    assert statuses(run("in", "--no-merge")) == ["done", "skipped"]


def test_a_scene_that_lost_its_record_is_named(cli, run, products):
    first, _ = run("in", "--no-merge")
    execute(first.output, "ALTER TABLE scenes DROP COLUMN recipe")
    assert f"{first.scene}.gpkg does not say" in cli("run", products[1], "-o", "out").stderr


def test_a_scene_is_done_once_in_any_packing_and_again_when_it_changes(run, products):
    archive = shutil.make_archive("renamed", "gztar", products[0])
    assert statuses(run(archive, products[0], next(products[0].glob("*.rpb")), "--no-merge")) == ["done"]
    assert statuses(run(archive, products[0], "--no-merge", "--overwrite")) == ["done"]
    assert statuses(run(archive, "--no-merge")) == ["skipped"]
    assert not Path("out/detections.gpkg").exists()
    with next(products[0].glob("*PAN1.rpb")).open("a") as file:
        file.write("\n")
    assert statuses(run(products[0], "--no-merge")) == ["done"]


def test_two_products_of_one_name_are_never_taken_for_one(run, products):
    for product in products:
        for file in product.iterdir():
            file.rename(product / file.name.replace(product.name, "scene"))
    done, refused = run("in", status=1)
    assert (done.status, refused.status) == ("done", "failed")
    assert "same scene name" in refused.error
    assert layer("out/scene.gpkg")["lon"].round().tolist() == [111]


def test_bad_scenes_are_named_and_stop_no_other(cli, run, products, monkeypatch):
    os.truncate(next(products[0].glob("*PAN1.tiff")), 5000)
    Path("notes.txt").touch()
    summary = cli("run", "in", "missing", "notes.txt", "-o", "out", status=1).stderr.partition("Scenes: ")[2]
    assert all(words in summary for words in ("1 done, 3 failed", "truncated", "missing: no such", "notes.txt: not a"))
    pages = ["out/report.html", *(cli("report", each).stdout.strip() for each in ("out", "out/detections.gpkg"))]
    assert all("truncated" in Path(page).read_text("utf-8") for page in pages)

    monkeypatch.setattr(search, "measure", lambda *_: 1 / 0)
    (line,) = run(products[1], "--overwrite", status=1)
    assert products[1].name in line.error and "ZeroDivisionError" in line.error
    assert len(layer("out/detections.gpkg")) == 1


@pytest.mark.parametrize("option", ["--model=notes.txt", "--model=nothing.onnx", "--dem=nothing.tif"])
def test_what_would_fail_every_scene_is_said_once(cli, run, products, option):
    Path("notes.txt").write_text("no model")
    (line,) = cli("run", "in", "-o", "out", option, status=1).stderr.splitlines()
    assert option.split("=")[1] in line
    assert not list(Path().glob("out/[!.]*"))


@pytest.mark.parametrize("how", ["from the start", "as SQLite meets it", "a quota"])
def test_a_full_disk_stops_the_run(cli, run, products, monkeypatch, how):
    disk = SimpleNamespace(total=10**9, free=0 if how == "from the start" else 10**8)

    def write(database, *_):
        if how == "a quota":
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        database.execute("PRAGMA max_page_count = 1")
        database.execute("INSERT INTO rspipe_pictures VALUES (1, zeroblob(1000000))")

    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    monkeypatch.setattr(tables, "write", write)
    (line,) = cli("run", "in", "-o", "out", "-q", status=1).stderr.splitlines()
    assert "the disk is full" in line
    assert [path.name for path in Path("out").iterdir()] == [".rspipe"]


@pytest.mark.parametrize(("count", "cause"), [(0, "no data"), (1023, "all cloud")])
def test_a_scene_of_no_data_or_of_cloud_is_named(run, products, count, cause):
    for path in products[0].glob("*.tiff"):
        with rasterio.open(path, "r+") as file:
            file.write(0 * file.read() + count)
    (line,) = run(products[0], status=1)
    assert products[0].name in line.error and cause in line.error
    assert not list(Path().glob("out/[!.]*"))


def test_files_that_run_did_not_write_need_overwrite(run, cli, products):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "report.html: already exists" in cli("run", "in", "-o", "out", status=1).stderr
    Path("out/report.html").unlink()
    mine = [Path(f"out/{products[0].name}.gpkg"), Path(f"out/{products[1].name}_sr.tif")]
    for path in mine:
        path.write_text("mine")
    assert all("--overwrite" in line.error for line in run("in", "--keep-raster", status=1))
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_a_kept_raster_follows_the_settings(run, products):
    raster, options = Path(f"out/{products[0].name}_sr.tif"), [products[0], "--no-merge", "--aod"]
    assert statuses(run(*options, "0.1", "--keep-raster") + run(*options, "0.1", "--keep-raster")) == [
        "done",
        "skipped",
    ]
    assert statuses(run(*options, "0.2") + run(*options, "0.2", "--keep-raster")) == ["done", "done"]
    with rasterio.open(raster) as file:
        assert float(file.tags()["AOD"]) == 0.2


def test_a_scene_in_other_hands_comes_last(run, products, monkeypatch):
    folder, claimed, second_began = OutputFolder(Path("out").absolute()), threading.Event(), threading.Event()
    folder.prepare()

    def hold():
        with folder.claim(products[0].name, wait=False):
            claimed.set()
            second_began.wait(60)

    measure = search.measure
    monkeypatch.setattr(search, "measure", lambda *arguments: second_began.set() or measure(*arguments))
    threading.Thread(target=hold).start()
    claimed.wait(60)
    assert [line.scene for line in run("in")] == [products[1].name, products[0].name]


def test_a_run_that_does_not_merge_waits_for_no_other(run, products):
    folder = OutputFolder(Path("out").absolute())
    folder.prepare()
    with folder.claim(products[0].name, wait=False):
        assert statuses(run("in", "--no-merge")) == ["busy", "done"]
    assert statuses(run("in", "--no-merge")) == ["done", "skipped"]


def test_a_product_outside_the_area_needs_no_dem_and_is_opened_once(run, made, products, monkeypatch):
    options = ["--aoi", "110.9,41.5,111.1,41.7", "--dem", made[0].dem]
    assert statuses(run("in", *options)) == ["done", "outside"]
    monkeypatch.setattr("rspipe.batch.scene.open_product", None)
    assert statuses(run("in", *options)) == ["skipped", "outside"]


def test_copies_are_not_merged_and_a_newer_format_is_refused(run, products):
    (line,) = run(products[0])
    shutil.copy(line.output, "out/backup.gpkg")
    execute("out/backup.gpkg", "UPDATE detections SET review = 'false'")
    run(products[0])
    assert layer("out/detections.gpkg")["review"].tolist() == ["unreviewed"]
    execute(line.output, "UPDATE scenes SET recipe = json_set(recipe, '$.format', 3)")
    assert "newer rspipe" in run(products[0], "--no-merge", status=1)[0].error


@pytest.mark.parametrize("options", [[], ["in", "--jobs=0"], ["in", "--jobs=2", "--scheduler=tcp://127.0.0.1:1"]])
def test_wrong_usage(cli, options):
    cli("run", "-o", "out", *options, status=2)
    assert not Path("out").exists()


def test_control_points_go_to_their_own_scene_and_redo_only_that(cli, run, products):
    Path("points").mkdir()
    Path("points/all.csv").write_text("col,row,lon,lat\n224,224,111,41.6\n")
    assert "which of the 2 scenes" in cli("run", "in", "-o", "out", "--gcps", "points/all.csv", status=1).stderr
    assert statuses(run("in", "--gcps", "points")) == ["done", "done"]
    Path("points/all.csv").rename(f"points/{products[0].name}-PAN1.tiff.csv")
    first, second = run("in", "--gcps", "points")
    assert statuses([first, second]) == ["done", "skipped"]
    assert layer(first.output, "scenes")["gcp_count"].tolist() == [1]
    Path(f"points/{products[1].name}.csv").write_text("col,row,lon,lat\n224,224,112,41.61\n")
    assert statuses(run("in", "--gcps", "points", status=1)) == ["skipped", "failed"]


def test_a_scene_is_done_again_once_its_copernicus_tile_is_in_the_cache(run, made, products, monkeypatch):
    monkeypatch.setenv("RSPIPE_CACHE", "cache")
    Path("cache/copernicus-glo30").mkdir(parents=True)
    run(products[0], "--keep-raster")
    shutil.copy(made[0].dem, "cache/copernicus-glo30/Copernicus_DSM_COG_10_N41_00_E111_00_DEM.tif")
    assert statuses(run(products[0], "--keep-raster") + run(products[0], "--keep-raster")) == ["done", "skipped"]
    with rasterio.open(next(Path("out").glob("*_sr.tif"))) as raster:
        assert raster.tags()["TERRAIN_SOURCE"].startswith("Copernicus")
