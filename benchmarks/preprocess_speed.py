"""`run`, `preprocess` and its stages beside GDAL's programs: time and peak memory.

    python -m benchmarks.preprocess_speed [--size 0] [--scene FOLDER] [--release CHECKOUT] [--only run preprocess ...]

Needs conda-forge's GDAL on PATH. `--size 0` is a whole scene; `--scene` takes one that is simulated already.
`--release` also times `run` in another checkout of rspipe, with that checkout's models.
"""

import argparse
import functools
import json
import sys
import tarfile
from pathlib import Path

from isal import igzip

from benchmarks.support import Cost, print_row, rspipe, score, scratch, simulate, timed, tool

OPTIONS = "TILED=YES BIGTIFF=YES INTERLEAVE=BAND COMPRESS=ZSTD ZSTD_LEVEL=1 PREDICTOR=2 NUM_THREADS=ALL_CPUS"
GDAL_OUTPUT = [word for option in OPTIONS.split() for word in ("-co", option)]
GDAL_OUTPUT += ["-q", "--config", "GDAL_CACHEMAX", "1024"]


def compare(name: str, ours: Cost, theirs: Cost) -> None:
    print_row(name, ours, theirs, f"{theirs.wall_s / ours.wall_s:.2f}")


@functools.cache
def gdal(scene: Path) -> tuple[Cost, dict]:
    """What GDAL's programs take to preprocess the scene's folder, and how good that is."""
    with scratch() as work:
        return tool("peer_gdal", scene, work / "gdal.tif"), score(scene, work / "gdal.tif")


def packed(scene: Path, work: Path) -> Path:
    """The product as it is delivered."""
    with igzip.open(work / "product.tar.gz", "wb") as file, tarfile.open(fileobj=file, mode="w") as tar:
        tar.add(scene / "product", "product")
    return work / "product.tar.gz"


def run(scene: Path, work: Path, release: Path | None = None) -> None:
    words = "run", packed(scene, work), "--dem", scene / "dem.tif", "-q", "-o"
    ours = rspipe(*words, work / "ours")
    if release:
        for package in ("models", "pipelines"):
            (work / f"rspipe_{package}").symlink_to(release.resolve() / package)
        python = "env", f"PYTHONPATH={release.resolve()}:{work}", sys.executable, "-P"
        compare(f"run from .tar.gz, beside {release}", ours, timed(*python, "-m", "rspipe", *words, work / "release"))
    compare("run from .tar.gz, beside GDAL's preprocessing", ours, gdal(scene)[0])
    for output in sorted(work.glob("*/GF2*.gpkg")):
        print(output.parent.name, json.dumps(score(scene, output)))


def preprocess(scene: Path, work: Path) -> None:
    ours = rspipe("preprocess", scene / "product", "--dem", scene / "dem.tif", "-o", work / "ours.tif", "-q")
    compare("preprocess", ours, gdal(scene)[0])
    print("ours", json.dumps(score(scene, work / "ours.tif")))
    print("gdal", json.dumps(gdal(scene)[1]))


def archive(scene: Path, work: Path) -> None:
    options = "--dem", scene / "dem.tif", "-o", work / "ours.tif", "--overwrite", "-q"
    folder = rspipe("preprocess", scene / "product", *options)
    (work / "ours.tif").unlink()
    cost = rspipe("preprocess", packed(scene, work), *options)
    print_row("preprocess from .tar.gz", cost, "", f"{cost.wall_s - folder.wall_s:.1f} s more than from a folder")


def stages(scene: Path, work: Path) -> None:
    epsg = json.loads((scene / "truth" / "scene.json").read_text())["epsg"]
    for part, size in (("PAN", 0.8), ("MSS", 3.2)):
        image = next((scene / "product").glob(f"*-{part}1.tiff"))
        ours = rspipe("ortho", image, "--dem", scene / "dem.tif", "-o", work / f"{part}.tif", "-q")
        theirs = timed(
            "gdalwarp", "-rpc", "-t_srs", f"EPSG:{epsg}", "-to", f"RPC_DEM={scene / 'truth/dem_above_ellipsoid.tif'}",
            "-et", 0.125, "-tr", size, size, "-tap", "-r", "cubic", "-multi", "-wo", "NUM_THREADS=ALL_CPUS",
            "-wm", 1024, *GDAL_OUTPUT, image, work / f"gdal-{part}.tif",
        )  # fmt: skip
        compare(f"ortho, {part}", ours, theirs)
    pair = work / "PAN.tif", work / "MSS.tif"
    ours = rspipe("pansharpen", *pair, "-o", work / "ours.tif", "-q")
    weights = [word for weight in (0.07, 0.14, 0.30, 0.49) for word in ("-w", weight)]
    timed("gdal_pansharpen", *pair, work / "fused.vrt", "-of", "VRT", *weights, "-threads", "ALL_CPUS", "-q")
    compare("pansharpen", ours, timed("gdal_translate", *GDAL_OUTPUT, work / "fused.vrt", work / "gdal.tif"))


def correct(scene: Path, work: Path) -> None:
    for part in ("PAN", "MSS"):
        image = next((scene / "product").glob(f"*-{part}1.tiff"))
        ours = rspipe("correct", image, "--dem", scene / "dem.tif", "-o", work / f"{part}.tif", "-q")
        tiles = "-co", "BLOCKXSIZE=512", "-co", "BLOCKYSIZE=512"
        theirs = timed("gdal_translate", "-scale", 150, 600, 200, 3000, *GDAL_OUTPUT, *tiles, image, work / "gdal.tif")
        compare(f"correct, {part}", ours, theirs)


def main() -> None:
    topics = {topic.__name__: topic for topic in (run, preprocess, archive, stages, correct)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--scene", type=Path)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--only", nargs="+", choices=topics, default=list(topics))
    arguments = parser.parse_args()
    topics["run"] = functools.partial(run, release=arguments.release)
    with scratch() as folder:
        scene = arguments.scene or simulate(folder, size=arguments.size, seed=100)
        print_row("Work", "rspipe", "The other", "Times as fast", header=True)
        for name in arguments.only:
            with scratch() as work:
                topics[name](scene, work)


if __name__ == "__main__":
    main()
