import json
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from rspipe.core.boxes import to_corners
from rspipe.settings.training import TrainSettings, recipe_path, shipped_recipes
from rspipe.training import loop
from rspipe.training import train as training
from rspipe.training.checkpoint import read_checkpoint
from rspipe.training.graph import read_exported
from rspipe.training.recipe import read_recipe

TINY = """
[inputs]
tile_size = 128
[network]
channels = [8, 16, 32, 32, 32]
depths = [1, 1, 1, 1]
activation = "relu"
anchors_per_level = 1
[schedule]
batch_size = 4
sizes = [96]
learning_rate = 0.01
[labelled]
mosaic = 0
zoom = [0.9, 1.1]
"""


pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A training set of white bars and red bars at any angle."""
    folder, rng = tmp_path_factory.mktemp("bars"), np.random.default_rng(0)
    for split, count in (("train", 12), ("val", 2), ("test", 6)):
        for kind in ("images", "labels"):
            (folder / split / kind).mkdir(parents=True)
        for index in range(count):
            pixels, lines = rng.integers(40, 70, (128, 128, 3), np.uint8), []
            for centre in rng.uniform(-6, 6, (4, 2)) + np.array([(32, 32), (96, 32), (32, 96), (96, 96)]):
                (corners,) = to_corners(np.array([[*centre, rng.uniform(28, 36), 14, rng.uniform(0, np.pi)]]))
                name, colour = [("white", (255, 255, 255)), ("red", (40, 40, 255))][rng.integers(2)]
                cv2.fillConvexPoly(pixels, np.int32(np.rint(corners - 0.5)), colour)
                lines.append(" ".join(map(str, [*corners.ravel(), name, 0])))
            cv2.imwrite(str(folder / split / "images" / f"{index}.png"), pixels)
            (folder / split / "labels" / f"{index}.txt").write_text("\n".join(lines))
    (folder / "dataset.toml").write_text('format = 1\nclasses = ["red", "white"]')
    (folder / "tiny.toml").write_text(TINY)
    return folder


def test_labels_to_a_model_that_finds_new_objects(cli, data, tmp_path):
    cli("train", data / "tiny.toml", "--data", data, "--steps", 400)
    assert {path.name for path in (tmp_path / "runs/tiny").iterdir()} == {
        "last.pt",
        "batch.jpg",
        "losses.csv",
        "losses.png",
    }
    assert cli("export", "runs/tiny").stdout.strip() == "tiny.onnx"
    cli("export", "tiny.onnx", "--int8", data / "train/images")
    for model in ("tiny", "tiny_int8"):
        cli("detect", data / "test/images", "--model", f"{model}.onnx", "--confidence", 0.05, "-o", f"{model}.gpkg")
        assert json.loads(cli("evaluate", f"{model}.gpkg", data / "test/labels", "--json").stdout)["map50"] > 0.6

    again = "--data", data, "--weights", "tiny.onnx", "--steps", 5, "-o", "again", "--json"
    facts = json.loads(cli("train", data / "tiny.toml", *again).stdout)
    assert facts["before"]["map50"] > 0.6
    assert facts["after"]["map50"] == pytest.approx(facts["before"]["map50"], abs=0.15)


def test_a_stopped_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    settings = TrainSettings(data, steps=6, threads=1)
    whole = read_checkpoint(training.train(data / "tiny.toml", tmp_path / "whole", settings))

    def interrupted(*arguments):
        for checkpoint in loop.fit(*arguments):
            yield checkpoint
            if checkpoint.step == 3:
                raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(training, "fit", interrupted)
    monkeypatch.setattr(training, "write_curves", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        training.train(data / "tiny.toml", tmp_path / "stopped", settings)
    resumed = read_checkpoint(training.train(data / "tiny.toml", tmp_path / "stopped", settings))
    assert resumed.step == 6
    assert all(torch.allclose(values, whole.averaged[name], atol=1e-6) for name, values in resumed.averaged.items())


@pytest.mark.parametrize("name", [*sorted(shipped_recipes().keys() - {"dota", "objects", "turbines"}), "mstr"])
def test_the_papers_recipes_train_and_export(cli, data, tmp_path, name):
    text = (
        recipe_path("r-yolo").read_text().replace("csp-mstr", name) if name == "mstr" else recipe_path(name).read_text()
    )
    text = text.replace("sizes = [384]", "").replace("[schedule]", "[schedule]\nsizes = [64]")
    (tmp_path / "recipe.toml").write_text(text.replace("batch_size = 16", "batch_size = 8").replace("= 8\n", "= 2\n"))
    cli("train", "recipe.toml", "--data", data, "--steps", 2)
    cli("export", "runs/recipe/last.pt")
    exported, trained = read_exported(tmp_path / "recipe.onnx"), read_checkpoint(tmp_path / "runs/recipe/last.pt")
    assert exported.recipe.network == read_recipe(tmp_path / "recipe.toml").network
    assert all(exported.averaged[key].equal(values) for key, values in trained.network().named_parameters())


@pytest.mark.parametrize("name", ["objects", "dota"])
def test_a_box_model_comes_from_its_recipe_and_can_be_fine_tuned(cli, data, tmp_path, name):
    shipped, recipe = read_exported(recipe_path(name).with_suffix(".onnx")), read_recipe(recipe_path(name))
    assert (shipped.recipe.network, shipped.recipe.inputs) == (recipe.network, recipe.inputs)
    (tmp_path / "gentle.toml").write_text(TINY.replace("0.01", "1e-9"))
    cli("train", "gentle.toml", "--data", data, "--weights", name, "--steps", 1)
    tuned = read_checkpoint(tmp_path / "runs/gentle/last.pt")
    assert tuned.recipe.inputs.classes == ("red", "white")
    assert tuned.recipe.network == recipe.network
    inherited = [(key, values) for key, values in tuned.network().named_parameters() if not key.startswith("heads")]
    assert all(torch.allclose(values, shipped.averaged[key], atol=1e-6) for key, values in inherited)


def test_a_recipe_gives_its_anchors_to_the_levels_in_order(cli, data, tmp_path):
    (tmp_path / "own.toml").write_text(TINY.replace("[schedule]", "anchors = [[9, 4], [30, 14], [70, 20]]\n[schedule]"))
    cli("train", "own.toml", "--data", data, "--steps", 1)
    levels = read_checkpoint(tmp_path / "runs/own/last.pt").network().levels
    assert [head.anchors.tolist() for head in levels] == [[[9, 4]], [[30, 14]], [[70, 20]]]
    (tmp_path / "few.toml").write_text(TINY.replace("[schedule]", "anchors = [[9, 4]]\n[schedule]"))
    assert "takes 3 anchors" in cli("train", "few.toml", "--data", data, status=1).stderr


def test_another_recipe_does_not_replace_a_run(cli, data):
    cli("train", data / "tiny.toml", "--data", data, "--steps", 1)
    assert "add --overwrite" in cli("train", data / "tiny.toml", "--data", data, "--steps", 2, status=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[network]\ncbamm = 'none'", "unknown field `cbamm`"),
        ("[schedule]\nbatch_size = 0", "schedule.batch_size"),
        ("[inputs]\ntile_size = 100", "not a multiple of this network's stride, 32"),
        ("format = 2", "upgrade rspipe"),
        ("[network", "is not TOML"),
        ("# nothing", "is empty"),
        ("[network]\ninspector = true", "inspector needs foot"),
        ("[inputs]\nclasses = ['whale']", "holds no labelled whale"),
    ],
)
def test_a_bad_recipe_gets_one_line(cli, data, tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    (line,) = cli("train", "bad.toml", "--data", data, status=1).stderr.splitlines()
    assert cause in line


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a card")
def test_training_never_falls_back_from_the_gpu(cli, data):
    assert "CUDA" in cli("train", data / "tiny.toml", "--data", data, "--gpu", status=1).stderr


def test_a_checkpoint_cannot_run_code(cli, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return tmp_path.joinpath("ran").mkdir, ()

    torch.save({"format": 1, "recipe": MakesAFolder(), "averaged": {}}, tmp_path / "a.pt")
    (tmp_path / "b.pt").write_bytes(pickle.dumps([1, 2], protocol=2))
    (tmp_path / "c.pt").write_bytes(b"")
    for name in ("a.pt", "b.pt", "c.pt"):
        assert "not a checkpoint" in cli("export", name, status=1).stderr
    assert not (tmp_path / "ran").exists()


def test_training_imports_no_gdal():
    code = "import sys, rspipe.training.train; sys.exit(bool({'rasterio', 'pyogrio'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
