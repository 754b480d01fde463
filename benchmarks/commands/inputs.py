"""Simulated inputs. Each function writes `count` of something into an empty folder, the same every time."""

import functools
import math
import shutil
import warnings
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

import rspipe
from benchmarks import support
from benchmarks.compare import registered
from rspipe.core.boxes import to_corners
from rspipe.core.crs import LONLAT, transform
from rspipe.core.image import COLOURS
from rspipe.inventory.merge import merge
from rspipe.inventory.schema import concatenate
from rspipe.scene.chips import cut_chips
from rspipe.scene.columns import MEASUREMENTS
from rspipe.simulation.product import write_product
from rspipe.simulation.render import Light
from rspipe.simulation.sensor import LinearCamera
from rspipe.turbines.rules import apply_rules
from tests.support.inventory import ORIGIN, execute, scene, turbines

_CRS, _PIXEL_M = "EPSG:32646", 0.8
_LON, _LAT, _TIME = 111.3, 41.6, datetime(2021, 9, 20, 3, 35, tzinfo=UTC)
_PHOTO_PX = 128


def made(make: Callable[[Path, int], None], count: int) -> Path:
    """The folder, in the working directory, that `make` has filled."""
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        return support.made(Path(), make, count)


def nothing(folder: Path, count: int) -> None:
    """For a command without an input."""


def product(folder: Path, megapixels: int) -> None:
    """A GF-2 product whose ground repeats, which is far quicker than rendering all of it."""
    side, light = 64 * round(math.sqrt(megapixels * 1e6) / 64), Light(44, 163, 10, 101, 0.2)
    (folder / "product").mkdir()
    for kind, factor, bands in (("PAN", 1, "5"), ("MSS", 4, "1,2,3,4")):
        path, size = folder / "product" / f"{kind}.tiff", side // factor
        with rasterio.open(next(made(_rendered, 1024).glob(f"*/*{kind}1.tiff"))) as small:
            pixels = _repeated(small.read(), size)
        with rasterio.open(path, "w", "GTiff", size, size, len(pixels), dtype=pixels.dtype) as file:
            file.write(pixels)
        camera = LinearCamera(_LON, _LAT, 900, size, factor * _PIXEL_M, light)
        camera.write_rpb(path.with_suffix(".rpb"))
        camera.write_xml(path.with_suffix(".xml"), _TIME, bands)


def area(folder: Path, megapixels: int) -> None:
    """A circle in a product of 40 megapixels."""
    (folder / "product").symlink_to(made(product, 40) / "product")
    centre = geopandas.GeoSeries([shapely.Point(_LON, _LAT)], crs=LONLAT).to_crs(32649)
    centre.buffer(_PIXEL_M * math.sqrt(megapixels * 1e6 / math.pi)).to_file(folder / "area.geojson")


def archive(folder: Path, count: int) -> None:
    """Products of one place, as .tar.gz files."""
    first = next(made(_rendered, 512).glob("*/"))
    for number in range(count):
        name = f"{first.name[:-4]}{number:04}"
        (folder / name).mkdir()
        for file in first.iterdir():
            shutil.copy(file, folder / name / file.name.replace(first.name, name))
        shutil.make_archive(str(folder / "archive" / name), "gztar", folder / name)


def raster(folder: Path, megapixels: int) -> None:
    """Reflectance, with a few turbines on each megapixel."""
    _write_raster(folder / "scene.tif", round(math.sqrt(megapixels * 1e6)), ORIGIN)


def two_zones(folder: Path, megapixels: int) -> None:
    """Two scenes that overlap by a tenth, on the border of two UTM zones."""
    side, border = round(math.sqrt(megapixels * 1e6 / 2)), np.array([96.0, 40.0])
    for name, crs, left in (("west", _CRS, -0.95), ("east", "EPSG:32647", -0.05)):
        corner = transform(border, LONLAT, crs) + np.array([left * side * _PIXEL_M, 0])
        _write_raster(folder / f"{name}.tif", side, corner, crs)


def scattered(folder: Path, count: int) -> None:
    """Small rasters whose pixels do not line up, as drone flights give them."""
    corners = np.random.default_rng(0).uniform(0, 100 * math.sqrt(count), (count, 2))
    for number, corner in enumerate(ORIGIN + corners):
        _write_raster(folder / "scattered" / f"{number}.tif", _PHOTO_PX, corner)


def tiles(folder: Path, count: int) -> None:
    """Georeferenced tiles side by side, with ten labels on each, and a layer that finds them."""
    places = np.column_stack(np.divmod(np.arange(count), math.isqrt(count))) * _PHOTO_PX
    for number, place in enumerate(places):
        _write_raster(folder / "tiles" / f"{number}.tif", _PHOTO_PX, _on_map(place))
    corners = _cars(10 * count)
    _write_text(folder / "labels", corners, ["car"], np.zeros(len(corners), int), per_file=10)
    _write_layer(folder / "found.gpkg", corners + places.repeat(10, axis=0)[:, None], "car")


def photos(folder: Path, count: int) -> None:
    """JPEGs, with a YOLO label file each."""
    rng = np.random.default_rng(0)
    (folder / "photos").mkdir()
    (folder / "labels").mkdir()
    for number in range(count):
        cv2.imwrite(str(folder / f"photos/{number}.jpg"), rng.integers(110, 140, (_PHOTO_PX, _PHOTO_PX, 3), np.uint8))
        rows = rng.uniform((0, 0.2, 0.2, 0.05, 0.05), (5, 0.8, 0.8, 0.3, 0.3), (10, 5))
        np.savetxt(folder / f"labels/{number}.txt", rows, "%d %.5f %.5f %.5f %.5f")


def harbour(folder: Path, count: int) -> None:
    """Hulls of 100 by 3 pixels, moored side by side at 45 degrees, and three detections of each."""
    rng, side = np.random.default_rng(0), round(math.sqrt(count * 400))
    along, across = np.mgrid[-side:side:100, -side:side:4].reshape(2, -1)
    centres = np.column_stack([along - across, along + across]) / math.sqrt(2) + side / 2
    centres = centres[np.argsort(np.abs(centres - side / 2).max(axis=1))[:count]]
    hulls = np.column_stack([centres, np.tile([98, 3, math.pi / 4], (count, 1))])
    found = hulls.repeat(3, axis=0) + rng.normal(0, (0.4, 0.4, 3, 0.2, 0.005), (3 * count, 5))
    _write_raster(folder / "scene.tif", side, ORIGIN)
    _write_layer(folder / "ships.gpkg", to_corners(hulls), "ship", LONLAT)
    _write_layer(folder / "found.gpkg", to_corners(found), "ship")


def text_pair(folder: Path, count: int) -> None:
    """Folders of DOTA text."""
    rng, corners, classes = np.random.default_rng(1), _cars(count), [f"kind{number}" for number in range(1000)]
    found = corners + rng.normal(0, 1, (count, 1, 2))
    _write_text(folder / "truth", corners, classes, np.zeros(count, int), per_file=20)
    _write_text(folder / "found", found, classes, rng.random(count).round(3), per_file=20)


def results(folder: Path, count: int) -> None:
    """A GeoPackage for each scene."""
    for number in range(count):
        rspipe.write_geopackage(_farm(1000, number), folder / "scenes" / f"{number}.gpkg")


def inventory(folder: Path, count: int) -> None:
    """A GeoPackage, and a copy in which an analyst has reviewed a tenth."""
    rspipe.write_geopackage(concatenate([_farm(1000, n) for n in range(count // 1000)]), folder / "boxes.gpkg")
    shutil.copy(folder / "boxes.gpkg", folder / "reviewed.gpkg")
    execute(folder / "reviewed.gpkg", "UPDATE detections SET review = 'confirmed' WHERE id % 10 = 1")


def county(folder: Path, count: int) -> None:
    """A merged inventory, its registers, and a region for every 100 turbines, each with a border of 1,000 points."""
    registered(folder, count)
    area = shapely.box(*geopandas.read_file(folder / "inventory.gpkg", layer="scenes").total_bounds)
    towns = np.random.default_rng(0).uniform(area.bounds[:2], area.bounds[2:], (count // 100, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(towns), extend_to=area)) & area
    borders, names = shapely.segmentize(cells, shapely.length(cells) / 1000), [f"town {n}" for n in range(len(cells))]
    geopandas.GeoDataFrame({"name": names}, geometry=borders, crs=LONLAT).to_file(folder / "regions.gpkg")


def pictured(folder: Path, count: int) -> None:
    """A GeoPackage with a picture of each box."""
    chips = _chips()
    found = concatenate([_farm(1000, number) for number in range(count // 1000)])
    found = replace(found, chips={id_: chips[id_ % len(chips)] for id_ in found.boxes["id"]})
    rspipe.write_geopackage(found, folder / "boxes.gpkg")


def seen_twice(folder: Path, count: int) -> None:
    """A merged file of about `count` objects, with a picture from each of two scenes. A scene adds 98."""
    chips = _chips()
    pictures = {id_: chips[id_ % len(chips)] for id_ in range(1, 197)}
    scenes = [replace(_farm(196, number), chips=pictures) for number in range(count // 98)]
    rspipe.write_geopackage(merge(scenes), folder / "detections.gpkg")


def training_set(folder: Path, count: int) -> None:
    """What `tile --labels` makes of photos, and a recipe whose steps are too small to hide reading it."""
    source, settings = made(photos, count), rspipe.TileSettings(size=_PHOTO_PX, split=(1, 0, 0))
    rspipe.tile(source / "photos", folder / "set", settings, labels=source / "labels")
    recipe = f"[inputs]\ntile_size = {_PHOTO_PX}\n[schedule]\nbatch_size = 2\n"
    (folder / "small.toml").write_text(recipe, encoding="utf-8")


def checkpoint(folder: Path, steps: int) -> None:
    """The folder of a training run."""
    source = made(training_set, 30)
    rspipe.train(source / "small.toml", folder / "run", rspipe.TrainSettings(source / "set", steps=steps))


def _rendered(folder: Path, side: int) -> None:
    write_product(folder, size=side, lon=_LON, lat=_LAT, time=_TIME, turbines=side // 400, lookalikes=0)


@functools.cache
def _reflectance() -> np.ndarray:
    with rspipe.open_preprocessed(next(made(_rendered, 1024).glob("*/")), rspipe.PreprocessSettings()) as image:
        return image.read(image.grid.padded(-220))


def _repeated(pixels: np.ndarray, side: int) -> np.ndarray:
    return np.tile(pixels, (1, *(math.ceil(side / length) for length in pixels.shape[1:])))[:, :side, :side]


def _on_map(pixels: np.ndarray) -> np.ndarray:
    return ORIGIN + pixels * (_PIXEL_M, -_PIXEL_M)


def _write_raster(path: Path, side: int, corner: np.ndarray, crs: str = _CRS) -> None:
    path.parent.mkdir(exist_ok=True)
    transform = Affine.translation(*corner) @ Affine.scale(_PIXEL_M, -_PIXEL_M)
    layout = {"tiled": True, "interleave": "band", "compress": "zstd", "zstd_level": 1, "predictor": 2}
    with rasterio.open(path, "w", "GTiff", side, side, 4, crs, transform, "uint16", 0, **layout) as file:
        file.descriptions, file.scales = COLOURS, [1e-4] * 4
        file.update_tags(RADIOMETRY="sr")
        file.write(_repeated(_reflectance(), side))


def _cars(count: int) -> np.ndarray:
    """Boxes within one photo."""
    return to_corners(np.random.default_rng(0).uniform((15, 15, 15, 6, 0), (113, 113, 25, 10, math.pi), (count, 5)))


def _write_text(folder: Path, corners: np.ndarray, classes: list[str], last: np.ndarray, per_file: int) -> None:
    folder.mkdir()
    rows = zip(corners.reshape(-1, 8).tolist(), np.resize(classes, len(corners)), last.tolist(), strict=True)
    lines = [("{:.1f} " * 8 + "{} {}\n").format(*box, name, end) for box, name, end in rows]
    for start in range(0, len(lines), per_file):
        (folder / f"{start // per_file}.txt").write_text("".join(lines[start : start + per_file]))


def _write_layer(path: Path, corners: np.ndarray, name: str, crs: str = _CRS) -> None:
    columns = {"class": name, "confidence": np.random.default_rng(2).random(len(corners))}
    geopandas.GeoDataFrame(columns, geometry=shapely.polygons(_on_map(corners)), crs=_CRS).to_crs(crs).to_file(path)


@functools.cache
def _chips() -> list[bytes]:
    with rspipe.open_raster(made(raster, 4) / "scene.tif") as image:
        feet = _on_map(np.random.default_rng(0).uniform(200, 1800, (50, 2)))
        return list(cut_chips(image, turbines(feet, image=image).boxes, 1).values())


def _farm(count: int, number: int) -> rspipe.Detections:
    """Turbines 200 m apart. Each `number` is another scene, 40 m off, which shares half of them with the last."""
    rng, side = np.random.default_rng(number), math.isqrt(count)
    origin = ORIGIN + np.array([0, 200 * number * (side // 2)]) + 40 * (number % 2)
    feet = origin + 200 * (np.column_stack(np.divmod(np.arange(count), side)) - side // 2)
    found = turbines(feet, rng.uniform(0.5, 1, count), image=scene(f"scene-{number:03}", origin=origin))
    features = [column.name for each in MEASUREMENTS for column in each.columns]
    found.boxes[features] = rng.lognormal(3, 0.3, (count, len(features)))
    found.boxes[["valid_share", "cloud_share"]] = 1.0, 0.0
    return apply_rules(found, rspipe.RuleSettings())
