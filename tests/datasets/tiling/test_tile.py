import json
import tomllib
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.warp import transform_geom

from rspipe.core.boxes import to_corners
from rspipe.core.grid import PLAIN, Grid
from rspipe.datasets.labels import Labels, read_labels
from rspipe.datasets.tiling.layout import starts, whole
from rspipe.datasets.tiling.objects import share_out
from rspipe.datasets.tiling.sources import SourceRaster
from rspipe.datasets.tiling.splits import SPLITS, deal
from rspipe.detection.normalise import statistics
from rspipe.io.raster import open_raster
from rspipe.settings.tiling import TileSettings
from tests.support.labels import UTM, noise, on_map, seeded, square, write_dota, write_layer, write_raster, write_text

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

ALL_TRAIN = "--split", "1:0:0"


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def ground(folder):
    outlines = []
    for path in Path(folder).glob("*.tif"):
        with rasterio.open(path) as tile:
            rows, cols = np.nonzero(tile.read(1))
            seen = shapely.box(*tile.transform @ (0, 0), *tile.transform @ (cols.max() + 1, rows.max() + 1))
            outlines.append(shapely.geometry.shape(transform_geom(tile.crs, "EPSG:32646", seen)))
    return shapely.union_all(outlines)


@seeded
@given(st.integers(0, 500), st.integers(1, 5000), st.integers(32, 1024), st.floats(0, 0.75))
def test_tiles_cover_their_range_with_the_overlap_and_none_to_spare(first, length, size, overlap):
    step = size - int(size * overlap)
    found = starts(first, first + length, size, step)
    assert (found[0], found[-1] + size) == (first, first + max(length, size))
    assert all(0 < gap <= step for gap in np.diff(found))
    assert len(found) == 1 or (len(found) - 2) * step + size < length


@seeded
@given(st.lists(st.integers(1, 20), min_size=3, max_size=200), st.integers(0, 9))
def test_splits_get_their_shares_to_within_a_group(weights, seed):
    dealt = np.array(deal(weights, (8, 1, 1), np.random.default_rng(seed)))
    for split in ("val", "test"):
        assert np.sum(weights, where=dealt == split) == pytest.approx(sum(weights) / 10, abs=max(weights))
    assert set(dealt) == set(SPLITS)


@pytest.mark.parametrize(
    ("name", "bands", "dtype"), [("a.tif", 4, "uint16"), ("a.png", 3, "uint8"), ("a.tif", 1, "float32")]
)
def test_plain_tiles_make_their_raster_again(tmp_path, cli, name, bands, dtype):
    pixels = noise(150, 50, bands, dtype)
    raster = write_raster(tmp_path / name, pixels)
    assert json.loads(cli("tile", raster, "--size", 64, "-o", "瓦片 1", "--json").stdout)["tiles"] == 3
    with open_raster("瓦片 1") as joined, open_raster(raster) as whole, open_raster("瓦片 1/a__43_0.tif") as one:
        assert (joined.name, joined.grid, joined.bands) == ("a", whole.grid, whole.bands)
        assert np.array_equal(joined.read(joined.grid), pixels)
        assert whole.radiometry != "dn" or statistics(one) == statistics(whole)
    with rasterio.open("瓦片 1/a__43_0.tif") as tile:
        assert tile.shape == (64, 64) and np.array_equal(tile.read()[:, :50], pixels[:, :, 43:107])
        assert tile.transform @ (0, 0) == ((43, 0) if name == "a.png" else UTM @ (43, 0))


@pytest.mark.parametrize("resolution", [0.8, 1.6, 0.5])
@pytest.mark.parametrize("kind", ["dota", "yolo", "gpkg"])
def test_every_label_lies_on_its_object(tmp_path, cli, kind, resolution):
    pixels, corners = np.full((3, 160, 200), 10, "uint8"), [(8, 12), (92, 70), (170, 130)]
    for col, row in corners:
        pixels[:, row : row + 12, col : col + 12] = 250
    boxes = [square(col, row, 12) for col, row in corners]
    if kind == "gpkg":
        labels = write_layer(tmp_path / "drawn.gpkg", [on_map(box) for box in boxes], to=4326)
    elif kind == "yolo":
        lines = [f"0 {(col + 6) / 200} {(row + 6) / 160} {12 / 200} {12 / 160}\n" for col, row in corners]
        labels = write_text(tmp_path / "other name.txt", "".join(lines))
    else:
        labels = write_dota(tmp_path / "labels/a.txt", boxes).parent
    options = "--size", 64, "--overlap", 24, "--resolution", resolution, "--classes", "ship", *ALL_TRAIN
    cli("tile", write_raster(tmp_path / "a.tif", pixels), "--labels", labels, "-o", "set", *options)
    whole = set()
    for name, labels in read_labels("set/train/labels").by_scene().items():
        with rasterio.open(f"set/train/images/{name}.tif") as tile:
            bright = tile.read(1) > 130
            assert tile.res == pytest.approx((resolution, resolution), rel=0.001)
            whole |= {
                tuple(np.rint(tile.transform @ tuple(box.mean(axis=0)))) for box in labels.corners[~labels.difficult]
            }
        rows, cols = np.indices(bright.shape) + 0.5
        inside = shapely.intersects_xy(shapely.union_all(shapely.polygons(labels.corners)), cols, rows)
        assert (inside != bright).sum() <= 0.12 * bright.sum()
    assert whole == {tuple(np.rint(UTM @ tuple(box.mean(axis=0)))) for box in boxes}
    assert tomllib.loads(Path("set/dataset.toml").read_text()) == {
        "format": 1, "classes": ["ship"], "bands": ["red", "green", "blue"], "radiometry": "display",
        "resolution_m": resolution, "tile_size": 64, **({"complete": False} if kind == "gpkg" else {}),
    }  # fmt: skip


def test_a_cut_object_keeps_its_box_and_is_difficult_under_70_percent(tmp_path, cli):
    pixels = noise(128, 64)
    pixels[:, 40:, :30] = 0
    boxes = [square(56, 0), square(58, 20), square(64, 40), square(5, 45)]  # the last is on no data
    labels = write_dota(tmp_path / "a.txt", boxes)
    options = "--size", 64, "--overlap", 0, *ALL_TRAIN
    cli("tile", write_raster(tmp_path / "a.png", pixels), "--labels", labels, "-o", "set", *options)
    left, right = (read_labels(f"set/train/labels/a__{col}_0.txt") for col in (0, 64))
    assert (left.difficult.tolist(), right.difficult.tolist()) == ([False, True], [True, True, False])
    assert np.array_equal(left.corners, boxes[:2]) and np.array_equal(right.corners + np.array([64, 0]), boxes[:3])
    # The second is whole on neither, so it gets a tile of its own.
    assert read_labels("set/train/labels/a__31_0.txt").difficult.tolist() == [False] * 3


@settings(seeded, max_examples=25)
@given(st.integers(0, 2**32), st.integers(40, 300), st.integers(40, 300), st.integers(32, 128))
def test_each_tile_gets_the_objects_that_shapely_finds_on_it(seed, width, height, size):
    rows = np.random.default_rng(seed).uniform((0, 0, 5, 1, 0), (width, height, 60, 20, 4), (30, 5))
    labels = Labels.from_rows([(box.ravel(), str(row), False, 1, "") for row, box in enumerate(to_corners(rows))])
    grid, shapes = Grid(None, PLAIN, width, height), shapely.polygons(labels.corners)
    footprint = shapely.Polygon([(0, 0), (width, 0), (width, height), (width / 3, height)])
    tiles = whole(
        SourceRaster(Path("a"), "a", grid, grid, footprint, None, ("pan",), "dn"), TileSettings(size=size)
    ).tiles
    share_out(labels, tiles)
    assert shapely.union_all([shapely.box(*tile.bounds) for tile in tiles]).covers(footprint)
    for tile in tiles:
        seen = shapely.area(shapes & (shapely.box(*tile.bounds) & footprint)) / shapely.area(shapes)
        assert tile.labels.classes.tolist() == labels.classes[seen > 0].tolist()
        assert tile.labels.difficult.tolist() == (seen[seen > 0] < 0.7).tolist()
        assert tile.labels.corners + tile.bounds[:2] == pytest.approx(labels.corners[seen > 0])


@pytest.mark.parametrize("second_date", [None, "shifted", "other zone"])
def test_no_ground_is_in_two_splits(tmp_path, cli, second_date):
    write_raster(tmp_path / "scenes/a.tif", noise(440, 440, 1))
    if second_date == "shifted":
        write_raster(tmp_path / "scenes/b.tif", noise(300, 300, 1), UTM @ Affine.translation(200.3, 37))
    elif second_date:
        x, y = transform_geom("EPSG:32646", "EPSG:32647", shapely.Point(UTM @ (300, 300)))["coordinates"]
        write_raster(tmp_path / "scenes/b.tif", noise(100, 100, 1), Affine(0.8, 0, x, 0, -0.8, y), "EPSG:32647")
    shapes = [on_map(square(col, row, 9)) for col in range(5, 440, 30) for row in range(5, 440, 30)]
    labels = write_layer(tmp_path / "drawn.gpkg", shapes)
    made = json.loads(cli("tile", "scenes", "--labels", labels, "--size", 40, "-o", "set", "--json").stdout)
    for split, share in zip(SPLITS, (0.8, 0.1, 0.1), strict=True):
        assert made["splits"][split]["tiles"] / made["tiles"] == pytest.approx(share, abs=0.07)
    for one, other in combinations([ground(f"set/{split}/images") for split in SPLITS], 2):
        assert (one & other).buffer(-0.8).is_empty


def test_an_object_larger_than_a_tile_is_reported(tmp_path, cli):
    labels = write_dota(tmp_path / "a.txt", [square(0, 0), square(10, 10, 60)])
    raster = write_raster(tmp_path / "a.png", noise(80, 80))
    assert (
        "1 of 2 objects are not 70% inside" in cli("tile", raster, "--labels", labels, "--size", 32, "-o", "set").stderr
    )


def test_photos_go_to_a_split_whole_and_the_seed_decides_which(tmp_path, cli):
    for number in range(11):
        write_raster(tmp_path / f"photos/{number}.png", noise(60, 32, 1 if number == 0 else 3))
        if number < 10:
            write_dota(tmp_path / f"labels/{number}.txt", [square(3, 3)])

    def photos(seed, *options):
        result = cli("tile", "photos", "--labels", "labels", "--size", 32, "-o", "set", "--seed", seed, *options)
        assert "no labels (an empty label file makes background): 10.png" in result.stderr
        return [{path.name.split("__")[0] for path in Path("set", split, "images").iterdir()} for split in SPLITS]

    first = photos(0)
    assert [len(names) for names in first] == [8, 1, 1] and len(set.union(*first)) == 10
    assert photos(0, "--overwrite") == first != photos(1, "--overwrite", "--background", 0)
    assert len(list(Path("set").rglob("*.tif"))) == 10
    assert tomllib.loads(Path("set/dataset.toml").read_text())["bands"] == ["red", "green", "blue"]


def test_a_raster_in_degrees_gives_square_pixels(tmp_path, cli):
    raster = write_raster(tmp_path / "a.tif", noise(128, 64), Affine(1e-5, 0, 10, 0, -1e-5, 60), "EPSG:4326")
    cli("tile", raster, "--labels", write_dota(tmp_path / "a.txt", [square(40, 20, 20)]), "-o", "set", *ALL_TRAIN)
    width, height = np.ptp(read_labels("set/train/labels").corners[0], axis=0)
    assert height / width == pytest.approx(2, rel=0.01)


def test_overwrite_replaces_tiles_and_nothing_else(tmp_path, cli):
    raster = write_raster(tmp_path / "a.tif", noise(100, 50))
    cli("tile", raster, "--size", 32, "-o", "out")
    write_text(tmp_path / "out/notes.txt", "mine")
    assert "--overwrite" in cli("tile", raster, "-o", "out", status=1).stderr
    assert "holds an input" in cli("tile", "out", "-o", "out", "--overwrite", status=1).stderr
    cli("tile", raster, "--size", 128, "-o", "out", "--overwrite", "--compress", "none")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a__0_0.tif", "notes.txt"]


def test_a_truncated_raster_changes_nothing(tmp_path, cli):
    raster = write_raster(tmp_path / "a.tif", noise(200, 200))
    cli("tile", raster, "--size", 128, "-o", "old")
    before = files("old")
    raster.write_bytes(raster.read_bytes()[:90_000])
    for folder in ("old", "new"):
        assert "truncated" in cli("tile", raster, "--size", 64, "-o", folder, "--overwrite", status=1).stderr
    assert files("old") == before and not Path("new").exists()


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("a.tif --labels far.gpkg", 1, "lie on none of"),
        ("a.tif --labels points.gpkg --format yolo", 1, "labels are boxes"),
        ("a.tif --format yolo", 2, "give --labels"),
        ("b.png --labels far.gpkg", 1, "b.png: has no CRS"),
        ("b.png --labels labels", 1, "named after none of"),
        ("a.tif --labels outside.txt", 1, "no object fits"),
        ("a.tif counts.tif --labels labels", 1, "make a set of each kind"),
        ("b.png --resolution 1", 1, "resolution is unknown"),
        ("a.tif labels/a.tif", 1, "same name"),
        ("black.tif", 1, "no valid pixels"),
        ("a.tif --size 64 --overlap 64", 2, "--overlap"),
        ("a.tif --split 8:2", 2, "three shares"),
    ],
)
def test_what_cannot_be_tiled_gets_one_line_and_no_folder(tmp_path, cli, args, status, cause):
    write_raster(tmp_path / "a.tif", noise(40, 40)), write_raster(tmp_path / "b.png", noise(40, 40))
    write_raster(tmp_path / "black.tif", 0 * noise(40, 40))
    write_raster(tmp_path / "counts.tif", noise(40, 40, 3, "uint16"))
    write_layer(tmp_path / "far.gpkg", [on_map(square(900, 0))])
    write_layer(tmp_path / "points.gpkg", [shapely.Point(UTM @ (9, 9))])
    write_dota(tmp_path / "outside.txt", [square(900, 0)])
    write_dota(tmp_path / "labels/a.txt", [square(0, 0)]), write_dota(tmp_path / "labels/counts.txt", [])
    assert cause in cli("tile", *args.split(), "-o", "out", "-q", status=status).stderr
    assert not Path("out").exists()
