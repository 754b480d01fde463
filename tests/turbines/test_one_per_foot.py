from dataclasses import replace

import numpy as np
import pytest

from rspipe.turbines.verifier import Verdict, one_per_foot


def verdict(x, blade_m, logit):
    """A turbine at (x, 0) in pixels of 1 m, whose shadow points down."""
    tips = blade_m * np.array([(0, -1), (0.87, 0.5), (-0.87, 0.5)]) * (1, 0.3)
    hub_shadow = np.array([0, 2 * blade_m])
    points = np.vstack([(0, 0), (0, 0), hub_shadow, tips, hub_shadow + tips])
    seen = Verdict(logit, points, np.ones(9), points[:, ::-1], np.eye(2), np.zeros((2, 48, 24)))
    return replace(seen, points=points + np.array([x, 0]))


@pytest.mark.parametrize(("blade_m", "apart_m", "turbines"), [(45, 42, 1), (45, 95, 2), (9, 20, 2), (9, 5, 1)])
def test_feet_closer_than_a_blade_are_one_turbine(blade_m, apart_m, turbines):
    assert len(one_per_foot([verdict(0, blade_m, 4), verdict(apart_m, blade_m, 2)], 1)) == turbines
