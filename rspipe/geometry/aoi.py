"""An image cut to an area of interest."""

import re
from pathlib import Path

import numpy as np
import shapely
import shapely.affinity
from rasterio.crs import CRS
from rasterio.features import geometry_mask
from rasterio.windows import Window

from rspipe.core.camera import Camera
from rspipe.core.crs import LONLAT, is_on_earth, near_longitude, reproject
from rspipe.core.errors import InputError, OutsideAreaError, SettingError
from rspipe.core.grid import Grid
from rspipe.core.image import Image
from rspipe.core.wrapper import Wrapper

_ALIGN_PX = 16  # so that the cut's coarser grids fall on those of the whole, and need no resampling
_RELIEF_M, _RPC_MARGIN_DEG = 2000, 0.02


def cut_to(image: Image, aoi: str | Path | None) -> Image:
    """The part of `image` in a vector file's polygons, or in "west,south,east,north" in degrees; all, for None."""
    if aoi is None:
        return image
    if image.grid.crs is None:
        raise SettingError(f"--aoi needs a georeferenced image, and {image.name} is not")
    return _Cut(image, _area_in(image.name, image.footprint, image.grid.crs, aoi))


def check_near(name: str, camera: Camera, aoi: str | Path | None) -> None:
    """Refuse a scene that lies outside the area at any height of the ground, before it needs a DEM or any estimate."""
    if aoi is not None:
        heights_m = camera.rpc.height_off + np.array([[-_RELIEF_M], [_RELIEF_M]])
        lon, lat = camera.to_ground([0, camera.width] * 2, np.repeat([0, camera.height], 2), heights_m)
        corners = shapely.multipoints(np.column_stack([near_longitude(lon, lon[0, 0]).ravel(), lat.ravel()]))
        _area_in(name, corners.convex_hull.buffer(_RPC_MARGIN_DEG), CRS.from_string(LONLAT), aoi)


def _area_in(name: str, footprint: shapely.Geometry, own_crs: CRS, aoi: str | Path) -> shapely.Geometry:
    area, crs = read_aoi(aoi)
    nearby = reproject(footprint, own_crs, crs).envelope
    # Cut in the area's own CRS first: a country may reach beyond what the scene's projection can hold.
    area = _part_in(nearby.buffer(nearby.length / 100), area, crs)
    area = _part_in(footprint, reproject(area, crs, own_crs), own_crs)
    if not area.area:
        raise OutsideAreaError(name, f"lies outside --aoi {aoi}; `rspipe info` shows where it is")
    return area


def read_aoi(aoi: str | Path) -> tuple[shapely.Geometry, CRS]:
    """An area, and the CRS that it is in."""
    try:
        numbers = [float(word) for word in re.split(r"[\s,;\N{FULLWIDTH COMMA}]+", str(aoi).strip("[]() "))]
    except ValueError:
        return _read_polygons(Path(aoi))
    if len(numbers) == 4:
        west, south, east, north = numbers
        east += 360 * (west - east > 180)  # across the antimeridian
        if -180 <= west < east <= 540 and -90 <= south < north <= 90:
            return shapely.box(west, south, east, north), CRS.from_string(LONLAT)
    raise SettingError(f"--aoi takes a vector file, or west,south,east,north in degrees, not {aoi}")


def _read_polygons(path: Path) -> tuple[shapely.Geometry, CRS]:
    import pyogrio  # slow to import

    from rspipe.io.vector_path import check_vector_path

    if not path.exists():
        raise InputError(path, "no such file; --aoi takes a vector file, or west,south,east,north in degrees")
    check_vector_path(path)
    try:
        if len(layers := [name for name, kind in pyogrio.list_layers(path) if kind]) > 1:
            raise InputError(path, f"has {len(layers)} layers; save the one with the area as a file of its own")
        meta, _, shapes, _ = pyogrio.raw.read(path, layer=layers[0] if layers else 0, columns=[], force_2d=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        forms = "a GeoPackage, GeoJSON, KML, or a shapefile with its .shx and .prj"
        raise InputError(path, f"cannot be read as a vector file; give {forms}") from error
    parts = shapely.get_parts(shapely.make_valid(shapely.from_wkb([] if shapes is None else shapes, on_invalid="fix")))
    area = shapely.union_all(parts[shapely.area(parts) > 0])
    if area.is_empty:
        raise InputError(path, "holds no polygons; buffer its points or lines first")
    crs = CRS.from_user_input(meta["crs"]) if meta["crs"] else None
    if not is_on_earth(crs):
        raise InputError(path, "has no coordinate system; assign one in QGIS, or keep the shapefile's .prj beside it")
    return area, crs


def _part_in(outline: shapely.Geometry, area: shapely.Geometry, crs: CRS) -> shapely.Geometry:
    """What `outline` holds of `area`, on whichever side of the antimeridian that is given."""
    turns, area = (-360, 0, 360) if crs.is_geographic else (0,), shapely.make_valid(area)
    return shapely.union_all([shapely.affinity.translate(area, turn) & outline for turn in turns])


class _Cut(Wrapper):
    def __init__(self, image: Image, area: shapely.Geometry) -> None:
        super().__init__(image)
        self.footprint = area
        corners = image.grid.to_pixels(shapely.get_coordinates(area))
        start = (corners.min(axis=0).clip(0) // _ALIGN_PX * _ALIGN_PX).astype(int)
        self.grid = image.grid.window(Window(*start, *np.ceil(corners.max(axis=0) - start)))

    def read(self, grid: Grid) -> np.ndarray:
        pixels, area = self.inner.read(grid), self.footprint
        if grid.crs != self.grid.crs:
            area = _part_in(grid.padded(1).outline, reproject(area, self.grid.crs, grid.crs), grid.crs)
        if not area.area:
            pixels[:] = 0
        elif not area.contains(grid.outline):
            pixels *= geometry_mask([area], grid.shape, grid.transform, invert=True)
        return pixels
