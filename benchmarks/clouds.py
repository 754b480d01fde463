"""`rspipe clouds` against the published masks of real tiles, and coverage against the truth of simulated scenes.

python -m benchmarks.clouds [FOLDER]     FOLDER keeps the simulated scenes for the next time
"""

import csv
import sys
import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import geometry_mask

from benchmarks.support import DATA, print_row, scratch, simulate
from rspipe import PreprocessSettings, mask_clouds, open_preprocessed
from rspipe.clouds.polygons import clear_ground
from rspipe.core.cloud_mask import CLEAR, CLOUD, SHADOW

TILES = sorted((DATA / "clouds" / "images").glob("*.tif"))
HELD_OUT = TILES[1::3]
JUNE, JANUARY = "2021-06-20T05:15:00", "2021-01-10T05:15:00"
SCENES = {
    "cloud": {"seed": 41, "cloud": 0.35},
    "cloud, again": {"seed": 42, "cloud": 0.35},
    "cloud, June": {"seed": 43, "cloud": 0.35, "time": JUNE},
    "cloud, AOD 0.7": {"seed": 44, "cloud": 0.35, "aod": 0.7},
    "cloud over desert": {"seed": 45, "cloud": 0.35, "backgrounds": "desert"},
    "cloud over snow": {"seed": 46, "cloud": 0.35, "snow": (), "time": JANUARY},
    "snow": {"seed": 47, "snow": ()},
    "snow, January": {"seed": 48, "snow": (), "time": JANUARY},
    "desert, June": {"seed": 49, "backgrounds": "desert", "time": JUNE},
}


def agreement(tile: Path, folder: Path) -> tuple[float, float]:
    """The share of a tile's pixels that agree with its published mask: on cloud or not, and on all three labels."""
    written = mask_clouds(tile, folder / tile.name, overwrite=True).output
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.open(written) as ours,
        rasterio.open(DATA / "clouds" / "masks" / tile.name) as theirs,
    ):
        found, truth = ours.read(1), theirs.read(1)
    return ((found == CLOUD) == (truth == CLOUD)).mean(), (found == truth).mean()


def covered(scene: Path) -> list[float]:
    """The shares of a simulated scene's clear ground, cloud and shadow that its coverage holds."""
    with open_preprocessed(scene / "product", PreprocessSettings(dem=scene / "dem.tif")) as image:
        footprint = image.footprint
        clear = clear_ground(image.acquisition.clouds, footprint)
    if not (scene / "truth" / "clouds.tif").exists():
        return [clear.area / footprint.area, np.nan, np.nan]
    with rasterio.open(scene / "truth" / "clouds.tif") as file:
        truth = file.read(1)
        seen, held = (geometry_mask([each], file.shape, file.transform, invert=True) for each in (footprint, clear))
    return [held[seen & (truth == label)].mean() for label in (CLEAR, CLOUD, SHADOW)]


def desert_photographs(folder: Path) -> Path:
    """Gobi and dry steppe, as the simulator takes its backgrounds."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for row in csv.DictReader((DATA / "turbines-china" / "index.csv").read_text().splitlines()):
        link = folder / "images" / row["image"]
        if row["region"] in ("hami", "ximeng", "wulanchabu") and not link.exists():
            link.symlink_to(DATA / "turbines-china" / "images" / row["image"])
    return folder


def main(folder: Path) -> None:
    shares = {tile: agreement(tile, folder) for tile in TILES}
    groups = {tile.stem: [tile] for tile in HELD_OUT}
    groups |= {"Every third": HELD_OUT, "Tuned on": [tile for tile in TILES if tile not in HELD_OUT]}
    print_row("Tiles", "Cloud or not", "All three labels", header=True)
    for name, tiles in groups.items():
        print_row(name, *(f"{share:.1%}" for share in np.mean([shares[tile] for tile in tiles], axis=0)))
    print_row("Scene", "Of the clear ground", "Of the cloud", "Of its shadow", header=True)
    for name, options in SCENES.items():
        desert = {"backgrounds": desert_photographs(folder / "desert")} if "backgrounds" in options else {}
        scene = simulate(folder / f"clouds-{options['seed']}", **options | desert)
        print_row(name, *(f"{share:.1%}" if np.isfinite(share) else "" for share in covered(scene)))


if __name__ == "__main__":
    with scratch() as temporary:
        main(Path(sys.argv[1]) if sys.argv[1:] else temporary)
