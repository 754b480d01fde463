"""The CUDA path against a stand-in for the driver, and a session that claims CUDA but computes on the CPU."""

import ctypes
import itertools
import json
import warnings
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from affine import Affine

from rspipe.core.errors import InstallationError
from rspipe.detection import cuda, runtime
from rspipe.detection.detector import load_detector
from rspipe.detection.scan import scan
from rspipe.io.raster import open_raster
from rspipe.settings.detection import DetectSettings
from tests.support.detection import UTM, best_ious, corners, picture, write_model, write_raster

CUDA = "CUDAExecutionProvider"
ROWS = [(x, y, 36, 12, x + y) for x in range(60, 600, 118) for y in range(70, 500, 115)]


@pytest.fixture
def machine(monkeypatch):
    """A machine with a working card, until a test changes one of its attributes."""
    state = SimpleNamespace(missing="nothing", cards=1, driver=13000, capability=(8, 6), provider=CUDA, room=99)
    state.packages, state.runs, state.error = {"onnxruntime-gpu": "1"}, [], None
    state.started, state.alive, state.shapes, state.too_bright = 0, weakref.WeakSet(), [], np.inf

    def gives(answer):
        return lambda result, *arguments: setattr(result.contents, "value", answer(*arguments))

    def library(name, **_):
        if state.missing in name:
            raise OSError(name)
        return SimpleNamespace(
            cuInit=lambda flags: 0 if state.cards else 100,
            cuDeviceGetCount=gives(lambda: state.cards),
            cuDriverGetVersion=gives(lambda: state.driver),
            cuDeviceGet=gives(lambda device: device),
            cuDeviceGetAttribute=gives(lambda attribute, device: state.capability[attribute - 75]),
            cuDeviceGetName=lambda name, length, device: setattr(name, "value", b"Test card"),
        )

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **more):
            self.cuda = providers[0][0] == CUDA
            if self.cuda:
                state.options, state.started = providers[0][1], state.started + 1
                state.alive.add(self)
            super().__init__(model, options, ["CPUExecutionProvider"], **more)

        def get_providers(self):
            return [state.provider] if self.cuda else super().get_providers()

        def run(self, names, feed):
            (tiles,) = feed.values()
            if self.cuda:
                if len(tiles) > state.room or state.error or tiles.max() >= state.too_bright:
                    raise RuntimeError(
                        state.error or "Failed to allocate memory for requested buffer of size 939524096"
                    )
                state.runs.append((len(tiles), tiles.dtype))
                state.shapes.append(tiles.shape)
            return super().run(names, feed)

    monkeypatch.setattr(cuda, "ctypes", SimpleNamespace(**vars(ctypes) | {"CDLL": library}))
    monkeypatch.setattr(runtime, "installed_runtimes", lambda: state.packages)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "cuda_version", "13.0")
    return state


def assert_finds_all(folder, settings):
    detector = load_detector(settings)
    with open_raster(write_raster(folder / "a.tif", picture((500, 600), ROWS))) as image:
        found = scan(image, detector, settings)
    assert len(found.boxes) == len(ROWS)
    assert best_ious(found, corners(ROWS), image.grid).min() > 0.9
    return found


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ({"missing": "cuda."}, "no NVIDIA card or driver.*580"),
        ({"cards": 0}, "no NVIDIA card 0"),
        ({"driver": 12040}, "runs CUDA 12.4.*driver 580"),
        ({"capability": (6, 1)}, "Test card has compute capability 6.1"),
        ({"missing": "cudnn"}, r"cuDNN 9 is missing.*\[gpu\]"),
        ({"missing": "cublas"}, r"CUDA 13 is missing.*\[gpu\]"),
        ({"packages": {"onnxruntime": "1", "onnxruntime-gpu": "1"}}, "pip uninstall onnxruntime onnxruntime-gpu"),
        ({"provider": "CPUExecutionProvider"}, "would run on the CPU"),
        (
            {"error": "CUDNN failure 1002:\nCUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"},
            "CUDA failed: CUDNN failure 1002: ",
        ),
        ({"room": 0}, "out of memory on Test card"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_every_fault_is_named_on_loading(tmp_path, machine, fault, remedy):
    vars(machine).update(fault)
    with pytest.raises(InstallationError, match=remedy):
        load_detector(DetectSettings(model=write_model(tmp_path / "m.onnx"), gpu=0))


def test_the_chosen_card_gets_batches_of_bytes(tmp_path, machine):
    machine.cards = 2
    model = write_model(tmp_path / "m.onnx", "ultralytics-obb")
    found = assert_finds_all(tmp_path, DetectSettings(model=model, classes=("a", "b"), tile_size=256, gpu=1, batch=4))
    assert machine.options["device_id"] == 1
    assert (4, np.uint8) in machine.runs[1:]
    assert found.scenes["device"].item() == "Test card"


def test_a_card_runs_each_stage_of_the_turbine_model(cli, tmp_path, machine):
    cli("detect", write_raster(tmp_path / "a.tif", picture((500, 600), ROWS)), "--gpu")
    assert len(machine.runs) > 2
    assert set(machine.runs) == {(1, np.dtype("float32"))}


def test_running_out_of_memory_halves_the_batch_and_loses_nothing(tmp_path, machine):
    machine.room = 3
    assert_finds_all(tmp_path, DetectSettings(model=write_model(tmp_path / "m.onnx"), gpu=0, batch=8))
    assert max(size for size, _ in machine.runs) == 2


def test_a_box_does_not_depend_on_its_batch(tmp_path, machine):
    model = write_model(tmp_path / "m.onnx", "ultralytics-obb")
    settings = DetectSettings(model=model, classes=("a", "b"), tile_size=256)
    on_the_cpu = assert_finds_all(tmp_path, settings).boxes
    for batch in (1, 3, 8):
        assert assert_finds_all(tmp_path, replace(settings, gpu=0, batch=batch)).boxes.equals(on_the_cpu)
    tiles = [picture((side, side), []) for side in (60, 256, 64)]
    load_detector(replace(settings, gpu=0)).find(tiles, 0.5)
    assert machine.shapes[-2:] == [(8, 3, 64, 64), (1, 3, 256, 256)]


def test_a_card_seldom_sees_the_shape_change(tmp_path, machine):
    settings = DetectSettings(model=write_model(tmp_path / "m.onnx"), tile_size=128, gpu=0, batch=4, threads=2)
    with open_raster(write_raster(tmp_path / "a.tif", picture((1000, 1000), []))) as image:
        scan(image, load_detector(settings), settings)
    assert set(machine.shapes) == {(4, 3, 128, 128), (4, 3, 128, 64), (4, 3, 64, 128), (1, 3, 64, 64)}
    assert len(list(itertools.groupby(machine.shapes))) < 12 < len(machine.shapes) / 2  # two threads may swap turns


def test_a_failed_allocation_gives_the_memory_back(tmp_path, machine):
    detector = load_detector(DetectSettings(model=write_model(tmp_path / "m.onnx"), gpu=0))
    machine.room = 0
    with pytest.raises(MemoryError):
        detector.find([picture((256, 256), ROWS[:1])], 0.5)
    assert not machine.alive
    machine.room = 1
    assert len(detector.find([picture((256, 256), ROWS[:1])], 0.5)[0])


def test_a_failed_allocation_fails_one_scene(cli, tmp_path, machine, in_this_process):
    machine.too_bright = 255
    (tmp_path / "in").mkdir()
    for east, (name, red) in enumerate({"a": 255, "b": 250}.items()):
        place = UTM | {"transform": UTM["transform"] @ Affine.translation(east * 9000, 0)}
        write_raster(tmp_path / "in" / f"{name}.tif", picture((256, 256), ROWS[:1], (red, 60, 60)), place=place)
    options = "--gpu", "--model", write_model(tmp_path / "m.onnx")
    for command, output in (("run", "out"), ("detect", "out.gpkg")):
        assert ": ran out of memory on Test card" in cli(command, "in", "-o", output, *options, status=1).stderr
    assert (tmp_path / "out" / "b.gpkg").exists()
    assert (tmp_path / "out.gpkg").exists()


def test_scenes_share_the_sessions_of_the_turbine_model(cli, tmp_path, machine, in_this_process):
    for east, name in enumerate("abc"):
        place = UTM | {"transform": UTM["transform"] @ Affine.translation(east * 9000, 0)}
        write_raster(tmp_path / f"{name}.tif", picture((128, 128), []), place=place)
    cli("run", "a.tif", "b.tif", "c.tif", "-o", "out", "--gpu")
    assert machine.started == 2


def test_the_commands_without_a_card(cli, tmp_path, machine):
    machine.cards = 0
    write_raster(tmp_path / "a.tif", picture((64, 64), []))
    assert "no NVIDIA card" in cli("detect", "a.tif", "--gpu", status=1).stderr
    assert not (tmp_path / "a.gpkg").exists()
    report = json.loads(cli("doctor", "--json").stdout)
    assert (report["cpu"], report["runtime"]) == ("ok", "onnxruntime-gpu 1")
    assert "no NVIDIA card" in cli("doctor", "--gpu", status=1).stdout


def test_the_real_runtime_without_a_card_does_not_take_the_cpu(tmp_path):
    model = write_model(tmp_path / "m.onnx")
    with warnings.catch_warnings(action="ignore"), pytest.raises(InstallationError, match="CUDA failed"):
        runtime.gpu_session(model, model.read_bytes(), device=200)


def test_on_a_real_card(tmp_path):
    try:
        runtime.check_gpu(0)
    except InstallationError as error:
        pytest.skip(f"needs a CUDA card: {error}")
    assert_finds_all(tmp_path, DetectSettings(model=write_model(tmp_path / "m.onnx"), gpu=0))
    assert len(load_detector(DetectSettings(gpu=0)).stages) == 2
