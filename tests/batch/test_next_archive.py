import shutil
import tempfile

import pytest

from rspipe.batch import next_archive
from rspipe.batch.run import run
from rspipe.sensors import archive
from rspipe.settings.detection import DetectSettings
from rspipe.settings.run import RunSettings
from tests.support.detection import picture, write_model, write_raster


@pytest.fixture
def unpackers(tmp_path, monkeypatch, in_this_process):
    """Three archives, of which b is cut short. Lists each that is unpacked, and whether that was ahead of its turn."""
    for name in "abc":
        (tmp_path / name).mkdir()
        write_raster(tmp_path / name / "photo.tif", picture((128, 128), [(60, 60, 36, 12, 0)]))
        shutil.make_archive(tmp_path / "in" / name, "tar", tmp_path / name)
    (cut := tmp_path / "in/b.tar").write_bytes(cut.read_bytes()[:20_000])
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr(next_archive, "_SMALLEST_BYTES", 0)
    calls, unpack = [], archive.unpack
    for module in (archive, next_archive):

        def noted(path, *more, is_ahead=module is next_archive):
            calls.append((path.stem, is_ahead))
            unpack(path, *more)

        monkeypatch.setattr(module, "unpack", noted)
    return calls


def run_all(folder, **options):
    settings = RunSettings(detection=DetectSettings(str(write_model(folder / "m.onnx")), threads=2))
    return [outcome.status for outcome in run(folder / "in", folder / "out", settings, **options).outcomes]


def test_an_archive_is_unpacked_ahead_only_if_it_will_be_needed(tmp_path, unpackers):
    assert run_all(tmp_path) == ["done", "failed", "done"]
    assert sorted(unpackers) == [("a", False), ("b", False), ("b", True), ("c", True)]
    unpackers.clear()
    assert run_all(tmp_path) == ["skipped", "failed", "skipped"]
    assert {name for name, _ in unpackers} == {"b"}
    assert not list((tmp_path / "scratch").iterdir())


def test_a_stopped_run_leaves_no_archive_unpacked(tmp_path, unpackers):
    with pytest.raises(ZeroDivisionError):
        run_all(tmp_path, on_scene=lambda outcome: 1 / 0)
    assert not list((tmp_path / "scratch").iterdir())
