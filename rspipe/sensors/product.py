"""A scene that has been read: what every reader returns, and all that the stages know of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from rasterio.rpc import RPC
from rasterio.windows import Window, union

from rspipe.core.acquisition import Acquisition
from rspipe.core.camera import Camera
from rspipe.core.errors import InputError
from rspipe.core.grid import PLAIN, Grid
from rspipe.core.image import COLOURS, Image
from rspipe.io.raster import Raster, open_raster
from rspipe.io.raster_file import grid_of, open_dataset
from rspipe.io.raster_folder import RasterFiles
from rspipe.sensors.rpc import read_rpc_file, rpc_of


@dataclass(frozen=True)
class Part:
    """The panchromatic or the multispectral image of a product.

    Attributes:
        path: Stands for it in messages: its first file, or the metadata of an image that is missing.
        raster: Without files if the image is missing.
        count: Its number of bands.
        bands: Their names in the file's order. None leaves them to the file.
        camera: None for an image that is on a map already.
        rpc_file: Where the camera came from, if not from the image itself.
        rpc_is_derived: The image had no RPC, so this is the other image's, scaled. That can be 100 PAN pixels out.
        resolution_m: The sensor's nominal one.
    """

    path: Path
    raster: RasterFiles
    count: int
    bands: tuple[str, ...] | None = None
    camera: Camera | None = None
    rpc_file: Path | None = None
    rpc_is_derived: bool = False
    resolution_m: float | None = None

    @classmethod
    def of_tiles(cls, corners: Mapping[Path, tuple[int, int]], bands: Sequence[str] | None = None) -> Self:
        """The image whose files start at these columns and rows. The first is the top left one."""
        windows = []
        for path, corner in reversed(list(corners.items())):
            with open_dataset(path) as tile:
                if bands and tile.count != len(bands):
                    raise InputError(path, f"has {tile.count} bands, but its metadata lists {len(bands)}")
                windows.append(Window(*corner, tile.width, tile.height))
                count, first = tile.count, Grid(None, PLAIN, 0, 0) if tile.gcps[0] else grid_of(tile)
        grid = (first if first.crs else replace(first, transform=PLAIN)).window(union(*windows))
        raster = RasterFiles(path.stem, grid, tuple(corners), tuple(reversed(windows)))
        return cls(path, raster, count, tuple(bands) if bands else None)

    @classmethod
    def of_file(cls, path: Path, bands: Sequence[str] | None = None) -> Self:
        """The image in one file."""
        return cls.of_tiles({path: (0, 0)}, bands)

    @classmethod
    def missing(cls, metadata: Path, width: int, height: int, bands: Sequence[str]) -> Self:
        """An image of which only the metadata is at hand, which `info` can still describe."""
        raster = RasterFiles(metadata.stem, Grid(None, PLAIN, width, height), (), ())
        return cls(metadata, raster, len(bands), tuple(bands))

    def with_rpc(self, rpc: RPC | None, file: Path | None = None) -> Self:
        """This image with the camera that `rpc` describes, if there is one."""
        grid = self.raster.grid
        return replace(self, camera=Camera(rpc, grid.width, grid.height), rpc_file=file) if rpc and grid.width else self

    def with_own_rpc(self, sidecar: Path | None) -> Self:
        """This image with the camera in an RPB or the like, or else in its own first file, if there is one."""
        if not self.raster.files:
            return self.with_rpc(read_rpc_file(sidecar), sidecar) if sidecar else self
        with open_dataset(self.path) as dataset:
            return self.with_rpc(rpc_of(dataset, sidecar), sidecar)


@dataclass(frozen=True)
class Product:
    """One scene: a panchromatic image, a multispectral or colour one, or both.

    Attributes:
        acquisition: Without a vendor's metadata it has no satellite, camera or time.
        contents: The files that were read, unpacked if need be.
        cloud_percent: The vendor's estimate.
    """

    name: str
    pan: Part | None
    ms: Part | None
    acquisition: Acquisition
    contents: tuple[Path, ...]
    cloud_percent: float | None = None

    @property
    def parts(self) -> list[Part]:
        """The images that it has, the multispectral one first."""
        return [part for part in (self.ms, self.pan) if part]

    @contextmanager
    def open(self, part: Part, bands: Sequence[str] | None = None) -> Iterator[Image]:
        """One of its images, with the acquisition that places and calibrates it.

        Of a sensor's bands, only blue, green, red and NIR are kept, in that order. `bands` names those of a
        multispectral image whose reader could not.
        """
        with open_raster(part.raster, bands=part.bands or (bands if part.count > 1 else None)) as image:
            assert isinstance(image, Raster)
            image.name, image.acquisition = self.name, replace(self.acquisition, camera=part.camera)
            if part.camera or part.bands:
                image.notes, colours = {}, tuple(band for band in COLOURS if band in image.bands)
                image = image.with_bands(colours) if len(colours) > 2 and colours != image.bands else image
            yield image
