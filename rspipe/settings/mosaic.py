"""Settings of a mosaic of rasters, or of an export of boxes."""

from dataclasses import dataclass

from rspipe.core.errors import SettingError
from rspipe.settings.preprocessing import Compression
from rspipe.settings.regions import RegionSettings


@dataclass(frozen=True)
class MosaicSettings(RegionSettings):
    """The grid and encoding of a mosaic.

    Attributes:
        crs: Anything that PROJ understands. None: the commonest among rasters, and degrees for boxes.
        resolution: The pixel size in metres. None: the finest in that CRS.
        compress: How a GeoTIFF is compressed.
        points: Export each object as a point at its position, not as a box.
    """

    crs: str | None = None
    resolution: float | None = None
    compress: Compression = "zstd"
    points: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resolution is not None and not 0.001 <= self.resolution <= 10_000:
            raise SettingError(f"--resolution is in metres, from 0.001 to 10000, not {self.resolution}")
