"""Farms, as an inventory grows."""

import numpy as np

from rspipe.inventory.folder import update_folder
from rspipe.inventory.merge import merge
from rspipe.mosaic.files import write_mosaic
from tests.support.dates import into, seen, west_to_east
from tests.support.inventory import ORIGIN, execute, layer, turbines

FEET = ORIGIN + np.array([[x, 0] for x in (-4800, -1500, -1000, 300, 2000, 2500, 4900)])


def farms(folder, year, which):
    return west_to_east(update_folder(into(folder, seen(year, which, feet=FEET)), []).boxes, "farm")


def test_a_turbine_keeps_its_farm_when_another_links_it_to_the_next(tmp_path):
    assert farms(tmp_path, 2020, [1, 2, 4, 5]) == [1, 1, 2, 2]
    assert farms(tmp_path, 2021, range(7)) == [3, 1, 1, 1, 2, 2, 4]
    assert farms(tmp_path, 2019, range(7)) == [3, 1, 1, 1, 2, 2, 4]


def test_a_farms_number_is_not_given_again(tmp_path):
    assert farms(tmp_path, 2020, [1, 6]) == [1, 2]
    assert farms(tmp_path, 2020, [1]) == [1]
    assert farms(tmp_path, 2021, [0, 1]) == [3, 1]


def test_a_new_turbine_joins_the_farm_that_an_analyst_gave_its_neighbour(tmp_path):
    farms(tmp_path, 2020, [1, 4])
    execute(tmp_path / "detections.gpkg", "UPDATE detections SET farm = 1")
    assert farms(tmp_path, 2021, [1, 4, 5]) == [1, 1, 1]


def test_two_inventories_do_not_share_a_number(tmp_path):
    farms(tmp_path / "a", 2020, [6])
    farms(tmp_path / "b", 2021, [0, 1, 2])
    write_mosaic([tmp_path / "b", tmp_path / "a"], tmp_path / "all.gpkg")
    assert west_to_east(layer(tmp_path / "all.gpkg"), "farm") == [3, 2, 2, 1]


def test_only_turbines_that_count_make_a_farm():
    found = seen(2020, [1, 2, 3, 4, 6], feet=FEET)
    found.boxes.loc[[2, 4], "status"] = "rejected"
    assert west_to_east(merge([found]).boxes, "farm") == [1, 1, 1, 2, None]
    assert west_to_east(merge([turbines(FEET[:2], kind="ship")]).boxes, "farm") == [None, None]
