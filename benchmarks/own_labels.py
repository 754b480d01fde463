"""What about 50 verdicts do for the turbine model: `python -m benchmarks.own_labels [--model FILE] [--keep FOLDER]`.

The landscape is turbines-previews-china: blurred pictures of 2 to 6 m a pixel, which are all taken for 2 m. Every
second one is reviewed, with the published boxes for an analyst, and the others are the test. Elsewhere is the real test
photographs of benchmarks.turbines. Everything goes through the commands of docs/training.md.
"""

import argparse
import json
import warnings
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import geopandas
import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from benchmarks.support import DATA, print_row, rspipe, scratch, tool
from benchmarks.turbines import NWPU, TURBINE_SETS, held_out, subset
from rspipe.datasets.labels import read_labels
from tests.support.inventory import execute

RESOLUTION_M = 2


def detect(pictures: Path, model: object, resolution_m: float) -> Path:
    """Once for each model."""
    output = pictures / f"{Path(str(model)).stem}.gpkg"
    if not output.exists():
        rspipe("detect", pictures / "images", "--resolution", resolution_m, "--model", model, "-o", output, "-q")
    return output


def matched(pictures: Path, output: Path) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame]:
    """The boxes with `is_right`, and the published ones that none overlaps. They pair one to one."""
    found, labels = geopandas.read_file(output, layer="detections"), read_labels(pictures / "labels")
    truth = geopandas.GeoDataFrame({"scene": labels.scenes}, geometry=shapely.polygons(labels.corners * (1, -1)))
    shared = shapely.area(shapely.intersection(found.geometry.to_numpy()[:, None], truth.geometry.to_numpy()))
    shared *= found["scene"].to_numpy()[:, None] == labels.scenes
    boxes, turbines = linear_sum_assignment(shared, maximize=True)
    is_hit = shared[boxes, turbines] > 0
    return found.assign(is_right=np.isin(found.index, boxes[is_hit])), truth.drop(turbines[is_hit])


def review(pictures: Path, output: Path) -> str:
    """Give each box a verdict, and draw what was missed."""
    found, missed = matched(pictures, output)
    right = ", ".join(map(str, found["id"][found["is_right"]]))
    execute(output, f"UPDATE detections SET review = iif(id IN ({right}), 'confirmed', 'false')")
    with warnings.catch_warnings(action="ignore"):  # that plain pictures have no CRS
        missed.to_file(output, layer="detections", mode="a")
    return f"{found['is_right'].sum()} confirmed, {(~found['is_right']).sum()} false and {len(missed)} drawn"


def on_the_landscape(pictures: Path, model: object) -> Counter:
    found, missed = matched(pictures, detect(pictures, model, RESOLUTION_M))
    return Counter(tp=found["is_right"].sum(), fp=(~found["is_right"]).sum(), fn=len(missed))


def elsewhere(folder: Path, model: object) -> Counter:
    total = Counter()
    for _, source, resolution_m in TURBINE_SETS:
        copy = folder / source if (folder / source).exists() else held_out(source, folder)
        for counts in json.loads(tool("score_photos", copy, detect(copy, model, resolution_m)).stdout).values():
            total.update({name: counts[name] for name in ("tp", "fp", "fn")})
    return total


def in_towns(pictures: Path, model: object) -> Counter:
    return Counter(fp=len(geopandas.read_file(detect(pictures, model, 0.8), layer="detections")))


def main(model: str, folder: Path, threads: int) -> None:
    previews = sorted((DATA / "turbines-previews-china/images").iterdir())
    chosen = {"reviewed": previews[::2], "other": previews[1::2], "towns": (DATA / "nwpu-vhr10/images").glob(NWPU)}
    reviewed, other, towns = (
        folder / name if (folder / name).exists() else subset(paths, folder / name) for name, paths in chosen.items()
    )
    found, run = detect(reviewed, model, RESOLUTION_M), folder / "run"
    if not (run / "tuned.onnx").exists():
        print(review(reviewed, found), flush=True)
        cost = rspipe(
            "train", "turbines", "--weights", model, "--data", found, "-o", run, "--threads", threads, "--json"
        )
        print(f"Training: {cost}. {cost.stdout}")
    print_row("Pictures", "Model", "Turbines", "Missed", "False", "Accuracy", header=True)
    tests = ("Of that landscape", on_the_landscape, other), ("Elsewhere", elsewhere, folder), ("Towns", in_towns, towns)
    for name, count, pictures in tests:
        for when, each in (("before", model), ("after", run / "tuned.onnx")):
            n = count(pictures, each)
            print_row(name, when, n["tp"] + n["fn"], n["fn"], n["fp"], f"{n['tp'] / n.total():.3f}" if n["tp"] else "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="turbines")
    parser.add_argument("--keep", type=Path, help="Work in this folder, and use the results that are there.")
    parser.add_argument("--threads", type=int, default=2, help="To train on.")
    arguments = parser.parse_args()
    with nullcontext(arguments.keep) if arguments.keep else scratch() as folder:
        main(arguments.model, folder, arguments.threads)
