"""The screen on a product's PAN: from any packing, begun ahead or not, and in an area of interest."""

import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import tifffile

from rspipe import DetectSettings, PreprocessSettings, SceneSettings, run_scene
from rspipe.core.errors import InputError
from rspipe.detection.detector import load_detector
from rspipe.io.growing import GrowingFile, open_growing
from rspipe.scene.head_start import HeadStart
from rspipe.sensors import open_product
from rspipe.simulation.product import write_product
from rspipe.turbines import screening
from tests.support.products import write_tiff


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return write_product(tmp_path_factory.mktemp("made"), size=1024, turbines=3, lookalikes=0)


@pytest.fixture(scope="module")
def settings(made):
    detection = DetectSettings(tile_size=256, threads=2)
    return SceneSettings(detection=detection, preprocessing=PreprocessSettings(dem=made.dem))


@pytest.fixture(scope="module")
def unhurried(made, settings):
    return run_scene(made.folder, replace(settings, detection=replace(settings.detection, threads=1))).boxes


@pytest.fixture
def screened(monkeypatch):
    """Is released once for each tile."""
    count, screen = threading.Semaphore(0), screening.screen
    monkeypatch.setattr(screening, "screen", lambda *given: (screen(*given), count.release())[0])
    return count


def test_each_turbine_is_found_at_its_foot(made, unhurried):
    feet = (
        geopandas.GeoSeries.from_xy(each["lon"], each["lat"], crs=4326)
        for each in (unhurried, geopandas.read_file(made.truth))
    )
    found, true = (each.to_crs(unhurried.crs) for each in feet)
    assert len(found) == len(true) == 3
    assert found.distance(true.union_all()).max() < 5


@pytest.mark.parametrize("packing", ["PAN first", "PAN last", "zip"])
def test_any_packing_gives_the_same_boxes(tmp_path, made, settings, unhurried, packing):
    if packing == "zip":
        archive = shutil.make_archive(tmp_path / "a", "zip", made.folder)
    else:
        with tarfile.open(archive := tmp_path / "a.tar.gz", "w:gz", compresslevel=1) as tar:
            for file in sorted(
                made.folder.iterdir(), key=lambda file: file.stat().st_size, reverse=packing == "PAN first"
            ):
                tar.add(file, file.name)
    assert run_scene(archive, settings).boxes.equals(unhurried)


@pytest.mark.parametrize("is_the_products", [True, False])
def test_tiles_are_screened_once_unless_of_another_file(tmp_path, made, settings, unhurried, screened, is_the_products):
    source = next(made.folder.glob("*PAN1.tiff"))
    if not is_the_products:
        source = write_tiff(tmp_path / "flat.tif", np.full((1, 1024, 1024), 300, np.uint16))
    file = GrowingFile(
        tmp_path / (source.name if is_the_products else "GF2_PMS1_other-PAN1.tiff"), source.stat().st_size
    )
    head_start = HeadStart(load_detector(settings.detection), settings)
    with head_start.while_unpacking(file):
        file.write(source.read_bytes())
        file.close()
        assert all(screened.acquire(timeout=300) for _ in range(9))
    with open_product(made.folder) as product:
        assert run_scene(product, settings, head_start=head_start).boxes.equals(unhurried)
    assert screened.acquire(blocking=False) != is_the_products


def test_an_area_of_interest_screens_only_its_own_tiles(made, settings, unhurried, screened):
    lon, lat = unhurried[["lon", "lat"]].iloc[0]
    aoi = f"{lon - 0.0003},{lat - 0.0003},{lon + 0.0003},{lat + 0.0003}"
    run_scene(made.folder, replace(settings, preprocessing=replace(settings.preprocessing, aoi=aoi)))
    assert 1 <= sum(screened.acquire(blocking=False) for _ in range(9)) <= 4


def test_a_growing_image_gives_no_row_before_it_is_written(tmp_path):
    pixels = np.random.default_rng(0).integers(1, 1024, (1, 2000, 1000), np.uint16)
    content = write_tiff(tmp_path / "whole.tif", pixels).read_bytes()
    file = GrowingFile(tmp_path / "growing.tif", len(content))
    file.write(content[: file.size // 2])
    with open_growing(file) as image, ThreadPoolExecutor(1) as pool:
        assert (image.read(image.grid.within((0, 0, 1000, 900))) == pixels[:, :900]).all()
        later = pool.submit(image.read, image.grid.coarsened(2).within((0, 450, 500, 505)))
        with pytest.raises(TimeoutError):
            later.result(0.3)
        file.close()
        with pytest.raises(InputError, match="not written to its end"):
            later.result()


@pytest.mark.parametrize("layout", [{"tile": (256, 256)}, {"compression": "zlib"}])
def test_only_plain_rows_are_read_as_they_grow(tmp_path, layout):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((600, 600), np.uint16), **layout)
    file = GrowingFile(tmp_path / "b.tif", (tmp_path / "a.tif").stat().st_size)
    file.write((tmp_path / "a.tif").read_bytes())
    file.close()
    with pytest.raises(InputError, match="before it is whole"), ExitStack() as stack:
        stack.enter_context(open_growing(file))
