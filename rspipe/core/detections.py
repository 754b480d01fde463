"""The one table that boxes travel in, from the detector to the GeoPackage."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyproj import CRS

from rspipe.core import boxes, ground
from rspipe.core.camera import Camera
from rspipe.core.columns import Column
from rspipe.core.crs import LONLAT, is_on_earth, reproject, transform
from rspipe.core.image import Image
from rspipe.core.version import __version__

STATUSES = ("reference", "passed", "unchecked", "rejected")
"""From the most trusted to the least."""

REVIEWS = ("unreviewed", "confirmed", "false")

COLUMNS = (
    Column("id", "Id", "The object's number, which it keeps and no other is ever given", dtype="int64"),
    Column("scene", "Scene", "The scene that it was seen in", dtype="str"),
    Column("date", "Date", "That scene's date in UTC", dtype="str"),
    Column("class", "Class", "From the model", dtype="str"),
    Column("confidence", "Confidence", "From the model, 0 to 1"),
    Column("length_m", "Length", "Of the box, on the ground whatever the CRS", "m"),
    Column("width_m", "Width", "Of the box", "m"),
    Column("azimuth_deg", "Azimuth", "Of the long edge, clockwise from true north, 0 to 180", "°"),
    Column("lon", "Longitude", "In WGS 84: where the model says that the object stands, else the box's centre"),
    Column("lat", "Latitude", "The same"),
    Column("position_error_m", "Position error", "The radius that holds the true position nine times in ten", "m"),
    Column("status", "Status", "The rules' verdict: " + ", ".join(f"`{name}`" for name in STATUSES), dtype="str"),
    Column("reason", "Reason", "Why it was rejected, or left unchecked", dtype="str"),
    Column("review", "Review", "Yours: " + ", ".join(f"`{name}`" for name in REVIEWS), dtype="str"),
    Column("area_m2", "Area", "Of the box", "m²"),
    Column("aspect", "Length / width", "Of the box"),
    Column("image_col", "Image column", "Of that position in the delivered image. Empty for a raster on a map"),
    Column("image_row", "Image row", "The same"),
)
"""What `tabulate` fills in. Later stages declare their own."""


PIXEL_SIZE = "image_pixel_m"
"""The column of `scenes` with the size of the pixels that `image_col` and `image_row` count."""


@dataclass(frozen=True)
class Detections:
    """Rotated boxes, and the scenes that they were found in.

    Attributes:
        boxes: `COLUMNS`, those of later stages and a polygon for each box, kept and rejected alike. `id` is unique.
            The CRS is None for a plain image.
        scenes: A footprint for each `scene`, in the same CRS, with its tags, settings, thresholds and timings.
        chips: A JPEG picture for each `id` that has one.
        coverage: For each `scene` and `date`, the ground that was seen clear, in the same CRS, and whether it
            `proves_absence`: the image is fine enough for the model, and its clouds are known. None if no scene says.
        weak: The `scene`, `lon` and `lat` of what the model saw with less than the confidence that was asked for.
            These are no detections. They only keep a turbine that was nearly found from counting as absent.
    """

    boxes: GeoDataFrame
    scenes: GeoDataFrame
    chips: Mapping[int, bytes] = field(default_factory=dict)
    coverage: GeoDataFrame | None = None
    weak: pd.DataFrame | None = None

    @property
    def kept(self) -> GeoDataFrame:
        """The boxes that were not rejected."""
        return self.boxes[self.boxes["status"] != "rejected"]

    @property
    def rejected(self) -> GeoDataFrame:
        """The boxes that were rejected."""
        return self.boxes[self.boxes["status"] == "rejected"]

    def counts(self) -> dict[str, int]:
        """The number of boxes of each status."""
        return {status: int((self.boxes["status"] == status).sum()) for status in STATUSES}

    def with_facts(self, facts: Mapping[str, Any]) -> Self:
        """With a column in `scenes` for each fact. What is not a number or text is stored as JSON."""
        return replace(self, scenes=self.scenes.assign(**{name: _cell(value) for name, value in facts.items()}))

    def with_coverage(self, clear: shapely.Geometry, *, proves_absence: bool) -> Self:
        """The result of one scene, with the ground that it saw `clear`: a polygon or several, which may be empty."""
        row = self.scenes[["scene", "date"]].assign(proves_absence=proves_absence)
        return replace(self, coverage=GeoDataFrame(row, geometry=[clear], crs=self.scenes.crs))

    def with_weak(self, map_positions: np.ndarray) -> Self:
        """The result of one scene, with weak sightings at these places (n, 2). A plain image has no use for them."""
        if not is_on_earth(self.scenes.crs):
            return self
        lon, lat = transform(map_positions, self.scenes.crs, LONLAT).T
        return replace(self, weak=pd.DataFrame({"scene": self.scenes["scene"].iloc[0], "lon": lon, "lat": lat}))

    def to_crs(self, crs: CRS | str | None) -> Self:
        """The same on another map."""
        coverage = None if self.coverage is None else in_crs(self.coverage, crs)
        return replace(self, boxes=in_crs(self.boxes, crs), scenes=in_crs(self.scenes, crs), coverage=coverage)


def tabulate(
    image: Image,
    map_corners: np.ndarray,
    confidence: np.ndarray,
    class_names: Sequence[str] | np.ndarray,
    map_positions: np.ndarray | None,
    facts: Mapping[str, Any],
) -> Detections:
    """The unchecked table of boxes found in `image`, numbered from 1 in the order given.

    Args:
        image: Gives the scene's name, CRS, footprint and acquisition.
        map_corners: Shape (n, 4, 2), in the image's CRS.
        confidence: One for each box.
        class_names: One for each box.
        map_positions: Where each object stands, shape (n, 2); None takes the boxes' centres.
        facts: Columns for the scene's row. A plain image needs "resolution_m" among them for sizes in metres.
    """
    scenes, unit_m = _scene_row(image), (facts.get("resolution_m") or np.nan) / image.grid.resolution
    table: dict[str, Any] = {
        "id": np.arange(1, len(map_corners) + 1),
        "scene": image.name,
        "date": scenes["date"].iloc[0],
        "class": class_names,
        "confidence": np.asarray(confidence, float).round(6),
        "status": "unchecked",
        "reason": "",
        "review": REVIEWS[0],
        **describe(np.asarray(map_corners, float), map_positions, scenes.crs, unit_m),
    }
    table["position_error_m"] = image.acquisition.position_error_at(table["lon"], table["lat"])
    table["image_col"], table["image_row"], pixel_m = _in_delivered_image(image, table["lon"], table["lat"])
    typed = {column.name: pd.Series(table[column.name], range(len(map_corners)), column.dtype) for column in COLUMNS}
    found = GeoDataFrame(typed, geometry=shapely.polygons(map_corners), crs=scenes.crs)
    return Detections(found, scenes).with_facts({**facts, PIXEL_SIZE: pixel_m} if pixel_m else facts)


def describe(
    map_corners: np.ndarray, map_positions: np.ndarray | None, crs: CRS | None, unit_m: float = np.nan
) -> dict[str, np.ndarray]:
    """The columns that follow from a box's corners: sizes on the ground, azimuth from true north, and position.

    Without a `crs`, `unit_m` is the length of the map's unit.
    """
    positions = map_corners.mean(axis=1) if map_positions is None else map_positions
    if crs is None or crs.is_engineering:
        corners, lonlat = map_corners, np.full_like(positions, np.nan)
    else:
        lonlat = transform(positions, crs, LONLAT)
        corners, unit_m = ground.east_north_m(transform(map_corners, crs, LONLAT), lonlat[:, None]), 1
    length, width = boxes.to_long_edge(corners)[:, 2:4].T
    return {
        "length_m": (length * unit_m).round(2),
        "width_m": (width * unit_m).round(2),
        "azimuth_deg": boxes.azimuth_deg(corners).round(2) % 180,
        "lon": lonlat[:, 0].round(8),
        "lat": lonlat[:, 1].round(8),
        "area_m2": (length * width * unit_m**2).round(2),
        "aspect": np.divide(length, width, out=np.full_like(length, np.nan), where=width > 0).round(3),
    }


def in_crs(table: GeoDataFrame, crs: CRS | str | None) -> GeoDataFrame:
    """A table of boxes or of scenes on another map."""
    if table.crs == crs:
        return table
    shapes = reproject(table.geometry.to_numpy(), table.crs, crs, bend=False)
    return table.set_geometry(GeoSeries(shapes, table.index, crs), crs=crs)


def _in_delivered_image(image: Image, lon: Any, lat: Any) -> tuple[Any, Any, float | None]:
    """Columns, rows and the size of a pixel. No DEM, control point or CRS changes them, so a rerun goes by them."""
    camera, terrain = image.acquisition.camera, image.acquisition.terrain
    if not (camera and terrain):
        return np.nan, np.nan, None
    cols, rows = camera.to_pixels(lon, lat, terrain.height_m(lon, lat)) if len(lon) else (lon, lat)
    # Without its adjustment, so that the size is the same in every run.
    pixel_m = Camera(camera.rpc, camera.width, camera.height).pixel_size_m(camera.rpc.height_off)
    return cols.round(1), rows.round(1), pixel_m


def _scene_row(image: Image) -> GeoDataFrame:
    tags = {key.lower(): _number_or_text(text) for key, text in image.tags.items() if key in _SCENE_TAGS}
    crs, day = image.grid.crs.to_wkt() if image.grid.crs else None, image.acquisition.day
    row = {
        "scene": image.name,
        "date": pd.array([day and day.isoformat()], "str"),
        **tags,
        "radiometry": image.radiometry,
        "grid": _cell({"crs": crs, "transform": image.grid.transform[:6], "shape": image.grid.shape}),
        "rspipe_version": __version__,
    }
    return GeoDataFrame(row, geometry=[image.footprint], crs=crs)


_SCENE_TAGS = {
    "TIME_UTC", "SUN_ZENITH_DEG", "SUN_AZIMUTH_DEG", "VIEW_ZENITH_DEG", "VIEW_AZIMUTH_DEG", "GAINS", "GAINS_SOURCE",
    "AOD", "AOD_SOURCE", "TERRAIN_SOURCE", "POSITION_ERROR_M", "PAN_MS_SHIFT_PX", "SATURATED_SHARE", "CLAMPED_SHARE",
    "GCP_COUNT", "GCP_SHIFT_PX", "GCP_RESIDUAL_PX", "ALIGNMENT", "ALIGN_SHIFT_M", "ALIGN_RESIDUAL_M", "ALIGN_MATCHES",
}  # fmt: skip


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _cell(value: Any) -> Any:
    if value is None or np.isscalar(value):
        return value
    # Chinese stays readable in QGIS, and the bytes of a path that is not UTF-8 become escapes that JSON reads back.
    return json.dumps(value, ensure_ascii=False, default=str).encode(errors="backslashreplace").decode()
