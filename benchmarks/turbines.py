"""How well a model finds and measures turbines: `python -m benchmarks.turbines [--model FILE] [PART...]`.

photos    real turbines, and real ground without any
products  real photographs in simulated GF-2 products, by default and by each route of the turbine paper's Table 4
drawn     the independent simulator's own turbines: their sizes, on snow, and under a low sun
slopes    sizes on sloping ground, from rspipe's renderer
screen    what the screen's threshold loses beside --exhaustive, on real turbines

All of it is test data, which the recipe does not name and no tuning may see.
"""

import argparse
import json
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import cv2
import geopandas
import numpy as np
from scipy.spatial import KDTree

from benchmarks.support import DATA, print_row, rspipe, score, scratch, simulate, subset, tool
from rspipe import detect
from rspipe.core import boxes
from rspipe.core.ground import geocentric_m
from rspipe.detection.detector import load_detector
from rspipe.scene.search import Timings, search
from rspipe.settings.detection import DetectSettings
from rspipe.settings.training import recipe_path
from rspipe.simulation.render import Light
from rspipe.simulation.turbine import TurbineType
from tests.support.farms import farm

IOWA, NWPU = "m_41094*", "*[16].jpg"
TURBINE_SETS = (
    ("China, 2 m", "turbines-china", 2),
    ("USA, 1 m", "turbines-usa", 1),
    ("Iowa, 1 m", "turbines-naip-iowa", 1),
)
EMPTY_SETS = (
    ("Countryside, 1 m", "countryside", "1m_*[01].jpg", 1),
    ("Countryside, 2 m", "countryside", "2m_*[01].jpg", 2),
    ("DOTA, 0.5 m", "dota", "*[01].jpg", 0.5),
    ("NWPU", "nwpu-vhr10", NWPU, 0.8),
    ("A GF-2 tile with a pylon", "gf2-hami-pylon", "*.tif", None),
)
CONDITIONS = ((0.05, "2021-06-20T04:50:00"), (0.3, "2020-10-05T05:15:00"), (0.6, "2022-03-10T05:00:00"))
SIZES = ["hub_height_m", "rotor_diameter_m"]


def held_out(source: str, folder: Path) -> Path:
    """A copy of the photos of turbines that neither training nor validation names."""
    files = (recipe_path("turbines").with_name(f"turbines-{part}.json") for part in ("real", "validation"))
    used = {name for file in files for name in json.loads(file.read_text())}
    return subset((path for path in (DATA / source / "images").iterdir() if path.name not in used), folder / source)


def scored(copy: Path, settings: DetectSettings) -> dict[str, dict]:
    detect(copy / "images", copy / "found.gpkg", settings, overwrite=True)
    return json.loads(tool("score_photos", copy, copy / "found.gpkg").stdout)


def print_counts(name: str, counts: dict) -> None:
    found, false, missed = counts["tp"], counts["fp"], counts["fn"]
    print_row(name, found + missed, found, false, f"{found / (found + false + missed):.3f}")


def photos(model: str, folder: Path) -> None:
    print_row("Real photographs", "Turbines", "Found", "False", "Accuracy", header=True)
    for name, source, resolution_m in TURBINE_SETS:
        for kind, counts in scored(held_out(source, folder), DetectSettings(model, resolution_m=resolution_m)).items():
            print_counts(f"{name}, {kind}", counts)
    print_row("Without turbines", "km2", "False", "Of those, from 0.8", header=True)
    for index, (name, source, pattern, resolution_m) in enumerate(EMPTY_SETS):
        images = subset((DATA / source).rglob(pattern), folder / str(index)) / "images"
        found = detect(images, folder / f"{index}.gpkg", DetectSettings(model, resolution_m=resolution_m)).boxes
        pixels = sum(cv2.imread(str(path), 0).size for path in images.glob("*.jpg"))
        print_row(
            name, f"{pixels * (resolution_m or 0) ** 2 / 1e6:.0f}", len(found), (found["confidence"] >= 0.8).sum()
        )


def screen(model: str, folder: Path) -> None:
    """A small image also gets its fainter peaks verified, which is turned off here as if it were a whole scene."""
    print_row("Real turbines", "--exhaustive finds", "The screen's threshold finds", header=True)
    for name, source, resolution_m in TURBINE_SETS:
        copy = held_out(source, folder)
        everything = scored(copy, DetectSettings(model, resolution_m=resolution_m, exhaustive=True))
        with patch("rspipe.turbines.search._FEWEST_VERIFIED", 0):
            for kind, counts in scored(copy, DetectSettings(model, resolution_m=resolution_m)).items():
                print_row(f"{name}, {kind}", everything[kind]["tp"], counts["tp"])


def run(scene: Path, model: str, *words: str) -> Path:
    out = scene / "out"
    rspipe(
        "run", scene / "product", "-o", out, "--dem", scene / "dem.tif", "--model", model, "-q", "--overwrite", *words
    )
    return next(out.glob("GF2*.gpkg"))


def products(model: str, folder: Path) -> None:
    sites = subset((DATA / "turbines-naip-iowa/images").glob(IOWA), folder / "sites")
    grounds = subset((DATA / "nwpu-vhr10/images").glob(NWPU), folder / "grounds")
    routes = {
        "Default": (),
        "Counts, no rules": ("--pipeline", "paper-counts"),
        "Reflectance, no rules": ("--pipeline", "paper-reflectance"),
        "Reflectance, the paper's rules": ("--pipeline", "paper"),
    }
    totals = {name: Counter() for name in routes}
    for seed, (aod, time) in enumerate(CONDITIONS, 7000):
        options = {"turbine_photos": sites, "backgrounds": grounds, "turbines": 100, "aod": aod, "time": time}
        scene = simulate(folder / "scene", size=6144, seed=seed, **options)
        for name, words in routes.items():
            totals[name].update(score(scene, run(scene, model, *words)))
        shutil.rmtree(scene)
    print_row("Simulated products", "Turbines", "Found", "False", "Accuracy", header=True)
    for name, total in totals.items():
        print_counts(name, total)


def print_sizes(name: str, apart_m: np.ndarray, found: np.ndarray, true: np.ndarray) -> None:
    """For the turbines that were found: the median errors, and how many have each size."""
    errors = [np.abs(each[np.isfinite(each)]) for each in (found / true - 1).T]
    cells = [f"{100 * np.median(each):.1f}% ({len(each)})" if len(each) else "" for each in errors]
    print_row(name, len(apart_m), f"{np.median(apart_m):.1f} m", *cells)


def drawn(model: str, folder: Path) -> None:
    grounds = subset((DATA / "nwpu-vhr10/images").glob(NWPU), folder / "grounds")
    cases = {"Level": {}, "Snow": {"snow": ()}, "Sun 16 degrees high": {"time": "2020-12-21T03:50:00"}}
    for seed, (name, options) in enumerate(cases.items(), 7100):
        scene = simulate(folder / str(seed), seed=seed, turbines=0, drawn=30, relief=0, backgrounds=grounds, **options)
        output = run(scene, model)
        print_counts(name, score(scene, output))
        truth = geopandas.read_file(scene / "truth/turbines.geojson")
        found = geopandas.read_file(output, layer="detections").reindex(columns=["lon", "lat", *SIZES])
        apart_m, rows = KDTree(geocentric_m(found[["lon", "lat"]].to_numpy())).query(
            geocentric_m(truth[["lon", "lat"]].to_numpy())
        )
        near = apart_m < 25
        print_sizes(name, apart_m[near], found[SIZES].to_numpy(float)[rows[near]], truth[SIZES].to_numpy()[near])


def slopes(model: str, folder: Path, first_seed: int = 7200) -> None:
    """Farms of 9 turbines, on ground that rises in any direction, under any sun from 25 to 70 degrees high."""
    settings = DetectSettings(model)
    detector, feet = load_detector(settings), np.mgrid[300:1000:300, 300:1000:300].reshape(2, -1).T
    print_row("Slope, of 54 turbines", "Found", "Foot", "Hub (measured)", "Rotor (measured)", header=True)
    for degrees in (0, 8, 15):
        rows, overlaps = [], []
        for seed in range(first_seed + 10 * degrees, first_seed + 10 * degrees + 6):
            rng = np.random.default_rng(seed)
            kind, light = TurbineType.random(rng), Light(*rng.uniform((20, 0, 0, 0), (65, 360, 25, 360)))
            rise = np.tan(np.radians(degrees)) * np.exp(2j * np.pi * rng.random())
            landscape = ("steppe", "desert", "mountains")[seed % 3]
            truth = farm(feet, kind, light, side=1200, landscape=landscape, slope=(rise.real, rise.imag), seed=seed)
            found = search(truth.image, detector, settings, Timings()).boxes
            nearest, apart_m = truth.match(found)
            found, near = found.iloc[nearest[nearest >= 0]], nearest >= 0
            sizes = found.reindex(columns=SIZES).to_numpy(float) / (kind.hub_height_m, 2 * kind.blade_m)
            rows.append(np.column_stack([apart_m[near], sizes]))
            overlaps += list(boxes.iou(boxes.corners_of(found.geometry.to_numpy()), truth.corners[near]))
        table = np.vstack(rows)
        print_sizes(f"{degrees} degrees, box IoU {np.median(overlaps):.2f}", table[:, 0], table[:, 1:], np.ones(2))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (photos, products, drawn, slopes, screen)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default="turbines")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with scratch() as folder:
            parts[part](arguments.model, folder)
            print()
