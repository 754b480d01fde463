"""Settings of `rspipe tile`."""

from dataclasses import dataclass

from rspipe.core.errors import SettingError
from rspipe.settings.preprocessing import Compression

SPLIT_BY = ("auto", "scene", "block")
FORMATS = ("dota", "yolo")


@dataclass(frozen=True)
class TileSettings:
    """How rasters are cut.

    Attributes:
        size: A tile's side, in pixels.
        overlap: The least that neighbouring tiles share, in pixels; by default a fifth of a tile, as in R-YOLO.
        resolution_m: The tiles' pixel size on the ground; by default each raster's own.
        bands: The names of the rasters' bands in order, where the files do not have them.
        compress: How the GeoTIFFs are compressed.
        classes: What the labels' class numbers 0, 1, ... stand for.
        split: The shares of train, val and test.
        split_by: Whether a whole "scene" or a "block" of one goes to a split. "auto" takes scenes from ten up.
        background: The share of the tiles without objects that a training set keeps.
        seed: Decides the splits, and which background is kept.
        format: Of a training set: GeoTIFFs with "dota" text, or 8-bit pictures with "yolo" OBB labels.
    """

    size: int = 1024
    overlap: int | None = None
    resolution_m: float | None = None
    bands: tuple[str, ...] | None = None
    compress: Compression = "zstd"
    classes: tuple[str, ...] = ()
    split: tuple[float, ...] = (8, 1, 1)
    split_by: str = "auto"
    background: float = 1.0
    seed: int = 0
    format: str = "dota"

    def __post_init__(self) -> None:
        limits = {
            "--size": (self.size, 32, 8192),
            "--overlap": (self.overlap, 0, self.size * 3 // 4),
            "--resolution": (self.resolution_m, 0.001, 1000),
            "--background": (self.background, 0, 1),
            "--seed": (self.seed, 0, 2**32),
        }
        for option, (value, lowest, highest) in limits.items():
            if value is not None and not lowest <= value <= highest:
                raise SettingError(f"{option} must be from {lowest} to {highest}, not {value}")
        if len(self.split) != 3 or not all(0 <= share < 1e9 for share in self.split) or not any(self.split):
            raise SettingError("--split must be three shares for train, val and test, such as 8:1:1")
        if self.split_by not in SPLIT_BY:
            raise SettingError(f"--split-by must be one of {', '.join(SPLIT_BY)}, not {self.split_by!r}")
        if self.format not in FORMATS:
            raise SettingError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}")

    @property
    def step(self) -> int:
        """The most that one tile starts after the last, in pixels."""
        return self.size - (self.size // 5 if self.overlap is None else self.overlap)
