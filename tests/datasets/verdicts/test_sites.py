import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from rspipe.core.errors import InputError
from rspipe.datasets.verdicts.reading import read_sites
from rspipe.settings.training import TrainSettings
from rspipe.simulation.product import write_product
from tests.support.inventory import ORIGIN, draw, execute, search
from tests.support.labels import square, write_dota, write_layer, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

FEET = ORIGIN + np.array([(200 + 800 * index, -200) for index in range(6)])
MAP = Affine(4, 0, ORIGIN[0], 0, -4, ORIGIN[1])


def write_scene(path, feet=FEET):
    """Grey ground of 4.8 by 0.4 km, with a white spot at each foot."""
    pixels = np.full((3, 100, 1200), 90, np.uint8)
    for col, row in np.int32((feet - ORIGIN) / (4, -4)):
        pixels[:, row - 2 : row + 2, col - 2 : col + 2] = 255
    return write_raster(path, pixels, MAP)


def read(data, **settings):
    learnt, held_out = read_sites(TrainSettings(data, **settings), 2.0, sorted(Path(data).glob("*/images/*")))
    return learnt + held_out


def verdicts(sites):
    return Counter(verdict for site in sites for verdict in site.marks.verdicts if verdict in ("turbine", "false"))


def are_on_spots(sites):
    def brightest(site, outline):
        (left, top), (right, bottom) = np.int32(outline.min(axis=0) - 1), np.int32(outline.max(axis=0) + 1)
        return site.pixels[top:bottom, left:right].max()

    return all(brightest(site, each) > 200 for site in sites for each in site.outlines("turbine", "false"))


@pytest.fixture
def reviewed(tmp_path):
    """A scene's file with two confirmed boxes, a false one, two unreviewed ones and a drawn one."""
    (tmp_path / "out").mkdir()
    path = search(tmp_path / "out", "a", FEET[:5])
    execute(path, "UPDATE detections SET review = iif(id = 3, 'false', 'confirmed') WHERE id <= 3")
    draw(path, shapely.Point(FEET[5]).buffer(3))
    write_scene(tmp_path / "images/a.tif")
    return path


@pytest.mark.parametrize("as_folder", [False, True])
def test_an_inventory_gives_its_verdicts_and_no_empty_ground(reviewed, tmp_path, as_folder):
    sites = read(reviewed.parent if as_folder else reviewed, images=tmp_path / "images")
    assert verdicts(sites) == {"turbine": 3, "false": 1}
    assert are_on_spots(sites)
    assert all(site.empty is None for site in sites)


def test_the_user_can_say_that_the_rest_is_empty(reviewed, tmp_path):
    sites = read(reviewed, images=tmp_path / "images", complete=True)
    assert verdicts(sites) == {"turbine": 3, "false": 1}
    assert len({name for site in sites for name in site.marks.names[site.marks.verdicts == "unreviewed"]}) == 2
    assert sum(site.empty[2] - site.empty[0] for site in sites) == pytest.approx(2400, abs=2)


def test_each_date_has_its_own_boxes_and_an_object_is_held_out_on_all(tmp_path, cli):
    (tmp_path / "out").mkdir()
    for name, date, shift in (("a", "2020-06-01", 0), ("b", "2021-06-01", 24)):
        search(tmp_path / "out", name, FEET[:5] + shift, date=date, size_m=(20, 4))
        write_scene(tmp_path / f"out/{name}_sr.tif", FEET[: 5 + bool(shift)] + shift)
    cli("mosaic", "out/a.gpkg", "out/b.gpkg", "-o", "out/all.gpkg")
    execute(Path("out/all.gpkg"), "UPDATE detections SET review = 'confirmed'")
    draw("out/all.gpkg", shapely.Point(FEET[5] + 24).buffer(3))
    learnt, held_out = read_sites(TrainSettings("out/all.gpkg"), 2.0)
    assert verdicts(learnt + held_out) == {"turbine": 11}
    assert are_on_spots(learnt + held_out)
    names = [{name for site in part for name in site.marks.names} for part in (learnt, held_out)]
    assert names[1] and not names[0] & names[1]


def test_points_in_any_crs_are_enough(tmp_path):
    reviews = [None, "confirmed", "false"]
    layer = write_layer(tmp_path / "feet.geojson", shapely.points(FEET[:3]), to=4326, review=reviews)
    sites = read(layer, images=write_scene(tmp_path / "a.tif"))
    assert verdicts(sites) == {"turbine": 2, "false": 1}
    assert are_on_spots(sites)
    assert all(site.empty is None for site in sites)


def test_a_label_file_stands_for_its_whole_picture_and_other_classes_are_false(tmp_path):
    write_raster(tmp_path / "images/a.png", np.full((3, 50, 50), 90, np.uint8))
    shapes = [{"label": name, "shape_type": "point", "points": [[10, 20]]} for name in ("Wind turbine", "pylon")]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes}))
    (site,) = read(tmp_path / "a.json", images=tmp_path / "images", resolution_m=4)
    assert site.marks.verdicts.tolist() == ["turbine", "false"]
    assert (site.marks.outlines == (20, 40)).all()
    assert site.empty.tolist() == [0, 0, 100, 100]


@pytest.mark.parametrize("form", ["dota", "yolo"])
def test_a_training_set_keeps_the_verdicts(cli, reviewed, form):
    cli(
        "tile",
        "images",
        "--labels",
        reviewed,
        "--size",
        100,
        "--overlap",
        0,
        "--background",
        0,
        "--format",
        form,
        "-o",
        "set",
    )
    assert sum(len(path.read_text().splitlines()) for path in Path("set").glob("*/labels/*")) >= 5
    sites = read("set")
    assert verdicts(sites) == {"turbine": 3, "false": 1}
    assert are_on_spots(sites)
    assert all(site.empty is None for site in sites)


def test_a_training_set_keeps_points(cli, tmp_path):
    layer = write_layer(tmp_path / "feet.gpkg", shapely.points(FEET))
    cli("tile", write_scene(tmp_path / "a.tif"), "--labels", layer, "--size", 120, "--overlap", 0, "-o", "set")
    assert verdicts(sites := read("set")) == {"turbine": 6}
    assert are_on_spots(sites)
    assert "points serve only" in cli("train", "quick", "--data", "set", status=1).stderr


def test_what_is_missing_is_named(reviewed, tmp_path):
    def refusal(data, **settings):
        with pytest.raises(InputError) as raised:
            read(data, **settings)
        return str(raised.value)

    assert "--images" in refusal(reviewed)
    assert "--images" in refusal(write_dota(tmp_path / "b.txt", [square(0, 0)]))
    assert "no such file" in refusal(reviewed, images=tmp_path / "nowhere")
    assert "no verdicts" in refusal(search(tmp_path, "b", FEET), images=tmp_path / "images")


def test_a_product_is_read_again_with_its_boxes_in_place_even_once_its_dem_is_gone(cli, tmp_path, in_this_process):
    write_product(tmp_path / "in", size=1024, turbines=2, lookalikes=0)
    dem = next(tmp_path.glob("in/*_dem.tif"))
    with rasterio.open(dem, "r+") as heights:
        heights.write(heights.read() + 150)
    cli("run", "in", "--dem", dem, "-o", "out")
    execute(Path("out/detections.gpkg"), "UPDATE detections SET review = 'confirmed'")

    def pictures():
        centres = [(site, tuple(each.mean(axis=0))) for site in read("out") for each in site.outlines("turbine")]
        return np.float32([cv2.getRectSubPix(site.pixels, (40, 40), centre) for site, centre in centres])

    before = pictures()
    dem.unlink()
    assert len(before) == 2
    assert np.corrcoef(before[..., 1].ravel(), pictures()[..., 1].ravel())[0, 1] > 0.9
