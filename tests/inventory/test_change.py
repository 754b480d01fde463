"""What is new or gone, and what must not be taken for it."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from rspipe.inventory.absence import seen_empty
from rspipe.inventory.folder import read_inventory, update_folder
from rspipe.inventory.geopackage import read_geopackage, record, write_geopackage
from rspipe.inventory.merge import merge
from rspipe.inventory.reidentify import reidentify
from tests.support.dates import FEET, into, over, seen, west_to_east
from tests.support.inventory import ORIGIN, draw, execute, layer, scene, turbines

DATES = ["built_after", "built_before", "removed_after", "removed_before"]


def changes(*results):
    return west_to_east(merge(results).boxes)


def test_every_history_of_three_dates_in_any_order():
    results = [seen(2020, [0, 1, 2]), seen(2021, [0, 1, 3, 4]), seen(2022, [0, 2, 3, 5])]
    for boxes in (merge(results).boxes, merge(results[::-1]).boxes):
        assert west_to_east(boxes) == ["standing", "gone", "standing", "new", "gone", "new"]
        years = [[day and int(day[:4]) for day in west_to_east(boxes, name)] for name in DATES]
        assert years == [
            [None, None, None, 2020, 2020, 2021],
            [None, None, None, 2021, 2021, 2022],
            [None, 2021, None, None, 2021, None],
            [None, 2022, None, None, 2022, None],
        ]


def test_one_date_says_nothing_however_many_scenes_it_has():
    assert set(changes(seen(2020), seen(2020, [0, 1], name="beside"))) == {"unknown"}


def test_a_clouded_date_is_ignored():
    cloud = shapely.union_all([over(foot) for foot in FEET[:3]])
    results = seen(2020, [0, 2]), seen(2021, [0, 1]), seen(2022, [], cloud=cloud)
    assert changes(*results) == ["standing", "new", "gone"]
    assert changes(seen(2020, [0]), results[2]) == ["unknown"]


def test_a_scene_without_a_mask_or_of_other_classes_proves_nothing():
    unmasked, of_ships = seen(2021, [], proves=False), seen(2021, []).with_facts({"classes": ["ship"]})
    for later in (unmasked, of_ships, replace(seen(2021, []), coverage=None)):
        assert changes(seen(2020, [0]), later) == ["unknown"]


def test_a_weak_or_a_rejected_sighting_counts_against_absence():
    later = seen(2021, [0, 1], weak=[2])
    later.boxes.loc[1, "status"] = "rejected"
    assert changes(seen(2020, range(4)), later) == ["standing", "standing", "standing", "gone"]
    assert changes(seen(2020, [0], weak=[1]), seen(2021, [0, 1, 2])) == ["standing", "standing", "new"]


@pytest.mark.parametrize(
    ("beside_m", "change"),
    [((50, 0), "unknown"), ((90, 0), "gone"), ((0, -90), "gone"), ((0, 280), "unknown"), ((0, 330), "gone")],
)
def test_there_must_be_room_for_the_errors_and_the_shadow(beside_m, change):
    """Two errors of 30 m and the margin make 67 m. A tip at 140 m throws its shadow 242 m to the north."""
    later = seen(2021, [], cloud=over(FEET[0] + beside_m, 5), sun_zenith_deg=60, sun_azimuth_deg=180)
    assert changes(seen(2020, [0]), later) == [change]


def test_a_place_is_sought_where_the_neighbours_say_that_the_scene_shows_it():
    later = seen(2021, [0, 1, 4, 5], weak=[2], shift=(60, 90))
    assert changes(seen(2020), later) == ["standing"] * 3 + ["gone"] + ["standing"] * 2


def test_a_turbine_that_matching_took_for_two_is_not_gone_and_new():
    results = [seen(2020, [0]), seen(2021, [0], shift=(100, 0))]
    for found in results:
        found.boxes["position_error_m"] = 100.0
    assert changes(*results) == ["unknown", "unknown"]


@pytest.mark.parametrize(("hub_m", "change"), [(90.0, "unknown"), (25.0, "new")])
def test_a_second_box_within_a_turbines_rotor_is_not_new(hub_m, change):
    feet = FEET[0] + np.array([(0, 0), (35, 0)])
    earlier = seen(2020, [0], feet=feet)
    earlier.boxes["hub_height_m"] = hub_m
    assert changes(earlier, seen(2021, [0, 1], feet=feet)) == ["standing", change]


def test_change_across_the_antimeridian():
    feet = np.array([[818_000.0, 8_140_000], [821_500, 8_140_000]])
    images = [scene(f"y{year}", f"{year}-06-01", 32760, feet.mean(axis=0)) for year in (2020, 2021)]
    results = [turbines(each, image=image) for each, image in zip([feet[:1], feet[1:]], images, strict=True)]
    boxes = merge(
        [r.with_coverage(i.footprint, proves_absence=True) for r, i in zip(results, images, strict=True)]
    ).boxes
    assert dict(zip(np.sign(boxes["lon"]), boxes["change"], strict=True)) == {1: "gone", -1: "new"}


@pytest.fixture
def folder(tmp_path):
    """Ids 1 and 2 stand, 3 is gone and 4 is new."""
    update_folder(into(tmp_path, seen(2020, [0, 1, 2]), seen(2021, [0, 3], weak=[1], cloud=over(FEET[5]))), [])
    return tmp_path


def test_the_files_have_the_layer_coverage_and_no_weak_sighting_among_the_boxes(folder):
    own, merged = (layer(folder / name, "coverage") for name in ("y2021.gpkg", "detections.gpkg"))
    assert (own.crs.to_epsg(), merged.crs.to_epsg()) == (32646, 4326)
    assert merged[["scene", "date", "proves_absence"]].to_numpy().tolist() == [
        [f"y{y}", f"{y}-06-01", True] for y in (2020, 2021)
    ]
    assert merged.to_crs(32646).area.to_numpy() == pytest.approx([1e8, 1e8 - np.pi * 200**2], rel=1e-4)
    assert (len(layer(folder / "y2021.gpkg")), len(layer(folder / "y2021.gpkg", "rejected"))) == (2, 0)
    assert west_to_east(layer(folder / "detections.gpkg")) == ["standing", "standing", "gone", "new"]
    assert read_inventory(folder).present["id"].tolist() == [1, 2, 4]


def test_coverage_follows_its_scene(folder):
    reidentify(folder, folder / "again.gpkg")
    assert west_to_east(layer(folder / "again.gpkg")) == ["standing", "standing", "gone", "new"]
    into(folder, seen(2021, [0, 1, 3], cloud=over(FEET[2])))
    assert west_to_east(update_folder(folder, []).boxes) == ["standing", "standing", "unknown", "new"]
    (folder / "y2020.gpkg").unlink()
    assert set(update_folder(folder, []).boxes["change"]) == {"unknown"}
    assert layer(folder / "detections.gpkg", "coverage")["scene"].tolist() == ["y2021"]


def test_a_second_area_of_interest_adds_to_the_coverage(tmp_path):
    for east_m in (0, 6000):
        image = scene(origin=ORIGIN + np.array([east_m, 0]))
        found = turbines([], image=image).with_coverage(image.footprint, proves_absence=True)
        write_geopackage(found, tmp_path / "a.gpkg", extend=True)
    assert layer(tmp_path / "a.gpkg", "coverage").area.tolist() == pytest.approx([1.6e8], rel=1e-3)


def test_an_analyst_overrules_a_change_until_they_empty_the_cell(folder):
    merged = folder / "detections.gpkg"
    execute(merged, "UPDATE detections SET change = 'Standing ' WHERE id = 3")
    assert record(merged, 1, {"change": "gone"}).boxes[["change", "removed_after"]].to_numpy().tolist() == [
        ["gone", "2021-06-01"]
    ]
    assert record(merged, 4, {"review": "confirmed"}).boxes["change"].tolist() == ["new"]
    boxes = update_folder(into(folder, seen(2022, [0, 1, 3])), []).boxes
    assert west_to_east(boxes) == ["gone", "standing", "standing", "new"]
    assert west_to_east(boxes, "removed_before") == [None] * 4
    execute(merged, "UPDATE detections SET change = NULL WHERE id = 3")
    record(merged, 1, {"change": None})
    assert west_to_east(read_geopackage(merged).boxes) == ["standing", "standing", "gone", "new"]


def test_a_sighting_that_is_false_on_the_last_date_leaves_its_turbine_gone(folder):
    execute(folder / "y2020.gpkg", "UPDATE detections SET review = 'confirmed' WHERE id = 1")
    execute(folder / "y2021.gpkg", "UPDATE detections SET review = 'false' WHERE id = 1")
    assert west_to_east(update_folder(folder, []).boxes)[0] == "gone"


def test_a_turbine_that_was_drawn_because_the_model_missed_it_is_not_new(folder):
    draw(folder / "y2020.gpkg", over(FEET[4], 20))
    update_folder(folder, [])
    assert west_to_east(update_folder(into(folder, seen(2022, [0, 1, 3, 4])), []).boxes)[4:] == ["unknown"]


def test_a_place_is_seen_empty_unless_it_is_clouded_outside_or_weakly_seen():
    inventory = merge([seen(2020, [], cloud=over(FEET[0]), weak=[1])])
    lonlat = turbines([*FEET[:3], ORIGIN + 6000]).boxes[["lon", "lat"]].to_numpy()
    assert seen_empty(inventory.evidence, lonlat, np.full(4, 10.0)).tolist() == [False, False, True, False]
