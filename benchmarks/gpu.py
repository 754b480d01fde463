"""The shipped models on a CUDA card beside the CPU, through `rspipe detect`: `python -m benchmarks.gpu [THREADS]`.

The image is a mosaic of real pictures, 8,000 pixels a side. Times are of the whole command, with its start.
"""

import sys
from pathlib import Path

import cv2
import geopandas
import numpy as np
from scipy.spatial import KDTree

from benchmarks.support import DATA, print_row, rspipe, scratch

PICTURES = {"turbines": "turbines-usa", "objects": "nwpu-vhr10", "dota": "dota"}
DEVICES = {
    "CPU": ("--fp32",),
    "Card": ("--gpu", 0),
    "Card, --batch 1": ("--gpu", 0, "--batch", 1),
    "Card, --fp32": ("--gpu", 0, "--fp32"),
}
CELL, CELLS, SAME_PX = 400, 20, 2


def mosaic(source: str, path: Path) -> Path:
    pictures = (cv2.imread(str(each)) for each in sorted((DATA / source / "images").iterdir()))
    cells = [picture[:CELL, :CELL] for picture in pictures if min(picture.shape[:2]) >= CELL]
    rows = np.arange(CELLS**2).reshape(CELLS, CELLS) % len(cells)
    cv2.imwrite(str(path), np.vstack([np.hstack([cells[index] for index in row]) for row in rows]))
    return path


def compare(model: str, folder: Path, threads: str) -> None:
    image, found = mosaic(PICTURES[model], folder / "mosaic.tif"), []
    for name, words in DEVICES.items():
        output = folder / f"{len(found)}.gpkg"
        cost = rspipe("detect", image, "--model", model, "--threads", threads, "-o", output, "-q", *words)
        boxes = geopandas.read_file(output, layer="detections")
        found.append((boxes.centroid.get_coordinates().to_numpy(), boxes["confidence"].to_numpy()))
        (places, confidence), (cpu_places, cpu_confidence) = found[-1], found[0]
        apart, nearest = KDTree(places).query(cpu_places)
        change = np.abs(confidence[nearest] - cpu_confidence)[apart < SAME_PX]
        print_row(model, name, f"{cost.wall_s:.1f} s", len(boxes), len(change), f"{np.quantile(change, 0.99):.3f}")


if __name__ == "__main__":
    print_row("Model", "On", "Time", "Boxes", "The CPU's, within 2 px", "Change of confidence, 99% under", header=True)
    for model in PICTURES:
        with scratch() as folder:
            compare(model, folder, (sys.argv[1:] or ["16"])[0])
