"""The shipped model, on rendered farms."""

from base64 import b64decode

import numpy as np
import onnx
import onnxruntime
import pytest

from rspipe.core import boxes
from rspipe.core.errors import InputError
from rspipe.detection import graphs
from rspipe.detection.detector import load_detector
from rspipe.detection.spec import INT8_KEYS
from rspipe.io.geotiff import write_geotiff
from rspipe.settings.detection import DetectSettings
from rspipe.settings.preprocessing import WriteSettings
from rspipe.simulation.render import Light
from rspipe.simulation.turbine import TurbineType
from rspipe.training.export import export
from rspipe.training.turbines.int8 import add_int8
from rspipe.turbines import strips
from rspipe.turbines.find import find_turbines
from rspipe.turbines.key_points import MAP_OF_POINT, read_key_points
from rspipe.turbines.screen import has_data, local_contrast
from tests.support.farms import farm

LARGE = TurbineType(90, 50, 2.3, 3.6, 11, 0.75, red_tips=False)
SMALL = TurbineType(25, 11, 1.2, 1.4, 4.5, 0.75, red_tips=False)
LIGHT = Light(50, 160, 14, 100)
FEET = [(200, 330), (420, 300), (640, 350), (300, 660), (560, 690)]


@pytest.fixture(scope="module")
def detector():
    return load_detector(DetectSettings())


def find(image, detector, **settings):
    return find_turbines(image, detector, DetectSettings(**settings)).boxes


@pytest.mark.parametrize(
    "scene",
    [
        {"light": LIGHT},
        {"light": LIGHT, "landscape": "snow"},
        {"light": LIGHT, "slope": (0.1, -0.24)},
        {"light": Light(74, 180, 8, 280), "feet": [(150, 700), (390, 720), (620, 690)]},
    ],
    ids=["plain", "snow", "slope", "low sun"],
)
def test_each_turbine_is_found_once_and_measured(detector, scene):
    truth = farm(**{"feet": FEET, "kind": LARGE} | scene)
    found = find(truth.image, detector)
    rows, apart_m = truth.match(found)
    assert sorted(rows) == list(range(len(found)))
    assert np.median(apart_m) < 3
    assert found["hub_height_m"].median() == pytest.approx(90, rel=0.05)
    assert found["rotor_diameter_m"].median() == pytest.approx(100, rel=0.1)
    assert np.median(boxes.iou(boxes.corners_of(found.geometry.to_numpy()[rows]), truth.corners)) > 0.65


def test_what_falls_short_of_the_confidence_is_a_weak_sighting_and_no_box(detector):
    image = farm(FEET[:2], LARGE, LIGHT).image
    sure = find(image, detector)
    found = find_turbines(image, detector, DetectSettings(confidence=1))
    assert (len(sure), len(found.boxes)) == (2, 0)
    assert all(np.isclose(found.weak["lon"], lon, rtol=0, atol=1e-5).any() for lon in sure["lon"])


def test_small_turbines_30_m_apart_stay_apart(detector):
    truth = farm([(80 + 38 * step, 200) for step in range(7)], SMALL, LIGHT, side=384, landscape="desert")
    assert sorted(truth.match(find(truth.image, detector), within_m=8)[0]) == list(range(7))


def test_a_size_is_empty_where_the_shadow_is_cut_or_contradicts_the_sun(detector):
    cut = find(farm([(200, 75)], LARGE, LIGHT, side=384).image, detector)
    other_sun = find(farm([(250, 300)], LARGE, LIGHT, side=384, sun_azimuth_deg=200).image, detector)
    for found in (cut, other_sun):
        assert found[["hub_height_m", "rotor_diameter_m"]].isna().to_numpy().tolist() == [[True, True]]


def test_threads_tiles_and_an_exhaustive_scan_find_the_same_turbines(detector):
    truth = farm(FEET, LARGE, LIGHT)
    assert find(truth.image, detector, threads=1).equals(find(truth.image, detector, threads=3, batch=2))
    for settings in ({"tile_size": 192}, {"exhaustive": True}):
        found = find(truth.image, detector, **settings)
        assert sorted(truth.match(found, within_m=4)[0]) == list(range(len(found)))


def test_reflectance_without_data_is_an_error(detector):
    image = farm([], LARGE, LIGHT, side=128).image
    assert find(image, detector).empty
    image.pixels[:] = 0
    with pytest.raises(InputError, match="no valid pixels"):
        find(image, detector)


def test_int8_finds_the_same_turbines_and_cannot_overflow_a_processor_without_vnni(tmp_path):
    write_geotiff(farm(FEET, LARGE, LIGHT).image, tmp_path / "farm.tif", WriteSettings())
    facts = export("turbines", tmp_path / "new.onnx", int8_tiles=tmp_path / "farm.tif")
    assert (facts["boxes"], facts["found_again"], facts["added"]) == (5, 5, 0)
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "new.onnx").metadata_props}
    quick, exact = (load_detector(DetectSettings(tmp_path / "new.onnx", fp16=half)).stages for half in (None, False))
    for key, rounded, original in zip(INT8_KEYS, quick, exact, strict=True):
        noise = np.random.default_rng(0).normal(size=[size or 64 for size in original.shape]).astype(np.float32)
        assert 0 < np.abs(rounded.run(noise) - original.run(noise)).mean() < 0.5
        tensors = map(onnx.numpy_helper.to_array, onnx.load_from_string(b64decode(metadata[key])).graph.initializer)
        assert 2 * 255 * max(int(np.abs(each).max()) for each in tensors if each.dtype == np.int8) < 2**15


@pytest.mark.parametrize("most_error", [0.35, 1e-4])
def test_a_model_gets_int8_copies_unless_they_are_inexact(monkeypatch, most_error):
    monkeypatch.setattr("rspipe.training.turbines.int8._PICTURES", 16 if most_error > 0.1 else 2)
    monkeypatch.setattr("rspipe.training.turbines.int8._MOST_ERRORS", (0.15, most_error))
    model = onnx.load(DetectSettings().model_path)
    add_int8(model, 1.6)
    assert [key in {entry.key for entry in model.metadata_props} for key in INT8_KEYS] == [most_error > 0.1] * 2


def test_the_graphs_for_a_card_give_what_the_cpu_gives():
    detector = load_detector(DetectSettings(fp16=False))
    halves = graphs.stages(graphs.for_cuda(DetectSettings().model_path, fp16=True, take_bytes=False))
    for stage, half in zip(detector.stages, halves, strict=True):
        noise = np.random.default_rng(0).normal(size=[size or 64 for size in stage.shape]).astype(np.float32)
        found = onnxruntime.InferenceSession(half, providers=["CPUExecutionProvider"]).run(None, stage.feed(noise))
        assert all(np.abs(one - other).max() < 0.1 for one, other in zip(found, stage.run_all(noise), strict=True))


def test_local_contrast_ignores_gain_and_bit_depth_and_pixels_without_data():
    grey = np.random.default_rng(0).integers(80, 120, (128, 128), np.uint8)
    grey[:, :40], grey[60:62, 60:100] = 0, 0
    known = has_data(grey)
    contrast = local_contrast(grey, known)
    assert local_contrast(grey * np.uint16(4), known) == pytest.approx(contrast, abs=1e-3)
    assert not contrast[:, :40].any()
    assert abs(contrast[:, 44:52].mean()) < 0.1
    assert contrast[60, 80] < -2  # a black shadow is data


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_point_in_a_strip_leads_back_to_its_place(mirrored):
    pixels, origin = np.zeros((400, 400, 3), np.uint8), np.array([100.0, 300.0])
    pixels[195:205, 215:225] = 255
    axes = strips.axes(np.array([1.0, -1.0]), 0.8, mirrored)
    middle = np.argwhere(strips.cut_strip(pixels, origin, axes)[..., 0] > 127).mean(axis=0) + 0.5
    assert origin + strips.cell_to_metres(middle / strips.CELL - 0.5) @ axes == pytest.approx((220, 200), abs=1)


def test_three_tips_come_from_one_heat_map_even_where_two_coincide():
    maps = np.zeros((5, 48, 24))
    maps[:, 10, 5], maps[:, 30, 7:9] = 2 / 3, 1 / 6
    cells, sure = read_key_points(maps)
    tips = np.equal(MAP_OF_POINT, 3)
    assert sorted(cells[tips].round(3).tolist()) == [[10, 5], [10, 5], [30, 7.5]]
    assert sure[tips].min() > 0.7
