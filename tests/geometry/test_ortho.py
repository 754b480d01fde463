import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from rspipe.core.camera import Camera
from rspipe.geometry.placement import place
from rspipe.io.geotiff import write_geotiff
from rspipe.sensors.single_image import open_sensor_image, read_camera
from rspipe.settings.preprocessing import OrthoSettings
from tests.support.geometry import (
    GEOID_M,
    LOCAL_CRS,
    LON,
    read,
    shift_from_gdal_px,
    tags,
    texture,
    tilted_rpc,
    write_dem,
    write_sensor_image,
)
from tests.support.products import write_tiff


@pytest.fixture
def image(tmp_path):
    return write_sensor_image(tmp_path / "raw.tif")


@pytest.fixture
def dem(tmp_path):
    return write_dem(tmp_path / "dem.tif")


def write_area(path, area, crs):
    geopandas.GeoSeries([area], crs=crs).to_file(path)
    return path


def test_camera_agrees_with_gdal_and_inverts():
    camera = Camera(tilted_rpc(1000, 0.8), 1000, 1000)
    col, row, height = np.random.default_rng(0).uniform(0, 1000, (3, 50))
    lon, lat = camera.to_ground(col, row, height)
    with RPCTransformer(camera.rpc) as gdal:
        rows, cols = gdal.rowcol(lon, lat, height, op=float)
    assert np.allclose([cols, rows], [col, row], atol=1e-4)
    assert camera.view_angles_deg(1000) == pytest.approx((16, 270), abs=0.1)
    assert camera.pixel_size_m(1000) == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize("options", [[], ["--crs", "EPSG:4326"], ["--crs", "EPSG:32644", "--resolution", 0.5]])
def test_lands_where_gdal_does(cli, image, dem, options):
    cli("ortho", image, "--dem", dem, *options)
    shift_px, missing = shift_from_gdal_px(image, "raw_ortho.tif", dem, GEOID_M)
    assert shift_px < 0.05
    assert missing < 0.002


def test_a_moved_image_has_a_shifted_camera(tmp_path, image, dem):
    """Moving the finished ortho instead would carry the hills' parallax along."""
    camera = read_camera(image)
    with open_sensor_image(image) as raw:
        mapped = place(raw, OrthoSettings(dem=dem, crs=f"+proj=tmerc +lon_0={LON} +datum=WGS84")).ortho(raw, None)
        write_geotiff(mapped.moved(Affine.translation(8, 0)), tmp_path / "moved.tif")
    rpc, turn = camera.rpc, np.radians(12)
    rpc.samp_off, rpc.line_off = rpc.samp_off - 10 * np.cos(turn), rpc.line_off + 10 * np.sin(turn)
    true = write_tiff(tmp_path / "true.tif", read(image), rpcs=rpc)
    assert shift_from_gdal_px(true, tmp_path / "moved.tif", dem, GEOID_M)[0] < 0.06


def test_the_smallest_and_the_largest_windows_have_the_same_pixels(image, dem, monkeypatch):
    with open_sensor_image(image) as source:
        mapped = place(source, OrthoSettings(dem=dem)).ortho(source, None)
        whole = mapped.read(mapped.grid)
        for width, height in (1, 1), (1, 4), (4, 1):  # OpenCV can take arrays of these shapes for scalars
            window = Window(mapped.grid.width // 2, mapped.grid.height // 2, width, height)
            assert np.array_equal(mapped.read(mapped.grid.window(window)), whole[:, *window.toslices()])
        monkeypatch.setattr("rspipe.core.pixels._STRIP_PX", 1000)
        assert np.array_equal(mapped.read(mapped.grid), whole)


def test_default_grid_is_utm_on_whole_pixels(cli, image):
    assert "built-in world terrain" in cli("ortho", image).stderr
    with rasterio.open("raw_ortho.tif") as made:
        assert (made.crs.to_epsg(), made.res, made.nodata) == (32645, (0.8, 0.8), 0)
        assert np.allclose(np.array(made.bounds) / 0.8, np.rint(np.array(made.bounds) / 0.8))
        assert np.count_nonzero(made.read()) == pytest.approx(320**2, rel=0.01)
        assert made.tags()["TERRAIN_SOURCE"].startswith("built-in")


@pytest.mark.parametrize(("lon", "lat"), [(179.9999, -16.8), (-179.9999, 52.0), (120.0, 0.0)])
@pytest.mark.parametrize("crs", [[], ["--crs", "EPSG:4326"]])
def test_across_antimeridian_equator_and_zones(cli, tmp_path, lon, lat, crs):
    image = write_sensor_image(tmp_path / "raw.tif", 128, lon=lon, lat=lat)
    dem = write_dem(tmp_path / "dem.tif", lon if lon == 120 else lon - 360 * np.sign(lon), lat, add_m=-950)
    cli("ortho", image, "--dem", dem, *crs)
    assert np.count_nonzero(read("raw_ortho.tif")) * np.cos(np.radians(lat if crs else 0)) == pytest.approx(
        128**2, rel=0.15
    )
    assert "filled" not in tags("raw_ortho.tif")["TERRAIN_SOURCE"]


def test_a_coarse_grid_does_not_alias(cli, tmp_path, dem):
    stripes = np.tile(np.array([200, 800], np.uint16), (1, 320, 160))
    cli("ortho", write_sensor_image(tmp_path / "raw.tif", pixels=stripes), "--dem", dem, "--resolution", 1.6)
    pixels = read("raw_ortho.tif")
    assert np.ptp(pixels[pixels > 0]) <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_gaps_stay_gaps_and_do_not_darken_their_edge(cli, tmp_path, dem, dtype):
    pixels = np.full((2, 320, 320), 200, dtype)
    pixels[:, 100:200, :100] = 0
    cli("ortho", write_sensor_image(tmp_path / "raw.tif", pixels=pixels), "--dem", dem)
    made = read("raw_ortho.tif")
    assert made.dtype == dtype
    assert np.allclose(made[made != 0], 200, atol=0.01)
    assert np.count_nonzero(made[0]) == pytest.approx(320**2 - 100**2, rel=0.03)


def test_aoi_has_the_pixels_of_the_whole(cli, image, dem, tmp_path):
    cli("ortho", image, "--dem", dem)
    with rasterio.open("raw_ortho.tif") as whole:
        west, south, east, north = transform_bounds(whole.crs, 4326, *whole.bounds)
        bounds = [*np.add([west, south], 0.0012), *np.subtract([east, north], 0.0012)]
        (tmp_path / "area.geojson").write_text(shapely.to_geojson(shapely.box(*bounds)))
        write_area(tmp_path / "区 域.shp", shapely.box(*bounds), "EPSG:4490")
        for aoi in (",".join(map(str, bounds)), str(list(map(float, bounds))), "area.geojson", "区 域.shp"):
            cli("ortho", image, "--dem", dem, "--aoi", aoi, "-o", "part.tif", "--overwrite")
            with rasterio.open("part.tif") as part:
                pixels, same = part.read(), whole.read(window=whole.window(*part.bounds).round())
            assert 1000 < np.count_nonzero(pixels) < 320**2 / 4
            assert np.array_equal(pixels[pixels > 0], same[pixels > 0])


def test_an_aoi_that_is_split_at_the_antimeridian_keeps_both_sides(cli, tmp_path):
    image = write_sensor_image(tmp_path / "raw.tif", 128, lon=179.9975, lat=-15.8)
    halves = shapely.box(179, -17, 180, -15) | shapely.box(-180, -17, -178, -15)
    cli("ortho", image, "--aoi", write_area(tmp_path / "fiji.geojson", halves, "EPSG:4326"))
    assert np.count_nonzero(read("raw_ortho.tif")) == pytest.approx(128**2, rel=0.02)


def test_an_aoi_whose_name_would_be_misread_is_refused(cli, image, tmp_path):
    (tmp_path / "new!area.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 1, 1)))
    assert "would misread this path" in cli("ortho", image, "--aoi", "new!area.geojson", status=1).stderr


def test_an_aoi_in_a_drawings_own_coordinates_is_refused(cli, image, tmp_path):
    area = write_area(tmp_path / "site.gpkg", shapely.box(0, 0, 9, 9), LOCAL_CRS)
    assert "has no coordinate system" in cli("ortho", image, "--aoi", area, status=1).stderr


@pytest.mark.parametrize(
    "change",
    [{"lat_scale": 0}, {"lat_scale": 50}, {"line_off": 1e9}, {"height_scale": 1e-9}, {"line_num_coeff": [1e3] * 20}],
    ids=str,
)
def test_garbled_rpcs_are_refused(cli, tmp_path, change, recwarn):
    image = write_tiff(tmp_path / "raw.tif", texture(32)[None], rpcs=RPC(**tilted_rpc(32, 0.8).to_dict() | change))
    assert "RPCs are garbled" in cli("ortho", image, status=1).stderr
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]


def test_an_image_without_data_is_refused(cli, tmp_path):
    image = write_sensor_image(tmp_path / "raw.tif", 32, pixels=np.zeros((1, 32, 32), np.uint16))
    assert "has no data" in cli("ortho", image, status=1).stderr
    assert list(tmp_path.iterdir()) == [image]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--aoi", "10,10,11,11"], 1, "lies outside --aoi"),
        (["--aoi", "43,87,44,188"], 2, "west,south,east,north"),
        (["--aoi", "nowhere.gpkg"], 1, "no such file"),
        (["--aoi", "raw.tif"], 1, "cannot be read as a vector file"),
        (["--aoi", "POLYGON" * 50], 1, "POLYGON: "),
        (["--crs", "nonsense"], 2, "not a coordinate system"),
        (["--crs", "EPSG:4978"], 2, "neither a map projection"),
        (["--resolution", "0.00001"], 2, "in metres"),
        (["-o", "raw.tif", "--overwrite"], 1, "this is an input"),
        (["--dem", "dem.tif", "-o", "dem.tif", "--overwrite"], 1, "this is an input"),
    ],
)
def test_refusals_leave_nothing(cli, image, dem, tmp_path, options, status, message):
    assert message in cli("ortho", image, *options, status=status).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dem.tif", "raw.tif"]


def test_an_image_without_rpcs_or_cut_short_is_refused(cli, image, tmp_path):
    plain = write_tiff(tmp_path / "plain.tif", texture(32)[None])
    assert "has no RPCs" in cli("ortho", plain, status=1).stderr
    image.write_bytes(image.read_bytes()[:100_000])
    assert "damaged" in cli("ortho", image, status=1).stderr
    assert not list(tmp_path.glob("*ortho*"))


@pytest.mark.parametrize("dem_name", ["dem.tif", "dem_full.tif"])
def test_real_pleiades_lands_on_gdals_exact_warp(cli, shared, dem_name):
    folder = shared / "data" / "pleiades-ventoux"
    cli("ortho", folder / "pan.tif", "--dem", folder / dem_name)
    shift_px, missing = shift_from_gdal_px(folder / "pan.tif", "pan_ortho.tif", folder / "dem.tif", 50.86)
    assert shift_px < 0.1
    assert missing < 0.002
