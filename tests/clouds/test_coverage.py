import cv2
import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import geometry_mask

from rspipe import DetectSettings, Grid, PreprocessSettings, SceneSettings, open_preprocessed, run_scene
from rspipe.clouds.polygons import clear_ground
from rspipe.core.cloud_mask import CLEAR, CLOUD, CloudMask
from rspipe.core.crs import LONLAT, reproject
from rspipe.core.detections import tabulate
from rspipe.io.raster import open_raster
from rspipe.scene.coverage import with_coverage
from tests.radiometry.test_correct import TOA_PER_COUNT, counts
from tests.support.clouds import PLACE, cloudy, disc, ground, painted, write_scene
from tests.support.detection import blob_detector, corners, write_raster
from tests.support.products import write_product

SPOTS = np.array([(320, 470), (320, 170), (80, 320)])  # under the cloud, in its shadow, and in the clear


def covered(path, model_m=1.6):
    """The result of a raster with a box at each spot, and which spots its coverage holds."""
    with open_raster(path) as image:
        boxes = image.grid.to_map(corners([(*spot, 20, 8, 30) for spot in SPOTS]))
        found = with_coverage(tabulate(image, boxes, [0.9] * 3, ["a"] * 3, None, {}), image, model_m, 1)
        return found, shapely.contains_xy(found.coverage.geometry[0], *image.grid.to_map(SPOTS).T).tolist()


def test_coverage_leaves_out_cloud_and_shadow_and_boxes_there_say_so(tmp_path):
    found, held = covered(write_scene(tmp_path / "a.tif", cloudy()))
    assert held == [False, False, True] and found.coverage["proves_absence"].all()
    assert found.boxes["hidden_share"].tolist() == [1, 1, 0]


def test_a_clear_scene_covers_just_its_footprint(tmp_path):
    found, _ = covered(write_scene(tmp_path / "a.tif", ground()[:, :635, :611]))
    assert found.coverage.geometry[0].equals(found.scenes.geometry[0])


def test_a_coarse_scene_and_one_without_a_mask_prove_no_absence(tmp_path):
    coarse, _ = covered(write_scene(tmp_path / "a.tif", ground()), model_m=0.8)
    unmasked, held = covered(write_raster(tmp_path / "b.tif", (cloudy() * 1000).astype("uint16"), place=PLACE))
    assert not coarse.coverage["proves_absence"][0] and not unmasked.coverage["proves_absence"][0] and all(held)


def test_an_orthophoto_proves_absence_except_in_its_collar(tmp_path):
    pixels = (ground()[:3] * 800).astype("uint8")
    pixels[:, :, :150] = 0
    found, held = covered(write_raster(tmp_path / "a.tif", pixels, place=PLACE))
    assert held == [True, True, False] and found.coverage["proves_absence"].all()


def test_a_products_coverage_stays_within_the_aoi(tmp_path):
    product = write_product(tmp_path / "product", (cloudy() / TOA_PER_COUNT).clip(0, 1023), pan=False)
    aoi = (87.9, 43.49, 87.92, 43.51)  # the eastern half
    settings = SceneSettings(
        preprocessing=PreprocessSettings(dem="builtin", aoi=",".join(map(str, aoi))),
        detection=DetectSettings(threads=1),
    )
    coverage = run_scene(product, settings, detector=blob_detector(classes=("wind-turbine",))).coverage
    (clear,) = coverage.geometry
    assert shapely.box(*aoi).buffer(1e-6).contains(reproject(clear, coverage.crs, LONLAT))
    assert clear.area == pytest.approx((640**2 / 2 - np.pi * 97**2) * 3.2**2, rel=0.04)


def test_a_whole_scene_of_broken_cloud_stays_small_and_gives_up_only_clear_ground():
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(900, 900)), (0, 0), 5)
    labels = np.where(noise > np.quantile(noise, 0.7), CLOUD, CLEAR).astype("uint8")
    grid = Grid(CRS.from_epsg(32646), Affine(25.6, 0, 500_000, 0, -25.6, 4_700_000), 900, 900)
    clear = clear_ground(CloudMask(grid, labels), grid.outline)
    held = geometry_mask([clear], grid.shape, grid.transform, invert=True)
    assert clear.is_valid and shapely.get_num_coordinates(clear) < 12_000
    assert held[labels == CLOUD].mean() < 0.02 and held[labels == CLEAR].mean() > 0.6


def test_shaded_ground_stays_out_of_the_aod(tmp_path):
    forest = counts(ground((0.016, 0.035, 0.02, 0.3)), aod=0.4, height_m=0) * TOA_PER_COUNT
    shade = disc(320, 170, 90) + disc(90, 540, 130) + disc(560, 540, 130)  # two are of clouds beyond the edge
    light = 1 - shade * np.array([0.15, 0.3, 0.4, 0.8])[:, None, None]  # the air in it is shaded too
    scenes = {"clear": forest, "cloudy": painted(forest * light, disc(320, 470, 90))}
    aod = {}
    for name, scene in scenes.items():
        product = write_product(tmp_path / name, (scene / TOA_PER_COUNT).clip(0, 1023), pan=False)
        with open_preprocessed(product, PreprocessSettings(dem="builtin")) as image:
            aod[name] = image.acquisition.aod
    assert aod["cloudy"] == pytest.approx(aod["clear"], abs=0.02)
