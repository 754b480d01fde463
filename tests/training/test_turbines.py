import json
import tomllib

import cv2
import numpy as np
import onnx
import pytest
import torch

from rspipe.detection.runtime import cpu_session
from rspipe.settings.training import recipe_path
from rspipe.simulation.camera import to_picture
from rspipe.simulation.render import Light
from rspipe.simulation.turbine import TurbineType
from rspipe.training.checkpoint import read_checkpoint
from rspipe.training.graph import read_exported
from rspipe.training.network.format1 import FootYolo
from rspipe.training.recipe import Architecture, read_recipe
from rspipe.training.turbines.batches import echoed
from rspipe.training.turbines.examples import Examples
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.mining import Miner
from rspipe.training.turbines.photos import Photo, photo_of
from rspipe.training.turbines.rendered import render_scene
from rspipe.turbines.key_points import FOOT, read_key_points
from tests.support.farms import farm

pytestmark = pytest.mark.usefixtures("one_core")

FEET = [(130, 250), (330, 330)]
FORMAT_1 = """
format = 1
[inputs]
classes = ["wind-turbine"]
normalisation = "display"
tile_size = 1024
resolution_m = 0.8
screen_resolution_m = 1.6
screen_confidence = 0.1
[network]
channels = [8, 8, 16, 16, 16]
depths = [1, 1, 1, 1]
stem_stride = 4
levels = 1
anchors_per_level = 1
foot = true
inspector = true
[schedule]
batch_size = 2
echoes = 3
sizes = [320, 640]
[rendered]
resolutions_m = [0.8, 1.6]
false_alarms = "turbines-hard.json"
"""


@pytest.fixture(scope="module")
def shipped():
    return read_exported(recipe_path("turbines").with_suffix(".onnx"))


@pytest.fixture(scope="module")
def picture():
    """Blue, green and red with two turbines, and their boxes in pixels."""
    truth = farm(FEET, TurbineType(80, 45, 2.2, 3.4, 10, 0.75, red_tips=False), Light(45, 170, 12, 100), side=448)
    return to_picture(np.float32(truth.image.pixels.transpose(1, 2, 0) / 1e4)), truth.image.grid.to_pixels(
        truth.corners
    )


@pytest.fixture(autouse=True)
def few_scenes(monkeypatch):
    monkeypatch.setattr("rspipe.training.turbines.task.render_scene", lambda rng, grounds: SCENE)
    monkeypatch.setattr("rspipe.training.turbines.mining._VIEWS_A_PHOTO", 1e-9)
    monkeypatch.setattr("rspipe.training.turbines.mining._BATCH", 2)


SCENE = render_scene(np.random.default_rng(3), [])


def test_the_shipped_model_comes_from_its_recipe(shipped):
    recipe = read_recipe(recipe_path("turbines"))
    assert shipped.recipe == recipe
    named = [
        json.loads(recipe_path("turbines").with_name(f"turbines-{n}.json").read_text()) for n in ("real", "validation")
    ]
    assert not named[0].keys() & named[1].keys()


def test_targets_follow_their_pixels_through_every_change():
    pixels = np.full((300, 300, 3), 110, np.uint8)
    cv2.line(pixels, (150, 150), (150, 90), (30, 30, 30), 5)
    cv2.circle(pixels, (150, 150), 4, (255, 255, 255), -1)
    photo = photo_of(pixels, {"resolution_m": 1, "turbines": [{"foot": [150.5, 150.5], "shadow_deg": 0}]})
    examples, rng, checked = Examples([([photo], 1)], 1.6), np.random.default_rng(0), 0
    for _ in range(30):
        contrast, heat, _, direction = examples.for_screen(rng)
        for row, col in np.argwhere(heat[0] == 1):
            near = contrast[0] * (np.hypot(*(np.indices(contrast.shape[1:]).T - (4 * row, 4 * col)).T) < 28)
            brightest, darkest = (np.argwhere(side * near > 0.6 * (side * near).max()) for side in (1, -1))
            assert (brightest.mean(axis=0) + 0.5) / 4 == pytest.approx((row + 0.5, col + 0.5), abs=1)
            along = (darkest.mean(axis=0) - brightest.mean(axis=0))[::-1]
            assert along @ direction[:, row, col] / np.linalg.norm(along) > 0.95
        strip, is_turbine, maps = examples.for_verifier(rng)
        if is_turbine:
            row, col = ((read_key_points(maps)[0][FOOT] + 0.5) * 4).astype(int)
            checked += strip[:, row, col].mean() > 0.3 * strip.mean(axis=0).max()
    assert checked > 12


@pytest.mark.parametrize("echo", range(8))
def test_targets_follow_their_pixels_through_each_echo(echo):
    foot, tip = torch.zeros(2, 1, 1, 8, 8)
    foot[..., 1, 2] = tip[..., 2, 5] = 1
    direction = foot * torch.tensor([3.0, 1])[:, None, None]
    contrast, heat, _, direction, strip, _, points = echoed([tip, foot, foot, direction, foot, None, foot], echo)
    (row, col), (tip_row, tip_col) = (each[0, 0].nonzero()[0].tolist() for each in (heat, contrast))
    assert direction[0, :, row, col].tolist() == [tip_col - col, tip_row - row]
    assert strip.equal(points)


def test_mining_finds_a_turbine_that_the_labels_call_background(shipped, picture, monkeypatch):
    monkeypatch.setattr("rspipe.training.turbines.mining._VIEWS_A_PHOTO", 6)
    photo = photo_of(picture[0][..., ::-1].copy(), {"resolution_m": 0.8, "turbines": [{"foot": FEET[0]}]})
    rows = Miner(shipped.network(), [photo], 1.6, [0], workers=0).mine(np.empty((0, 7)))
    hard = rows[rows[:, 6] > 0.3]
    assert np.median(hard[:, 1:3], axis=0) == pytest.approx(FEET[1], abs=12)
    assert np.median(hard[:, 4] / np.hypot(*hard[:, 3:5].T)) < -0.9  # the sun stands in the south


def test_a_score_counts_hits_false_alarms_and_misses(shipped, picture):
    def score(feet):
        photo = photo_of(picture[0][..., ::-1].copy(), {"resolution_m": 0.8, "turbines": [{"foot": f} for f in feet]})
        return Judge.of(shipped.network(), 1.6).score([photo] * 3)

    right, missing = score(FEET), score([*FEET, (400, 60)])
    assert (right.accuracy, missing.accuracy) == (1, pytest.approx(2 / 3))
    assert score([(400, 60)]).calibration @ (5, 1) < 0  # its confident verdicts were all wrong


def test_a_format_1_recipe_with_foot_trains_the_screen_and_the_verifier(cli, tmp_path, shipped, picture):
    cv2.imwrite(str(tmp_path / "a.png"), picture[0])
    turbines = [
        {"foot": foot, "hub": foot, "corners": box.tolist()} for foot, box in zip(FEET, picture[1], strict=True)
    ]
    (tmp_path / "real.json").write_text(json.dumps({"a.png": {"resolution_m": 0.8, "turbines": turbines, "erase": []}}))
    photos = '[{ pattern = "*.png", turbines = "real.json" }]'
    (tmp_path / "old.toml").write_text(f"{FORMAT_1}photos = {photos}\nvalidation = {photos}")
    cli("train", "old.toml", "--weights", "turbines", "--steps", 2)
    trained = read_checkpoint(tmp_path / "runs/old/last.pt")
    parts = ("screen.join.0.weight", "verifier.stem.conv1.weight", "verifier.layer2.0.conv1.weight", "calibration")
    assert [trained.averaged[part].equal(shipped.averaged[part]) for part in parts] == [False, True, False, False]
    assert trained.history[-1]["validation_accuracy"] == 1
    cli("export", "runs/old")
    assert read_exported(tmp_path / "old.onnx").recipe.inputs == shipped.recipe.inputs


def test_a_format_1_checkpoint_exports_unless_it_lacks_a_weight(cli, tmp_path):
    recipe = tomllib.loads(FORMAT_1)
    weights = FootYolo(Architecture(**recipe["network"]), 3, 1).state_dict()
    stored = {"format": 1, "recipe": recipe, "step": 1, "averaged": weights, "state": {}, "history": []}
    torch.save(stored, tmp_path / "old.pt")
    cli("export", "old.pt")
    assert json.loads(cli("info", "old.onnx", "--json").stdout)["has_foot"]
    assert cpu_session(tmp_path / "old.onnx").run(np.zeros((1, 3, 64, 64), np.uint8)).shape[1] == 10
    assert len(onnx.load(tmp_path / "old.onnx").graph.output) == 1

    del weights["backbone.stages.0.0.0.weight"]
    torch.save(stored, tmp_path / "broken.pt")
    assert "backbone.stages.0.0.0.weight is missing" in cli("export", "broken.pt", status=1).stderr


def test_a_rendered_scene_keeps_only_turbines_that_show():
    blank = Photo(np.ones((400, 400, 3), np.uint8), 1.0)
    scenes = [render_scene(np.random.default_rng(seed), [blank]) for seed in range(3)]
    assert sum(len(scene.doubtful) for scene in scenes) > 0
    assert len(SCENE.points) > 0
