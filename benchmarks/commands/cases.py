"""Each command, with its input and the same work as a call of the Python API."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import rspipe
from benchmarks.commands import inputs


class Case(NamedTuple):
    """`make(folder, count)` writes the inputs. Without a `unit`, the command has no size to vary."""

    command: str
    call: Callable[[], object] | None = None
    make: Callable[[Path, int], None] = inputs.nothing
    usual: int = 1
    unit: str = ""

    @property
    def name(self) -> str:
        return self.command.split()[0]

    @property
    def counts(self) -> tuple[int, ...]:
        return (self.usual, 10 * self.usual) if self.unit else (self.usual,)


_PAN, _MSS = "product/PAN.tiff", "product/MSS.tiff"
_PRODUCT = inputs.product, 4, "megapixels"
_RASTER = inputs.raster, 4, "megapixels"
_PHOTOS = inputs.photos, 50, "photos of 128 px"
_BOXES = inputs.inventory, 3000, "boxes"
_COUNTY = inputs.county, 1900, "turbines"


def _mosaic(output: str, options: str = "", **settings: object) -> Case:
    def call() -> object:
        return rspipe.write_mosaic(["inventory.gpkg"], output, rspipe.MosaicSettings(**settings))

    return Case(f"mosaic inventory.gpkg -o {output} {options}".strip(), call, *_COUNTY)


CASES = [
    Case("--help"),
    Case("doctor"),
    Case("demo"),
    Case("run product -o out", lambda: rspipe.run("product", "out"), *_PRODUCT),
    Case("run archive -o out", lambda: rspipe.run("archive", "out"), inputs.archive, 1, "products of 512 px"),
    Case("preprocess product", lambda: rspipe.preprocess("product"), *_PRODUCT),
    Case(
        "preprocess product --aoi area.geojson",
        lambda: rspipe.preprocess("product", None, rspipe.PreprocessSettings(aoi="area.geojson")),
        inputs.area,
        2,
        "of 40 megapixels",
    ),
    Case(f"ortho {_PAN}", lambda: rspipe.ortho(_PAN), *_PRODUCT),
    Case(f"correct {_PAN}", lambda: rspipe.correct(_PAN), *_PRODUCT),
    Case(f"pansharpen {_PAN} {_MSS}", lambda: rspipe.pansharpen(_PAN, _MSS), *_PRODUCT),
    Case("clouds product", lambda: rspipe.mask_clouds("product"), *_PRODUCT),
    Case("clouds scene.tif", lambda: rspipe.mask_clouds("scene.tif"), *_RASTER),
    Case("info product", lambda: rspipe.describe("product"), *_PRODUCT),
    Case("tile scene.tif -o out", lambda: rspipe.tile("scene.tif", "out"), *_RASTER),
    Case(
        "tile scene.tif --labels ships.gpkg --size 256 -o out",
        lambda: rspipe.tile("scene.tif", "out", rspipe.TileSettings(size=256), labels="ships.gpkg"),
        inputs.harbour,
        3000,
        "long, thin labels",
    ),
    Case(
        "tile photos --labels labels --size 128 -o out",
        lambda: rspipe.tile("photos", "out", rspipe.TileSettings(size=128), labels="labels"),
        *_PHOTOS,
    ),
    Case("detect scene.tif", lambda: rspipe.detect("scene.tif", "out.gpkg"), *_RASTER),
    Case("detect photos", lambda: rspipe.detect("photos", "out.gpkg"), inputs.photos, 10, "photos of 128 px"),
    Case(
        "mosaic east.tif west.tif -o out.tif",
        lambda: rspipe.write_mosaic(["east.tif", "west.tif"], "out.tif"),
        inputs.two_zones,
        2,
        "megapixels in two UTM zones",
    ),
    Case("mosaic tiles -o out.vrt", lambda: rspipe.write_mosaic(["tiles"], "out.vrt"), inputs.tiles, 50, "tiles"),
    Case(
        "mosaic scattered -o out.tif",
        lambda: rspipe.write_mosaic(["scattered"], "out.tif"),
        inputs.scattered,
        30,
        "rasters on grids of their own",
    ),
    Case(
        "mosaic scenes -o out.gpkg",
        lambda: rspipe.write_mosaic(["scenes"], "out.gpkg"),
        inputs.results,
        5,
        "scenes of 1,000 boxes",
    ),
    *(_mosaic(f"out.{suffix}") for suffix in ("csv", "xlsx", "geojson", "kmz")),
    _mosaic("out.shp", "--crs EPSG:4540", crs="EPSG:4540"),
    _mosaic("out.gpkg", "--points", points=True),
    _mosaic("out.gpkg", "--regions regions.gpkg", regions="regions.gpkg"),
    Case(
        "compare inventory.gpkg register.xlsx -o out.gpkg",
        lambda: rspipe.compare("inventory.gpkg", "register.xlsx", "out.gpkg"),
        *_COUNTY,
    ),
    Case(
        "reidentify boxes.gpkg -o reviewed.gpkg --overwrite",
        lambda: rspipe.reidentify("boxes.gpkg", "reviewed.gpkg", overwrite=True),
        *_BOXES,
    ),
    Case("info boxes.gpkg", lambda: rspipe.describe("boxes.gpkg"), *_BOXES),
    Case("report boxes.gpkg", lambda: rspipe.write_report("boxes.gpkg"), inputs.pictured, 2000, "boxes with pictures"),
    Case(
        "evaluate found truth",
        lambda: rspipe.evaluate("found", "truth"),
        inputs.text_pair,
        10_000,
        "boxes, 20 a file, in 1,000 classes",
    ),
    Case(
        "evaluate found.gpkg ships.gpkg",
        lambda: rspipe.evaluate("found.gpkg", "ships.gpkg"),
        inputs.harbour,
        3000,
        "long, thin labels, each found thrice",
    ),
    Case(
        "evaluate found.gpkg labels --images tiles",
        lambda: rspipe.evaluate("found.gpkg", "labels", images="tiles"),
        inputs.tiles,
        50,
        "tiles",
    ),
    Case(
        "train small.toml --data set --steps 1 -o out",
        lambda: rspipe.train("small.toml", "out", rspipe.TrainSettings("set", steps=1)),
        inputs.training_set,
        30,
        "tiles",
    ),
    Case("export run", lambda: rspipe.export("run"), inputs.checkpoint),
    Case("export objects --int8 scene.tif", lambda: rspipe.export("objects", int8_tiles="scene.tif"), inputs.raster),
]
