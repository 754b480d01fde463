"""The CPU time of each stage of `preprocess`, summed over its threads.

python -m benchmarks.preprocess_profile [--size 0] [--scene FOLDER]
"""

import argparse
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.support import print_row, scratch, simulate
from rspipe.fusion.sharpened import _Sharpened
from rspipe.geometry.orthoimage import Ortho
from rspipe.geometry.read_ahead import ReadAhead
from rspipe.io import geotiff
from rspipe.radiometry.reflectance import Reflectance
from rspipe.scene.preprocess import open_preprocessed
from rspipe.settings.preprocessing import PreprocessSettings

STAGES = {
    "Reading the product": (ReadAhead, "read"),
    "Resampling onto the map": (Ortho, "read"),
    "Correction": (Reflectance, "read"),
    "Fusion": (_Sharpened, "read"),
    "Predictor and ZSTD": (geotiff, "encode"),
    "Writing": (geotiff, "write_tiles"),
}


class _Inside(threading.local):
    """The time that this thread has spent in stages so far."""

    seconds = 0.0


def counted(function: Callable, stage: str, seconds: Counter, inside: _Inside) -> Callable:
    """`function`, which adds its time to its stage, less that of the stages that it calls."""

    def timed(*arguments: object) -> object:
        start = time.thread_time() - inside.seconds
        result = function(*arguments)
        own = time.thread_time() - inside.seconds - start
        inside.seconds += own
        seconds[stage] += own
        return result

    return timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--scene", type=Path)
    arguments = parser.parse_args()
    with scratch() as folder:
        scene = arguments.scene or simulate(folder, size=arguments.size, seed=100)
        with open_preprocessed(scene / "product", PreprocessSettings(dem=scene / "dem.tif")) as image:
            seconds, inside = Counter({"Start-up and estimates": time.process_time()}), _Inside()
            for stage, (owner, name) in STAGES.items():
                setattr(owner, name, counted(getattr(owner, name), stage, seconds, inside))
            geotiff.write_geotiff(image, folder / "out.tif")
        seconds["Overviews and the rest"] = time.process_time() - seconds.total()
    print_row("Stage", "CPU-s", "Share", header=True)
    for stage, own in seconds.most_common():
        print_row(stage, f"{own:.1f}", f"{own / seconds.total():.0%}")


if __name__ == "__main__":
    main()
