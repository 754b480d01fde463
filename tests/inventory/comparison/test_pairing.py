"""Which row is which turbine."""

import numpy as np
import pytest

import rspipe
from tests.support.inventory import ORIGIN, row_of
from tests.support.registers import pairs, write_inventory, write_register


@pytest.fixture
def compared(tmp_path):
    def compare(feet, places, error_m=30, **options):
        inventory = write_inventory(tmp_path / "a.gpkg", feet, error_m)
        return rspipe.compare(inventory, write_register(tmp_path / "a.csv", places), **options)

    return compare


def noise(count, sigma_m=1.5, seed=0):
    return np.random.default_rng(seed).normal(0, sigma_m, (count, 2))


def same(*numbers):
    return {number: number for number in numbers}


def farm(count=12):
    return row_of(count, 400) - [2000, 0] + noise(count, 120, seed=1)


@pytest.mark.parametrize("offset_m", [(0, 0), (25, 0), (-40, 0), (55, 20), (0, 70)])
@pytest.mark.parametrize("spacing_m", [25, 40, 60])
def test_a_regular_close_row_is_not_slipped(compared, spacing_m, offset_m):
    feet = row_of(14, spacing_m)
    found = compared(feet + noise(14), feet + offset_m, error_m=50)
    assert pairs(found) == same(*range(14))
    assert found.offset_m == pytest.approx(offset_m, abs=2)


def test_gaps_on_both_sides_of_a_close_row_stay_gaps(compared):
    """Turbine 5 is not registered and its neighbour is missing. Pairing the two would hide both."""
    feet = row_of(14, 40)
    found = compared(np.delete(feet + noise(14), 6, 0), np.delete(feet, 5, 0) + np.array([12, 30]))
    assert pairs(found) == same(*range(5), *range(6, 13))


def test_where_the_ends_differ_a_row_s_irregularities_decide(compared):
    feet = row_of(15, 40) + noise(15, 5, seed=2)
    found = compared(feet[1:] + noise(14, 1), feet[:-1] + np.array([35, 0]), error_m=50)
    assert pairs(found) == {n + 1: n for n in range(13)}


def test_each_close_farm_has_its_own_offset(compared):
    block = row_of(8, 35)[:, None] + np.array([[0, 0], [0, 120]])
    north, south = block.reshape(-1, 2) + np.array([0, 3000]), block.reshape(-1, 2) - [0, 3000]
    found = compared(np.vstack([north + 25, south - 25]) + noise(32), np.vstack([north, south]), error_m=50)
    assert pairs(found) == same(*range(32))


def test_planned_turbines_that_continue_a_row_do_not_pull_it_along(compared):
    feet = row_of(13, 300)
    assert pairs(compared(feet[:10], feet[3:])) == {n: n + 3 for n in range(7)}


def test_of_two_rows_for_one_turbine_the_nearer_is_matched(compared):
    feet = farm()
    assert pairs(compared(feet, [feet[0] + 20, *feet])) == {n + 1: n for n in range(12)}


@pytest.mark.parametrize(
    ("error_m", "distance", "is_matched"), [(30, None, False), (100, None, True), (30, 150, True), (100, 50, False)]
)
def test_the_reach_follows_the_stated_error_unless_it_is_given(compared, error_m, distance, is_matched):
    places = farm()
    places[3] += [0, 120]
    found = compared(farm(), places, error_m, distance=distance)
    assert pairs(found) == same(*range(3), *[3] * is_matched, *range(4, 12))


def test_a_long_distance_parts_no_close_pair(compared):
    feet = row_of(8, 300)
    found = compared(np.delete(feet, 2, 0), np.delete(feet, 4, 0), distance=500)
    assert found.table.query("result == 'matched'")["distance_m"].tolist() == [0] * 6


def test_another_datum_is_taken_out_with_a_warning(compared, caplog):
    assert pairs(compared(farm(), farm() + np.array([130, -60]), distance=20)) == same(*range(12))
    assert "about 143 m" in caplog.text


@pytest.mark.parametrize("feet", [farm(), farm(4), row_of(10, 300), ORIGIN + 300 * np.mgrid[:4, :4].T.reshape(-1, 2)])
def test_an_offset_like_gcj_02_is_refused_unless_it_is_accepted(compared, feet):
    places = feet + np.array([480, 140]) + noise(len(feet), 4)
    with pytest.raises(rspipe.InputError, match=r"about (49|50)\d m .* GCJ-02 .* --distance [67]00"):
        compared(feet, places)
    assert pairs(compared(feet, places, distance=600)) == same(*range(len(feet)))


def test_unrelated_farms_side_by_side_have_no_offset(compared):
    feet, places = (ORIGIN + np.random.default_rng(seed).uniform(-4000, 4000, (150, 2)) for seed in (1, 2))
    assert compared(feet, places).counts()["matched"] < 15


@pytest.mark.parametrize("count", [0, 1, 2])
def test_very_few_turbines(compared, count):
    assert pairs(compared(farm()[:count], farm(12) + 30)) == same(*range(count))
