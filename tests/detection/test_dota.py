import pytest

from benchmarks.support import DATA, subset
from rspipe import DetectSettings, detect, evaluate


@pytest.mark.skipif(not DATA.exists(), reason="needs the reference data")
def test_dota_finds_the_planes_of_a_scene_that_it_never_saw(tmp_path):
    labels = sorted(DATA.glob("dota/labels/*1.txt"))
    name = next(path.stem for path in labels if 10 <= path.read_text().count("plane") <= 30)
    scene = subset([DATA / f"dota/images/{name}.jpg"], tmp_path)
    detect(scene / "images", tmp_path / "found.gpkg", DetectSettings("dota", confidence=0.01))
    assert evaluate(tmp_path / "found.gpkg", scene / "labels").classes["plane"].ap50 > 0.7
