"""What the benchmarks share: timing a command, and the independent simulator, scorer and baseline in ../shared."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"


@dataclass(frozen=True)
class Cost:
    """What a command took, with the processes that it waited for, and what it printed."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s wall, {self.cpu_s:.1f} CPU-s, {self.peak_mb:.0f} MB"


def timed(*command: object) -> Cost:
    """Run a command, which must succeed. Needs Linux, for the peak memory."""
    os.sync()  # or it would pay for writing out the previous command's file
    # Through a small process, because a child's peak memory starts from its parent's.
    cost = subprocess.check_output([sys.executable, "-I", __file__, *map(str, command)])
    return Cost(*json.loads(cost))


def rspipe(*arguments: object) -> Cost:
    """Run `rspipe ARGUMENTS...` in a process of its own."""
    return timed(sys.executable, "-m", "rspipe", *arguments)


def tool(name: str, *arguments: object) -> Cost:
    """Run one of ../shared/tools: simulate_gf2, score or peer_gdal (which needs GDAL's programs on PATH)."""
    return timed(sys.executable, SHARED / "tools" / f"{name}.py", *arguments)


def simulate(folder: Path, **options: object) -> Path:
    """A simulated scene in `folder`, unless one is there. `mss_error=(1, 2)` stands for `--mss-error 1 2`."""
    if not (folder / "truth" / "scene.json").exists():
        words = []
        for name, value in options.items():
            words += [f"--{name.replace('_', '-')}", *(value if isinstance(value, tuple) else [value])]
        tool("simulate_gf2", folder, *words)
    return folder


def score(scene: Path, output: Path) -> dict:
    """How a raster or a GeoPackage compares with the truth of a simulated scene."""
    return json.loads(tool("score", scene, output).stdout)


def subset(pictures: Iterable[Path], folder: Path) -> Path:
    """A copy of some pictures, and of their labels if they have any."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    for picture in pictures:
        shutil.copyfile(picture, folder / "images" / picture.name)
        if (labels := picture.parents[1] / "labels" / f"{picture.stem}.txt").exists():
            shutil.copyfile(labels, folder / "labels" / labels.name)
    return folder


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is removed afterwards. TMPDIR says where; a whole scene needs about 20 GB."""
    with tempfile.TemporaryDirectory(prefix="rspipe-benchmark-") as folder:
        yield Path(folder)


def made(home: Path, make: Callable[[Path, int], None], count: int) -> Path:
    """The folder in `home` that `make(folder, count)` has filled, now or on an earlier occasion."""
    folder = home.absolute() / f"{make.__name__}-{count}"
    if not (finished := folder.with_suffix(".made")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder, count)
        finished.touch()
    return folder


def print_row(*cells: object, header: bool = False) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))


def _measure(command: list[str]) -> None:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    wall_s, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, done.stdout]))
    sys.exit(done.returncode)


if __name__ == "__main__":
    _measure(sys.argv[1:])
