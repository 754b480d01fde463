"""The demo, and the manual's commands as they are printed."""

import json
import re
import shlex
import shutil
from pathlib import Path

import click
import geopandas
import pandas as pd
import pytest
from click.testing import CliRunner

from rspipe.cli.main import main
from scripts import write_column_table
from tests.support.inventory import execute

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")])


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = (
        line.removeprefix("$ ")
        for block in blocks(page, "sh|console")
        for line in block.replace("\\\n", "").splitlines()
    )
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rspipe ")]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    result = CliRunner().invoke(main, ["demo", "-o", str(tmp_path_factory.mktemp("demo")), "--json"])
    assert result.exit_code == 0, result.output
    assert "Simulating" in result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def scene(demo, tmp_path):
    """The demo's product and DEM, under the names that the manual uses."""
    simulated = Path(demo["report"]).parent / "simulated"
    shutil.make_archive(tmp_path / "product", "gztar", next(path for path in simulated.iterdir() if path.is_dir()))
    shutil.copy(next(simulated.glob("*_dem.tif")), tmp_path / "dem.tif")
    return next(simulated.glob("*_truth.geojson"))


def test_the_demo_finds_its_turbines_and_leaves_its_files(demo):
    assert demo["found"] == demo["turbines"] == demo["boxes"] == 9
    assert all(Path(demo[kind]).stat().st_size > 10_000 for kind in ("raster", "geopackage", "picture", "report"))


def test_a_first_scene(cli, demo, scene):
    page = ROOT / "docs/first-scene.md"
    for words in commands(page):
        cli(*words)
    exec(*blocks(page, "python"), {})
    counts = [len(geopandas.read_file(name, layer="detections")) for name in ("out/detections.gpkg", "python.gpkg")]
    assert [*counts, len(pd.read_csv("turbines.csv"))] == [demo["boxes"]] * 3


def test_training_on_your_own_labels(cli, demo, scene, one_core, in_this_process):
    shutil.copy(demo["raster"], "scene_sr.tif")
    Path("scenes").mkdir()
    shutil.move("product.tar.gz", "scenes")
    geopandas.read_file(scene).to_file("drawn.gpkg")
    for words in commands(ROOT / "docs/training.md"):
        if words[0] == "review":
            execute(Path("out/detections.gpkg"), "UPDATE detections SET review = iif(id = 1, 'false', 'confirmed')")
        else:
            cli(*words, *["--steps", 1] * (words[0] == "train"))
    models = [geopandas.read_file(name, layer="scenes")["model"][0] for name in ("out/detections.gpkg", "own.gpkg")]
    assert models == ["tuned.onnx"] * 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_options_that_it_is_shown_with(page):
    for name, *words in commands(page):
        command = main.get_command(click.Context(main), name)
        known = {option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.split("=")[0] for word in words if re.match("--?[a-z]", word)} <= known, (name, words)


def test_the_table_of_columns_is_that_of_the_declarations():
    assert write_column_table.table() + "\n" in write_column_table.PAGE.read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
