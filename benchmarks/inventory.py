"""A large inventory: merging it, adding a scene to it, and reviewing in it.

python -m benchmarks.inventory [SCENES]

Each place has 200 turbines and is seen on two dates, 25 m apart, so 1,000 scenes give 100,000 objects and 194,000
sightings: each date lacks 3% of them. A third of the scenes have clouds, with 5,000 points in their outlines. Each
sighting has a picture of 6 kB, so the full size needs 4 GB in TMPDIR.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

import rspipe
from benchmarks.support import print_row, scratch, timed
from rspipe.inventory.geopackage import changed_since, record
from tests.support.inventory import ORIGIN, execute, scene, turbines

_FARM = np.mgrid[:20, :10].reshape(2, -1).T * 450.0 - 4000
_ABSENT = 0.03
_MERGE = (
    "import sys, pathlib, rspipe.inventory.folder as f; print(f.update_folder(pathlib.Path(sys.argv[1]), []).summary)"
)


def write_scene(folder: Path, place: int, visit: int) -> None:
    """Places lie 10 km apart, so that each scene has neighbours to be matched with."""
    centre, rng = ORIGIN + 10_000 * np.array([place % 25 - 12, place // 25]), np.random.default_rng([place, visit])
    feet = centre + _FARM + np.random.default_rng(place).normal(0, 40, _FARM.shape)
    feet += 25 * visit + rng.normal(0, 2, feet.shape)
    feet = feet[rng.random(len(feet)) > _ABSENT]
    image = scene(f"GF2_PMS1_E{place:05}_{2021 + visit}0601_L1A0005{place:06}", f"{2021 + visit}-06-01", origin=centre)
    found = turbines(feet, rng.uniform(0.5, 1, len(feet)), image=image, shadow_deg=rng.uniform(-60, 60))
    features = {name: rng.random(len(feet)) for name in found.boxes if name.startswith(("glcm", "shadow", "image"))}
    found = replace(
        found, boxes=found.boxes.assign(**features), chips=dict.fromkeys(found.boxes["id"], rng.bytes(6000))
    )
    clouds = shapely.buffer(shapely.points(centre + rng.uniform(-5000, 5000, (150, 2))), 60, quad_segs=8)
    clear = image.footprint - shapely.union_all(clouds) if (place + visit) % 3 == 0 else image.footprint
    found = found.with_coverage(clear, proves_absence=True).with_weak(centre + rng.uniform(-5000, 5000, (30, 2)))
    rspipe.write_geopackage(found.with_facts({"recipe": {}}), folder / f"{image.name}.gpkg")


def in_process(what: str, times: int, step) -> None:
    costs = []
    for number in range(times):
        start = time.perf_counter(), time.process_time()
        step(number)
        costs.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    wall_ms, cpu_ms = 1000 * np.array(costs).T
    print_row(
        what,
        f"median {np.median(wall_ms):.0f} ms wall, {np.median(cpu_ms):.0f} CPU-ms; most {cpu_ms.max():.0f} CPU-ms",
        "",
    )


def measure(folder: Path, scenes: int) -> None:
    print_row("What", "Cost", "Result", header=True)
    merged, cost = folder / "detections.gpkg", timed(sys.executable, "-c", _MERGE, folder)
    print_row(f"Merging {scenes:,} scenes", cost, cost.stdout.strip())
    ids = np.random.default_rng(0).integers(1, scenes * len(_FARM) // 2, 20).tolist()
    in_process("A verdict", len(ids), lambda n: record(merged, ids[n], {"review": "confirmed"}, author="li"))

    def edit_and_collect(number: int) -> None:
        execute(merged, f"UPDATE detections SET review = 'false' WHERE fid = {number + 1}")
        changed_since(merged, 0)

    in_process("Finding an edit that QGIS saved", 3, edit_and_collect)
    for place, what in enumerate(["Adding one scene, and handing 23 verdicts back", "Adding one scene"]):
        write_scene(folder, place, 2)
        cost = timed(sys.executable, "-c", _MERGE, folder)
        print_row(what, cost, cost.stdout.strip())


def main(scenes: int) -> None:
    with scratch() as folder:
        for number in range(scenes):
            write_scene(folder, number // 2, number % 2)
        measure(folder, scenes)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
