import json

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine

from benchmarks import clouds as benchmark
from rspipe import CloudSettings, mask_clouds
from rspipe.core.cloud_mask import CLEAR, CLOUD, NO_DATA, SHADOW
from rspipe.core.image import COLOURS
from rspipe.radiometry.table import Angles, Atmosphere
from tests.radiometry.test_correct import TOA_PER_COUNT
from tests.support.clouds import PLACE, SAND, SNOW, WATER, cloudy, disc, ground, painted, shaded, write_scene
from tests.support.detection import write_raster
from tests.support.products import write_product, write_tiff

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


@pytest.fixture
def labels(tmp_path):
    return lambda scene: read(mask_clouds(write_scene(tmp_path / "a.tif", scene), tmp_path / "mask.tif").output)


def assert_cloudy(found):
    assert (found[disc(320, 470, 70) == 1] == CLOUD).all()
    assert (found[disc(320, 170, 70) == 1] == SHADOW).all()
    assert (found[disc(320, 470, 110) + disc(320, 170, 110) == 0] == CLEAR).all()


@pytest.mark.parametrize("scene", [ground(), ground(SAND, 0.01), ground() + 0.06], ids=["steppe", "sand", "haze"])
def test_a_cloud_and_its_shadow(labels, scene):
    assert_cloudy(labels(cloudy(scene)))


def test_clouds_at_two_heights_each_find_their_shadow(labels):
    scene = shaded(ground(), disc(150, 300, 80) + disc(480, 100, 50))
    found = labels(painted(scene, disc(150, 520, 80) + disc(480, 520, 50)))
    assert found[300, 150] == found[100, 480] == SHADOW and found[300, 480] == CLEAR


def sharp(rows, cols):
    """A slanted rectangle, as blurred as a sensor sees it."""
    corners = cv2.boxPoints(((320, 320), (cols, rows), 20)).astype(int)
    return cv2.GaussianBlur(cv2.fillPoly(np.zeros((640, 640)), [corners], 1), (0, 0), 0.5)


@pytest.mark.parametrize(
    "scene",
    [
        ground(SNOW),
        ground((0.85, 0.8, 0.8, 0.68), 0.002),
        ground(SAND, 0.002),
        painted(ground(), sharp(60, 100)),
        painted(ground(), sharp(300, 400), (0.5, 0.52, 0.56, 0.57)),
        painted(ground(), disc(320, 320, 4, 1)),
    ],
    ids=["rough snow", "smooth old snow", "sand", "a roof", "a salt pan", "a turbine"],
)
def test_bright_ground_is_clear(labels, scene):
    assert (labels(scene) == CLEAR).all()


@pytest.mark.parametrize(("nir", "label"), [(0.83, CLEAR), (0.87, CLOUD)], ids=["fresh snow", "cloud"])
def test_in_coarse_pixels_only_the_nir_tells_fresh_snow_from_cloud(tmp_path, nir, label):
    place = PLACE | {"transform": PLACE["transform"] @ Affine.scale(10)}
    scene = write_scene(tmp_path / "a.tif", ground((0.88, 0.83, 0.85, nir), 0.002), place=place)
    assert (read(mask_clouds(scene, tmp_path / "mask.tif").output) == label).all()


@pytest.mark.parametrize("zenith_deg", [25, 74])
def test_smooth_fields_under_heavy_haze_are_clear(labels, zenith_deg):
    air = Atmosphere(
        [f"GF2 PMS1 {band}" for band in COLOURS], Angles(zenith_deg, 166, 15, 280), "continental", lambda _: 1
    )
    (path, transmittance, albedo), surface = (
        air.terms(np.ones((1, 1)), np.zeros((1, 1))),
        ground((0.06, 0.09, 0.11, 0.22), 0.01),
    )
    assert (labels(path + transmittance * surface / (1 - albedo * surface)) == CLEAR).all()


def test_a_lake_and_the_shade_of_a_hill_are_no_clouds_shadow(labels):
    assert_cloudy(labels(cloudy(shaded(painted(ground(), disc(90, 500, 60), WATER), disc(550, 200, 60)))))


def test_the_shadow_of_a_cloud_beyond_the_edge_is_found_on_a_cloudy_day(labels):
    assert labels(cloudy(shaded(ground(), disc(90, 520, 50))))[520, 90] == SHADOW


def test_no_data_keeps_its_pixels(labels):
    scene = cloudy()
    scene[:, :, :301] = 0
    found = labels(scene)
    assert (found[:, :301] == NO_DATA).all() and found[:, 301:].all() and found[470, 301] == CLOUD


@pytest.mark.parametrize(
    ("stored", "how", "options"),
    [
        (cloudy().astype("float32"), {}, []),
        ((cloudy() * 10_000).astype("int16"), {}, []),
        ((cloudy() * 1000).astype("uint16"), {}, ["--scale", 0.001]),
        (cloudy()[::-1].astype("float32"), {"descriptions": ("NIR", "Red", "Green", "Blue")}, []),
        (cloudy()[[2, 1, 0, 3]].astype("float32"), {}, ["--bands", "red,green,blue,nir"]),
        ((cloudy() - np.array([0.07, 0.04, 0.025, 0.01])[:, None, None]).astype("float32"), {}, []),
        (cloudy().astype("float32"), {"place": {}}, ["--resolution", 3.2]),
        (cloudy().astype("float32"), {"place": {"crs": 4326, "transform": Affine(4e-5, 0, 93, 0, -3e-5, 42)}}, []),
    ],
    ids=["floats", "times 10,000", "--scale", "named bands", "--bands", "surface", "plain", "degrees"],
)
def test_rasters_as_users_have_them(cli, tmp_path, stored, how, options):
    source = write_raster(tmp_path / "a.tif", stored, **{"place": PLACE} | how)
    facts = json.loads(cli("clouds", source, "--json", *options).stdout)
    assert facts["output"] == "a_clouds.tif" and facts["cloud_share"] == pytest.approx(0.075, abs=0.02)
    assert_cloudy(read("a_clouds.tif"))
    with rasterio.open(source) as image, rasterio.open("a_clouds.tif") as mask:
        assert (mask.crs, mask.transform, mask.nodata) == (image.crs, image.transform, NO_DATA)


def test_a_product_whose_cloud_saturates_its_visible_bands(tmp_path):
    product = write_product(tmp_path / "product", (cloudy() / TOA_PER_COUNT).clip(0, 1023), pan=False)
    found = read(mask_clouds(product, tmp_path / "mask.tif", CloudSettings(dem="builtin")).output)
    row, col = np.array(found.shape) // 2
    assert found[[row + 150, row - 150, row], col].tolist() == [CLOUD, SHADOW, CLEAR]


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (np.full((3, 32, 32), 90, "uint8"), "needs blue, green, red and NIR"),
        (np.arange(4096).reshape(4, 32, 32).astype("uint8"), "8-bit picture"),
        (np.full((4, 32, 32), 700, "uint16"), "--scale"),
        (np.zeros((4, 32, 32), "float32"), "no data"),
    ],
)
def test_what_can_have_no_mask_is_refused(cli, tmp_path, stored, cause):
    assert cause in cli("clouds", write_tiff(tmp_path / "a.tif", stored), status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


def test_the_input_is_never_replaced(cli, tmp_path):
    source = write_scene(tmp_path / "a.tif", ground())
    assert "this is an input" in cli("clouds", source, "-o", source, "--overwrite", status=1).stderr


def test_real_tiles_agree_with_their_published_masks(shared, tmp_path):
    tiles = [tile for tile in benchmark.TILES if tile not in benchmark.HELD_OUT]
    assert np.mean([benchmark.agreement(tile, tmp_path) for tile in tiles]) > 0.88
