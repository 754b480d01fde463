import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from msgspec.structs import replace

from rspipe.datasets.verdicts.sites import Marks, Site
from rspipe.settings.training import TrainSettings, recipe_path
from rspipe.simulation.camera import to_picture
from rspipe.simulation.render import Light
from rspipe.simulation.turbine import TurbineType
from rspipe.training.checkpoint import read_checkpoint
from rspipe.training.loop import fit
from rspipe.training.network.head import Cells
from rspipe.training.recipe import read_recipe
from rspipe.training.starting import complete, first_checkpoint, read_weights
from rspipe.training.tuning.scores import turbine_score
from rspipe.training.tuning.spots import find_spots
from rspipe.training.tuning.task import TuningTask
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.photos import Photo
from tests.support.farms import farm
from tests.support.inventory import execute
from tests.support.labels import write_dota, write_text

pytestmark = pytest.mark.usefixtures("one_core")

FEET = np.array([(130.0, 250), (330, 330)])
BARE = np.array([60.0, 400])


@pytest.fixture(scope="module")
def shipped():
    return read_weights("turbines")


@pytest.fixture(scope="module")
def picture():
    """Blue, green and red with two turbines, and their boxes in pixels."""
    truth = farm(FEET, TurbineType(80, 45, 2.2, 3.4, 10, 0.75, red_tips=False), Light(45, 170, 12, 100), side=448)
    pixels = to_picture(np.float32(truth.image.pixels.transpose(1, 2, 0) / 1e4))
    return pixels, truth.image.grid.to_pixels(truth.corners)


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr("rspipe.training.tuning.task._SCENES", 2)
    torch.set_num_threads(1)


def site_of(picture, marks, empty=None):
    outlines = np.array([np.broadcast_to(outline, (4, 2)) for outline, _ in marks]).reshape(-1, 4, 2)
    verdicts = np.array([verdict for _, verdict in marks], str)
    return Site(picture[0][..., ::-1].copy(), 0.8, Marks(outlines, verdicts, verdicts, verdicts == ""), empty)


def test_a_box_or_a_point_gives_a_foot_and_a_shadow(shipped, picture):
    site = site_of(picture, [(picture[1][0], "turbine"), (FEET[1] + 5, "turbine"), (BARE, "turbine")])
    spots = find_spots(site, Judge.of(shipped.network(), 1.6)).turbines
    assert np.array([spot.place for spot in spots]) == pytest.approx(np.vstack([FEET, BARE]), abs=3)
    away = -np.sin(np.radians(170)), np.cos(np.radians(170))
    assert np.array([spot.direction for spot in spots]) == pytest.approx(np.array([away] * 3), abs=0.1)
    assert spots[2].weight > 3 * spots[0].weight


@pytest.mark.parametrize(
    ("second", "is_complete", "is_false"),
    [(None, False, False), (None, True, True), ("unreviewed", True, False), ("false", False, True)],
)
def test_only_what_the_user_says_is_false(shipped, picture, second, is_complete, is_false):
    marks = [(FEET[0], "turbine"), *[(picture[1][1], second)] * bool(second)]
    site = site_of(picture, marks, np.array([0, 0, 448, 448]) if is_complete else None)
    false = find_spots(site, Judge.of(shipped.network(), 1.6)).false
    assert [any(np.linalg.norm(spot.place - foot) < 15 for spot in false) for foot in FEET] == [False, is_false]
    facts = turbine_score(shipped, [site], torch.device("cpu")).facts
    assert facts == {"turbines": 1, "found": 1, "false": is_false}


def test_false_boxes_are_enough(shipped, picture):
    recipe = complete(read_recipe(recipe_path("turbines")), TrainSettings(images=".", steps=10), shipped)
    recipe = replace(recipe, schedule=replace(recipe.schedule, batch_size=3))
    site = site_of(picture, [(picture[1][1], "false")])
    task = TuningTask(recipe, shipped.network(), [site, site_of(picture, [], np.array([0, 0, 50, 50]))])
    *_, tuned = fit(first_checkpoint(recipe, task, shipped), task, torch.device("cpu"))
    judges = [Judge.of(each.network(), 1.6) for each in (shipped, tuned)]
    before, after = (judge.verify(Photo(site.pixels, 0.8), FEET[1], np.array([-0.17, -1])).logit for judge in judges)
    assert after < before - 0.5


def test_a_detections_file_tunes_the_whole_model_and_says_when_that_gained_nothing(cli, shipped, picture):
    Path("images").mkdir()
    for name in "ab":
        cv2.imwrite(f"images/{name}.png", picture[0])
    cli("detect", "images", "-o", "found.gpkg")
    execute(Path("found.gpkg"), "UPDATE detections SET review = 'confirmed'")
    command = "train", "turbines", "--data", "found.gpkg", "--steps", 2, "--json"
    result = cli(*command)
    facts = json.loads(result.stdout)
    assert facts["before"] == facts["after"] == {"turbines": 2, "found": 2, "false": 0}
    assert facts["better"] is False
    assert "no better" in result.stderr

    tuned = read_weights(facts["model"])
    changed = {name for name, values in tuned.averaged.items() if not values.equal(shipped.averaged[name])}
    assert {name.split(".")[0] for name in changed} == {"screen", "verifier"}
    assert not [name for name in changed if "running" in name or name.startswith("verifier.stem")]
    assert tuned.recipe.inputs == shipped.recipe.inputs

    execute(Path("found.gpkg"), "UPDATE detections SET review = 'false' WHERE id IN (1, 3)")
    assert "other labels" in cli(*command, status=1).stderr


def test_a_training_set_names_the_class_and_holds_out_its_own_splits(cli, picture):
    for name, angle in (("train", None), ("val", cv2.ROTATE_180)):
        Path(f"set/{name}/images").mkdir(parents=True)
        cv2.imwrite(f"set/{name}/images/a.png", picture[0] if angle is None else cv2.rotate(picture[0], angle))
        write_dota(Path(f"set/{name}/labels/a.txt"), [picture[1][0] if angle is None else 448 - picture[1][0]], "mill")
    write_text(Path("set/dataset.toml"), 'classes = ["mill"]\nresolution_m = 0.8')
    cli("train", "quick", "--data", "set", "--weights", "turbines", "--steps", 1)
    assert read_checkpoint(Path("runs/quick/last.pt")).recipe.inputs.classes == ("mill",)
    assert json.loads(Path("runs/quick/scores.json").read_text())["before"] == {"turbines": 1, "found": 1, "false": 1}

    write_text(Path("set/dataset.toml"), 'classes = ["turbine", "pylon"]')
    assert "one class" in cli("train", "quick", "--data", "set", "--weights", "turbines", status=2).stderr


def test_a_box_model_keeps_what_it_knows_of_the_classes_that_it_shares(tmp_path):
    write_text(tmp_path / "train/images/a.png", "")
    write_text(tmp_path / "dataset.toml", 'classes = ["kiln", "ship"]')
    parent = read_weights("objects")
    recipe = complete(read_recipe(recipe_path("quick")), TrainSettings(tmp_path), parent)
    assert recipe.schedule.learning_rate <= 0.0003
    start = first_checkpoint(recipe, None, parent)
    for new, old in zip(start.network().levels, parent.network().levels, strict=True):
        features = torch.randn(1, old.objectness.in_channels, 1, 1)
        cells = Cells(*torch.tensor([[0], [len(old.anchors) - 1], [0], [0]]))
        ours, theirs = new.predict(features, cells), old.predict(features, cells)
        assert new.objectness(features).equal(old.objectness(features))
        assert all(torch.allclose(ours[part], theirs[part], atol=1e-4) for part in (0, 1, 3))
        ship = theirs.classes[0, parent.recipe.inputs.classes.index("ship")].item()
        assert ours.classes[0].tolist() == pytest.approx([-2.5, ship], abs=1e-4)
