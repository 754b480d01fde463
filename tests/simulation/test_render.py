import numpy as np
import pytest
import shapely

from rspipe.simulation.camera import photograph, to_picture, to_reflectance
from rspipe.simulation.ground import LANDSCAPES, near_infrared, paint_ground
from rspipe.simulation.lookalikes import WITH_AIRFIELDS
from rspipe.simulation.render import Light, draw, flatten
from rspipe.simulation.solids import column
from rspipe.simulation.turbine import TurbineType
from rspipe.simulation.windfarm import build_farm, scatter

FOOT = np.array([200.0, 200.0])


def grey():
    return np.full((400, 400, 3), 0.2, np.float32)


def test_a_pole_casts_its_shadow_away_from_the_sun_and_leans_away_from_the_camera():
    ground = grey()
    draw(ground, column((0, 100), (3, 3), (0.8, 0.8, 0.8)), FOOT, 1.0, Light(45, 180, 30, 90, sky_share=0.25))
    dark_rows, dark_cols = np.nonzero(ground[:190, :, 1] < 0.125)
    assert dark_rows.min() == pytest.approx(200 - 100 - 3, abs=1.5)  # 100 m tan 45, to the north
    assert dark_cols.mean() == pytest.approx(199.5, abs=0.5)
    assert ground[150, 200, 1] == pytest.approx(0.2 * 0.25, abs=0.005)
    bright_cols = np.nonzero(ground[..., 1] > 0.3)[1]
    assert bright_cols.min() == pytest.approx(200 - 57.7 - 3, abs=1.5)  # 100 m tan 30, to the west


@pytest.mark.parametrize("seed", range(5))
def test_the_box_is_the_smallest_around_body_and_shadow(seed, monkeypatch):
    rng, ground = np.random.default_rng(seed), grey()
    light = Light(40, rng.uniform(0, 360), 20, rng.uniform(0, 360))
    monkeypatch.setattr("rspipe.simulation.windfarm._clear_site", lambda *_: None)
    (turbine,) = build_farm(rng, ground, 1.2, light, FOOT[None], np.empty((0, 2)), TurbineType.random(rng), (0.1, 0.2))
    drawn = shapely.multipoints(np.argwhere(np.abs(ground - 0.2).max(axis=2) > 0.01)[:, ::-1] + 0.5)
    box = shapely.Polygon(turbine.corners)
    assert box.buffer(2).contains(drawn)
    assert box.area == pytest.approx(shapely.oriented_envelope(drawn).area, rel=0.15)
    assert shapely.distance(drawn, shapely.points(turbine.points)).max() < 3


def test_a_shadow_is_shorter_uphill():
    top = flatten(np.array([0, 0, 100]), Light(45, 270, 0, 0).to_sun, slope=(0.25, 0))
    assert top == pytest.approx((80, 0))  # where the ray, 100 - x, meets the ground, x / 4


def test_blade_tips_sweep_the_rotors_circle():
    _, (hub, *tips) = TurbineType(80, 50, 2, 3.5, 10, 0.8, red_tips=False).build(np.random.default_rng(0), 1, 0.2)
    assert hub.tolist() == [0, 0, 80]
    assert np.linalg.norm(tips - np.mean(tips, axis=0), axis=1) == pytest.approx([50] * 3, abs=0.1)


@pytest.mark.parametrize("build", WITH_AIRFIELDS)
def test_every_lookalike_casts_a_shadow(build):
    ground = grey()
    draw(ground, build(np.random.default_rng(0)), FOOT, 0.8, Light(50, 150, 10, 100))
    assert (ground[..., 1] < 0.17).sum() > 5


def test_a_structure_beyond_the_edge_changes_nothing():
    ground = grey()
    draw(ground, column((0, 50), (3, 3), (1, 1, 1)), np.array([-300.0, 900.0]), 1.0, Light(45, 180, 0, 0))
    assert (ground == grey()).all()


def test_scattered_points_keep_their_distance():
    points = scatter(np.random.default_rng(0), 30, 0, 1000, 100)
    distances = np.linalg.norm(points[:, None] - points, axis=-1) + 1e9 * np.eye(len(points))
    assert len(points) == 30
    assert distances.min() >= 100


def test_landscapes_have_plausible_reflectances():
    grounds = {name: paint_ground(np.random.default_rng(1), 128, name) for name in LANDSCAPES}
    assert all(ground.min() > 0 and ground.max() <= 1 for ground in grounds.values())
    assert grounds["snow"].mean() > grounds["desert"].mean() > grounds["forest"].mean()
    assert near_infrared(grounds["forest"]).mean() > 3 * grounds["forest"][..., 2].mean()


def test_a_photograph_keeps_things_where_they_are():
    assert to_reflectance(np.uint8([[188]]))[0, 0] == pytest.approx(0.503, abs=0.001)  # sRGB's half
    assert to_picture(np.float32([[0.503]]))[0, 0] == pytest.approx(188, abs=2)
    ground = grey()
    ground[100:110, 300:310] = 0.6
    for seed in range(8):
        picture = photograph(np.random.default_rng(seed), ground, 0.8).mean(axis=2)
        bright = np.argwhere(picture > (np.median(picture) + picture.max()) / 2)
        assert bright.mean(axis=0) == pytest.approx((104.5, 304.5), abs=0.8)
