import json
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import yaml

from rspipe.core import boxes
from rspipe.datasets.labels import Labels
from rspipe.datasets.tiling.yolo import within
from rspipe.training.dataset import load_images
from rspipe.training.recipe import Inputs, LabelledImages
from tests.support.labels import noise, square, write_dota, write_raster, write_text

INPUTS = Inputs(classes=("ship", "油罐"), normalisation="display")


@pytest.fixture
def sets(cli, tmp_path):
    """One raster of counts, as a set of each format. Its second tile cuts the first ship."""
    raster = write_raster(tmp_path / "a.tif", noise(100, 50, 4, "uint16"))
    turned = boxes.to_corners(np.array([[80, 25, 20, 8, 0.5]]))[0]
    write_dota(tmp_path / "a.txt", [square(30, 10), turned])
    (tmp_path / "a.txt").write_text((tmp_path / "a.txt").read_text() + "2 2 9 2 9 9 2 9 油罐 0\n", "utf-8")
    for name in ("dota", "yolo"):
        cli("tile", raster, "--labels", "a.txt", "--size", 64, "--split", "1:0:0", "--format", name, "-o", name)


def loaded(name, scratch):
    return load_images(Path(name), (LabelledImages(pattern="train/images/*"),), INPUTS, Path(scratch))


def test_a_set_for_labelling_tools_trains_as_the_other_does(sets):
    assert yaml.safe_load(Path("yolo/data.yaml").read_bytes())["names"] == {0: "ship", 1: "油罐"}
    assert tomllib.loads(Path("yolo/dataset.toml").read_text("utf-8"))["normalisation"] == "display"
    first = Path("yolo/train/labels/a__0_0.txt").read_text().splitlines()[0]
    assert list(map(float, first.split())) == pytest.approx([0, *square(30, 10).ravel() / 64], abs=1e-6)
    assert len(Path("yolo/train/labels/a__36_0.txt").read_text().splitlines()) == 1
    for ours, theirs in zip(loaded("dota", "one"), loaded("yolo", "other"), strict=True):
        assert np.array_equal(np.load(ours.array), np.load(theirs.array))
        whole = [each.corners[np.argsort(each.difficult, kind="stable")] for each in (ours, theirs)]
        assert boxes.iou(*whole) == pytest.approx(1, abs=2e-3)
        assert sorted(ours.difficult) == sorted(theirs.difficult)


def test_edits_that_a_tool_saved_beside_a_picture_count_and_are_never_replaced(cli, sets):
    shape = {"label": "ship", "shape_type": "rectangle", "points": [[20, 30], [40, 36]]}
    write_text(Path("yolo/train/images/a__0_0.json"), json.dumps({"shapes": [shape]}))
    assert boxes.extents(loaded("yolo", "one")[0].corners).tolist() == [[20, 30, 40, 36]]
    again = "tile", "a.tif", "--labels", "a.txt", "--size", 64, "--overwrite", "-o"
    assert "edited" in cli(*again, "yolo", status=1).stderr
    Path("yolo/train/images/a__0_0.json").unlink()
    cli(*again, "yolo")
    assert not [path for path in Path("yolo").rglob("*") if path.suffix in (".png", ".yaml")]


def test_a_picture_is_in_true_colour(cli, tmp_path):
    pixels = noise(40, 40)
    labels = write_dota(tmp_path / "a.txt", [square(5, 5)])
    cli(
        "tile",
        write_raster(tmp_path / "a.png", pixels),
        "--labels",
        labels,
        "--size",
        64,
        "--format",
        "yolo",
        "-o",
        "y",
    )
    assert np.array_equal(cv2.imread("y/train/images/a__0_0.png")[:40, :40, ::-1], pixels.transpose(1, 2, 0))


def test_a_box_that_overhangs_becomes_a_rectangle_in_itself_and_the_tile():
    rng = np.random.default_rng(0)
    corners = boxes.to_corners(rng.uniform((0, 0, 20, 5, 0), (100, 100, 60, 20, np.pi), (500, 5)))
    fitted = within(Labels.from_rows([(each.ravel(), "ship", False, 1, "") for each in corners]), 100)
    before, after = corners[~fitted.difficult], fitted.corners[~fitted.difficult]
    assert shapely.covers(shapely.box(0, 0, 100, 100).buffer(1e-5), shapely.polygons(after)).all()
    assert boxes.intersection_area(before, after) == pytest.approx(boxes.area(after))
    assert boxes.area(boxes.enclosing(shapely.polygons(after))) == pytest.approx(boxes.area(after))
    assert boxes.iou(before, after).min() > 0.5
    inside = shapely.area(shapely.clip_by_rect(shapely.polygons(corners), 0, 0, 100, 100)) / boxes.area(corners)
    assert fitted.difficult[(inside > 0.7) & (inside < 0.999)].mean() < 0.25
