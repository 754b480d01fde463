"""Histories over three dates of simulated products: one with an error in its RPCs, and one cloudy.

python -m benchmarks.change [FOLDER [SEEDS]]

FOLDER keeps the scenes, which take longer to make than to search. A history is `right` if it is what the rules of
`change` give where the truth's own mask says which places were clear. It is `cautious` if it differs from that only in
whether the cloudy date was used, as happens beside a cloud or in a thin shadow.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import geopandas
import pandas as pd
import rasterio

from benchmarks.support import DATA, print_row, rspipe, scratch, simulate
from benchmarks.turbines import IOWA, NWPU, subset

TIMES = ("2019-09-20T05:10:00", "2020-06-15T05:20:00", "2021-10-05T05:15:00")
PHOTOGRAPHS, DRAWN = 20, 40
STOOD = ((1, 1, 1), (0, 1, 1), (1, 1, 0), (1, 1, 1), (0, 0, 1), (1, 0, 0))
"""On which dates a site has its turbine, in turn."""

_NEAR_M, _AROUND_PX = 40, 60
_KINDS = ("right", "cautious", "wrong", "gone by cloud", "false objects")


def history(stood: list[bool]) -> str | None:
    """The `change` of a turbine that was there, or not, on each date that saw its place."""
    if not any(stood):
        return None
    return "gone" if not stood[-1] else "new" if not stood[0] else "standing" if len(stood) > 1 else "unknown"


def scenes_of(folder: Path, seed: int, temporary: Path) -> list[Path]:
    """Which date is the cloudy one goes round with the seed."""
    sites = subset((DATA / "turbines-naip-iowa/images").glob(IOWA), temporary / "sites")
    grounds = subset((DATA / "nwpu-vhr10/images").glob(NWPU), temporary / "grounds")
    same = {"seed": seed, "turbines": PHOTOGRAPHS, "drawn": DRAWN, "turbine_photos": sites, "backgrounds": grounds}
    scenes = []
    for date, time in enumerate(TIMES):
        omit = tuple(site for site in range(PHOTOGRAPHS + DRAWN) if not STOOD[site % len(STOOD)][date])
        fault = ({"cloud": 0.35}, {"rpc_error": (40, -30)}, {})[(date - seed) % len(TIMES)]
        scenes.append(simulate(folder / f"{seed}-{date}", time=time, omit=omit, **same, **fault))
    return scenes


def truth_of(scenes: list[Path], cloudy: int) -> geopandas.GeoDataFrame:
    """Each turbine once, and whether its place is `hidden` on the cloudy date, by the simulator's own test."""
    epsg = json.loads((scenes[0] / "truth/scene.json").read_text())["epsg"]
    tables = [geopandas.read_file(scene / "truth/turbines.geojson").to_crs(epsg) for scene in scenes]
    tables = [table.assign(part=table.groupby("site").cumcount()) for table in tables]
    truth = pd.concat(tables).drop_duplicates(["site", "part"]).reset_index(drop=True)
    with rasterio.open(scenes[cloudy] / "truth/clouds.tif") as file:
        mask, pixels = file.read(1), [file.index(point.x, point.y) for point in truth.centroid]
    around = (mask[row - _AROUND_PX : row + _AROUND_PX, col - _AROUND_PX : col + _AROUND_PX] for row, col in pixels)
    return truth.assign(hidden=[(each != 1).any() for each in around])


def judge(folder: Path, seed: int) -> Counter:
    with scratch() as temporary:
        scenes, cloudy, output = scenes_of(folder, seed, temporary), seed % len(TIMES), folder / f"{seed}-run"
    shutil.rmtree(output, ignore_errors=True)
    rspipe("run", *(scene / "product" for scene in scenes), "--dem", scenes[0] / "dem.tif", "-o", output, "-q")
    truth, found = truth_of(scenes, cloudy), geopandas.read_file(output / "detections.gpkg", layer="detections")
    feet, counts = geopandas.GeoSeries.from_xy(found["lon"], found["lat"], crs=4326).to_crs(truth.crs), Counter()
    rows, turbines = truth.sindex.nearest(feet, return_all=False, max_distance=_NEAR_M)
    counts["false objects"] = len(found) - len(rows)
    for number, turbine in truth.iterrows():
        stood = list(STOOD[turbine["site"] % len(STOOD)])
        answers = [history(stood), history(stood[:cloudy] + stood[cloudy + 1 :])]
        given = "+".join(found["change"].iloc[rows[turbines == number]]) or None
        kind = "right" if given == answers[turbine["hidden"]] else "cautious" if given in answers else "wrong"
        counts[kind] += bool(given or answers[turbine["hidden"]])  # One that no date could show has no history.
        counts["gone by cloud"] += bool(given == "gone" and stood[-1] and cloudy == len(TIMES) - 1)
        if kind != "right":
            print(
                f"{kind}: seed {seed}, site {turbine['site']}, {stood}, hidden: {turbine['hidden']}, {given}",
                file=sys.stderr,
            )
    return counts


def main(folder: Path, seeds: int) -> None:
    print_row("Seed", "Cloudy date", *(kind.capitalize() for kind in _KINDS), header=True)
    total = Counter()
    for seed in range(9000, 9000 + seeds):
        total.update(counts := judge(folder, seed))
        print_row(seed, seed % len(TIMES) + 1, *(counts[kind] for kind in _KINDS))
    print_row("All", "", *(total[kind] for kind in _KINDS))


if __name__ == "__main__":
    with scratch() as temporary:
        main(Path(sys.argv[1]) if sys.argv[1:] else temporary, int(sys.argv[2]) if sys.argv[2:] else 3)
