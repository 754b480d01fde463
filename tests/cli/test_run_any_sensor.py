"""`run` on orthophotos, on rspipe's own rasters and on real imagery."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Transformer

from benchmarks.real_run import georeference, held_out, score
from rspipe import DetectSettings, SceneSettings, run_scene
from tests.support.detection import picture, write_model
from tests.support.inventory import layer
from tests.support.products import NAME, write_product, write_tiff
from tests.support.vendors import UTM, pair_of, write_photo

SHIP = picture((200, 200), [(100, 90, 30, 10, 0)])
LON, LAT = Transformer.from_crs(UTM, 4326, always_xy=True).transform(500_100, 4_000_000 - 90)


@pytest.fixture
def run(cli, in_this_process):
    """`rspipe run ... -o out` in this process, with a model that finds bright shapes. It gives each scene's status."""

    def statuses(*arguments, status=0):
        result = cli("run", *arguments, "-o", "out", "--json", "--model", "m.onnx", "--rules", "none", status=status)
        statuses.stderr = result.stderr
        return {line["scene"]: line["status"] for line in map(json.loads, result.stdout.splitlines())}

    write_model(Path("m.onnx"), resolution_m=1)
    return statuses


def test_tiles_are_one_scene_which_is_done_again_when_it_grows(run):
    for n, half in enumerate(np.split(SHIP, 2, axis=2)):
        write_photo(Path(f"county/{n + 1}.tif"), half, east_m=100 * n)
    assert (run("county"), run(*Path("county").iterdir())) == ({"county": "done"}, {"county": "skipped"})
    (box,) = layer("out/detections.gpkg").itertuples()
    assert (box.lon, box.lat) == pytest.approx((LON, LAT), abs=1e-5) and box.length_m == pytest.approx(30, abs=2)
    write_photo(Path("county/0.tif"), SHIP, east_m=-200)
    assert run("county") == {"county": "done"} and len(layer("out/detections.gpkg")) == 2


def test_the_date_is_the_files_then_the_options_then_empty(cli, run):
    write_photo(Path("in/a.tif"), SHIP, TIFFTAG_DATETIME="2019:06:12 10:00:00")
    write_photo(Path("in/b.tif"), SHIP, east_m=900)
    run("in")
    assert layer("out/detections.gpkg")["date"].fillna("").tolist() == ["2019-06-12", ""]
    run("in", "--date", "2021/7/1")
    cli("detect", "in", "--date", "20210701", "--model", "m.onnx")
    for result in ("out/detections.gpkg", "in.gpkg"):
        assert layer(result)["date"].tolist() == ["2019-06-12", "2021-07-01"]
    assert "year first" in cli("run", "in", "-o", "out", "--date", "01/07/2021", status=2).stderr


def test_photos_in_any_crs_meet_in_one_inventory(run):
    write_photo(Path("in/utm.tif"), SHIP)
    for crs, x_unit, y_unit in [(4326, 1 / 90_000, 1 / 111_000), (3857, 1.238, 1.243), (2267, 3.281, 3.281)]:
        x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(LON, LAT)
        place = Affine(x_unit, 0, x - 100 * x_unit, 0, -y_unit, y + 90 * y_unit)
        write_tiff(Path(f"in/{crs}.tif"), SHIP, crs=f"EPSG:{crs}", transform=place)
    assert list(run("in").values()) == ["done"] * 4
    (box,) = layer("out/detections.gpkg").itertuples()
    assert (box.lon, box.lat) == pytest.approx((LON, LAT), abs=2e-5)


def test_sheets_of_one_name_in_two_years_are_two_scenes_and_a_copy_is_not(run):
    write_photo(Path("in/2021/K45.tif"), SHIP, DATE="2021-06-01")
    assert run("in") == {"K45": "done"}
    write_photo(Path("in/2019/K45.tif"), SHIP, DATE="2019-06-01")
    shutil.copytree("in/2021", "in/copy")
    assert run("in") == {"2019_K45": "done", "K45": "skipped"}
    assert run("in/2019") == {"2019_K45": "skipped"}


def test_aoi_grid_and_kept_raster_of_a_photo(run):
    write_photo(Path("a.tif"), np.tile(SHIP, 2))
    options = [f"--aoi={LON - 0.001},{LAT - 0.001},{LON + 0.001},{LAT + 0.001}", "--crs=EPSG:3857", "--keep-raster"]
    assert (run(".", *options), run(".", *options)) == ({"a": "done"}, {"a": "skipped"})
    assert layer("out/a.gpkg")["lon"].tolist() == pytest.approx([LON], abs=1e-5)
    with rasterio.open("out/a_display.tif") as file:
        assert (file.crs, file.dtypes[0]) == ("EPSG:3857", "uint8") and file.width < 250


def test_a_photo_outside_the_area_is_no_failure_unless_all_are(run):
    write_photo(Path("a.tif"), SHIP)
    write_photo(Path("b.tif"), SHIP, east_m=5000)
    area = f"--aoi={LON - 0.001},{LAT - 0.001},{LON + 0.001},{LAT + 0.001}"
    assert run("a.tif", "b.tif", area) == {"a": "done", "b": "outside"}
    assert "1 done, 1 outside" in run.stderr and "b.tif" not in Path("out/report.html").read_text("utf-8")
    assert run("b.tif", area, status=1) == {"b": "outside"}
    assert "every scene lies outside --aoi" in run.stderr
    assert run("b.tif") == {"b": "done"}


def test_an_output_folder_among_the_inputs_is_no_scene_but_its_raster_can_be_named(run):
    write_product(Path("product"), pair_of([300] * 4)[1])
    assert run("product", "--keep-raster") == {NAME: "done"}
    Path("out").rename("earlier")
    write_photo(Path("a.tif"), SHIP)
    assert run("earlier", "a.tif") == {"a": "done"}
    assert run("earlier", "out", "a.tif") == {"a": "skipped"}
    assert run(f"earlier/{NAME}_sr.tif") == {NAME: "done"}
    scene = layer(f"out/{NAME}.gpkg", "scenes").iloc[0]
    assert (scene["date"], scene["radiometry"]) == ("2020-10-05", "sr")


def test_counts_that_rspipe_put_on_a_map_are_corrected(cli, run):
    cli("preprocess", write_product(Path("product"), pair_of([300] * 4)[1]), "--radiometry", "dn", "-o", "counts.tif")
    found = run_scene("counts.tif", SceneSettings(detection=DetectSettings(model="m.onnx")))
    assert found.scenes["radiometry"].tolist() == ["sr"]


def test_a_photo_too_coarse_for_the_model_is_refused_with_the_reason(run):
    write_photo(Path("a.tif"), SHIP, pixel_m=10)
    assert run("a.tif", status=1) == {"a": "failed"} and "at 10 m a pixel it is too coarse" in run.stderr


def test_real_orthophotos_give_their_turbines(cli, shared):
    names = held_out()[:8]
    cli("run", georeference(names, Path("photos")), "-o", "out")
    counts = score(names, Path("out/detections.gpkg").absolute())["ordinary"]
    assert counts["tp"] >= 4 and counts["accuracy"] >= 0.5
    assert len(layer("out/detections.gpkg", "scenes")) == 8 and Path("out/report.html").exists()


def test_the_real_pleiades_pair_gives_an_empty_result(cli, shared):
    folder = shared / "data" / "pleiades-ventoux"
    assert "runs on counts" in cli("run", folder, "--dem", folder / "dem.tif", "-o", "out").stderr
    (scene,) = layer("out/detections.gpkg", "scenes").to_crs(32631).itertuples()
    assert (scene.scene, scene.radiometry) == ("pleiades-ventoux", "dn") and 240**2 < scene.geometry.area < 280**2
    assert layer("out/detections.gpkg").empty and Path("out/report.html").exists()
