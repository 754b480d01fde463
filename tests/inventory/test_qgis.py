"""Our files in real QGIS, and before GDAL's validator. Both run under the system's Python."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from rasterio.crs import CRS

from rspipe.core.grid import Grid
from rspipe.inventory.geopackage import read_geopackage, write_geopackage
from rspipe.inventory.geopackage.styles import CHANGE_COLOURS, STATUS_COLOURS
from rspipe.inventory.merge import merge
from rspipe.io.geotiff import write_geotiff
from tests.support.dates import over, seen
from tests.support.inventory import ORIGIN, ArrayImage, execute, plain_image, row_of, turbines
from tests.support.system_python import qgis, system_python

LAYERS = ("detections", "rejected", "scenes")


def render(folder, half_side_m, *layers):
    """What QGIS says of the layers, and their picture (row, col, red-green-blue), centred on the origin."""
    extent = ",".join(map(str, [*ORIGIN - half_side_m, *ORIGIN + half_side_m]))
    facts = qgis(folder, folder / "map.png", extent, *layers)
    return facts, cv2.imread(str(folder / "map.png"))[..., ::-1].astype(int)


def pixels_of(picture, colour):
    return int((np.abs(picture - list(bytes.fromhex(colour[1:]))).max(axis=-1) < 12).sum())


@pytest.fixture
def path(tmp_path):
    """A box of each status."""
    found = turbines(row_of(4, 150) - [225, 0], shadow_deg=20)
    write_geopackage(replace(found, boxes=found.boxes.assign(status=list(STATUS_COLOURS))), tmp_path / "a.gpkg")
    return tmp_path / "a.gpkg"


@pytest.mark.parametrize("suffix", ["tif", "vrt"])
def test_boxes_open_styled_over_a_raster_in_true_colour(cli, tmp_path, path, suffix):
    grid = Grid.covering((*ORIGIN - 400, *ORIGIN + 400), CRS.from_epsg(32646), 2)
    pixels = np.full((4, *grid.shape), 500, "uint16")
    pixels[2, :100], pixels[0, 300:] = 3000, 3000  # red in the north, blue in the south
    write_geotiff(ArrayImage(grid, pixels), "a.tif")
    raster = "a.tif" if suffix == "tif" else cli("mosaic", "a.tif", "-o", "all.vrt").stdout.strip()
    facts, picture = render(tmp_path, 400, *(f"{path}|layername={name}" for name in LAYERS), raster)
    assert [layer["renderer"] for layer in facts] == ["RuleRenderer"] * 3 + ["multibandcolor"]
    assert all(layer["indexed"] for layer in facts[:3])
    for layer in facts[:2]:
        assert layer["review"] == ["ValueMap", [{name: name} for name in ("unreviewed", "confirmed", "false")]]
        assert [name for name, alias in layer["aliases"].items() if not alias] == ["fid"]
    assert all(pixels_of(picture, colour) > 100 for colour in STATUS_COLOURS.values())
    assert picture[[50, 750], 400] == pytest.approx(np.array([[255, 0, 0], [0, 0, 255]]), abs=30)


def test_from_afar_the_footprint_shows_and_boxes_are_dots(tmp_path, path):
    write_geopackage(turbines([]), tmp_path / "empty.gpkg")
    empty = [f"{tmp_path}/empty.gpkg|layername={name}" for name in LAYERS]
    facts, picture = render(tmp_path, 20_000, f"{path}|layername=rejected", *empty)
    assert all(layer["valid"] for layer in facts)
    assert pixels_of(picture, STATUS_COLOURS["rejected"]) > 15
    assert (picture[298:302, 400] < 200).any()
    assert (picture[320:380, 400] == 255).all()


def test_change_and_coverage_have_styles(tmp_path):
    feet = row_of(4, 300) - [449, 0]
    dates = seen(2020, [0, 1, 3], feet=feet), seen(2021, [0, 2], feet=feet, cloud=over(feet[3]))
    write_geopackage(merge(dates), path := tmp_path / "a.gpkg")
    write_geopackage(dates[1], tmp_path / "scene.gpkg")
    execute(path, "UPDATE layer_styles SET useAsDefault = styleName = 'rspipe: change'")
    _, picture = render(tmp_path, 800, f"{path}|layername=detections", f"{tmp_path}/scene.gpkg|layername=coverage")
    assert all(pixels_of(picture, colour) > 50 for colour in CHANGE_COLOURS.values())
    clear, clouded = picture[700, 400], picture[450, 625]
    assert (clouded.tolist(), clear.argmax()) == ([255] * 3, 1)
    assert 200 < clear.min() < 240


def test_work_done_in_qgis_survives_a_rerun(tmp_path, path):
    source = f"{path}|layername=detections"
    assert qgis(tmp_path, "--edit", source)
    moved = read_geopackage(path).boxes.geometry[1]
    boxes = write_geopackage(turbines(row_of(4, 150) - [222, 0]), path).boxes
    assert boxes["review"].tolist() == ["confirmed", "unreviewed", "false", "unreviewed", "unreviewed"]
    assert boxes.geometry[1].equals(moved)
    assert boxes["length_m"][4] == pytest.approx(100, abs=0.1)
    (facts,), _ = render(tmp_path, 400, source)
    assert facts["aliases"]["confidence"] == "Score"


def test_gdals_validator_accepts_every_kind_of_file(tmp_path, path):
    execute(path, "ALTER TABLE detections ADD COLUMN seen DATE", "UPDATE detections SET seen = '2024-01-01'")
    rewritten = write_geopackage(turbines(row_of(2)), path)
    kinds = {"empty": turbines([]), "plain": turbines([[0, 0]], image=plain_image()), "all": merge([rewritten])}
    for name, detections in kinds.items():
        write_geopackage(detections, tmp_path / f"{name}.gpkg")
    check = "import sys; from osgeo_utils.samples.validate_gpkg import check\nfor path in sys.argv[1:]: "
    check += "print(check(path, abort_at_first_error=False, extra_checks=True, warning_as_error=True))"
    assert system_python(tmp_path, "osgeo_utils", "-c", check, *tmp_path.glob("*.gpkg")).split() == ["[]"] * 4
