"""Structures that detectors mistake for turbines: bright, with long arms or a long shadow."""

from collections.abc import Callable

import numpy as np

from rspipe.simulation.solids import SQUARE, Solids, column, pairs, rods

_LEGS = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)])


def pylon(rng: np.random.Generator) -> Solids:
    """A lattice power pylon with cross-arms and, often, its wires."""
    height = rng.uniform(25, 85)
    steel = np.full(3, rng.uniform(0.25, 0.8))
    arm_heights = height * (1 - 0.13 * np.arange(rng.integers(1, 4)) - 0.03)
    reach = height * rng.uniform(0.12, 0.4) / len(arm_heights) ** 0.5
    arms = [[(0, 0, z), (side * reach, 0, z)] for z in arm_heights for side in (-1, 1)]
    parts = lattice(rng, height, height * rng.uniform(0.07, 0.13), steel)
    parts += rods(arms, (rng.uniform(0.7, 1.4), 0.3), steel, opacity=rng.uniform(0.35, 0.8))
    if rng.random() < 0.4:
        wires = [[(x, -90, z - 9), (x, 0, z - 3), (x, 90, z - 9)] for _, (x, _, z) in arms]
        parts += rods([pairs(np.array(wire)) for wire in wires], 0.1, steel, opacity=rng.uniform(0.1, 0.4))
    return parts


def mast(rng: np.random.Generator) -> Solids:
    """A radio or weather mast, of lattice or of one tube, with aerials near its top."""
    height = rng.uniform(25, 110)
    steel = np.full(3, rng.uniform(0.3, 0.85))
    if rng.random() < 0.5:
        shaft = lattice(rng, height, rng.uniform(0.6, 5), steel)
    else:
        shaft = column((0, height), rng.uniform(0.3, 1.1) * np.array([1, 0.5]), steel)
    return shaft + column(height - np.array([rng.uniform(2, 8), 1]), np.full(2, rng.uniform(0.3, 2)), steel)


def chimney(rng: np.random.Generator) -> Solids:
    """A chimney, sometimes banded in red; or, with a tank on top, a water tower."""
    height = rng.uniform(30, 170)
    colour = np.full((6, 3), rng.uniform(0.25, 0.8))
    if rng.random() < 0.4:
        colour[3::2] = 0.07, 0.09, 0.45
    base = height * rng.uniform(0.022, 0.06)
    if height < 55 and rng.random() < 0.5:
        tank = rng.uniform(4, 9)
        return column(height * np.array([0, 0.75, 0.85, 0.95, 1]), (base, base, tank, tank, tank / 2), colour[0])
    return column(np.linspace(0, height, 7), np.linspace(base, base * rng.uniform(0.45, 0.9), 7), colour)


def crane(rng: np.random.Generator) -> Solids:
    """A tower crane: a lattice mast, with a jib one way and a counterweight the other."""
    height, jib = rng.uniform(25, 90), rng.uniform(30, 70)
    paint = np.array([(0.08, 0.5, 0.7), (0.07, 0.1, 0.5), (0.7, 0.7, 0.7)][rng.integers(3)]) * rng.uniform(0.6, 1.1)
    girders = np.array([[(0, 0, 0), (0, 0, height + 7)], [(-0.27 * jib, 0, height), (jib, 0, height)]])
    weight = rods([(-0.27 * jib, 0, height - 1), (-0.18 * jib, 0, height - 1)], 1.3, np.full(3, 0.4), section=SQUARE)
    return rods(girders, rng.uniform(0.6, 1.2), paint, broadside=(0, 1, 0), opacity=rng.uniform(0.4, 0.9)) + weight


def floodlight(rng: np.random.Generator) -> Solids:
    """A tube with a bank of lamps, as on an apron or beside a stadium."""
    height, half_width, steel = rng.uniform(18, 50), rng.uniform(1, 4), np.full(3, rng.uniform(0.4, 0.85))
    lamps = rods([(-half_width, 0, height), (half_width, 0, height)], rng.uniform(0.5, 1.8), steel, broadside=(0, 0, 1))
    return column((0, height), rng.uniform(0.3, 0.8) * np.array([1, 0.6]), steel) + lamps


def aircraft(rng: np.random.Generator) -> Solids:
    """Long white arms around a middle, like a rotor; and sometimes the bridge from a gate."""
    length, sweep, white = rng.uniform(18, 72), rng.uniform(0, 0.7), np.full(3, rng.uniform(0.35, 0.9))
    stations = np.array([-0.5, -0.25, 0.4, 0.5])[:, None] * (1, 0, 0) + (0, 0, 0.08)
    parts = rods(length * pairs(stations), length * pairs(np.array([0.012, 0.05, 0.05, 0.012])), white)
    grey, half_span = white * rng.uniform(0.5, 1), rng.uniform(0.4, 0.65)
    for root, span, chord in ((0.05, half_span, rng.uniform(0.04, 0.09)), (-0.43, 0.17, 0.045)):
        ends = np.array([[(root, 0, 0.07), (root - sweep * span, side * span, 0.09)] for side in (-1, 1)])
        parts += rods(length * ends, length * chord * np.array([1, 0.3]), grey, broadside=(1, 0, 0), flatness=0.1)
    fin = length * np.array([(-0.4, 0, 0.1), (-0.49, 0, 0.28)])
    parts += rods(fin, length * np.array([0.07, 0.03]), rng.uniform(0.05, 0.8, 3), broadside=(1, 0, 0), flatness=0.1)
    if rng.random() < 0.5:
        door = np.array([0.35 * length, 0.06 * length, 4])
        parts += rods([door, door + rng.uniform((5, 5, 0), (45, 35, 0))], 1.6, grey, section=SQUARE)
    return parts


def buildings(rng: np.random.Generator) -> Solids:
    """A few sheds, houses or silos, with pale or coloured roofs."""
    count = rng.integers(1, 6)
    ends = np.repeat(np.pad(rng.uniform(-35, 35, (count, 1, 2)), ((0, 0), (0, 0), (0, 1))), 2, axis=1)
    ends[:, 1, 2] = np.exp(rng.uniform(1, 3.4, count))
    colour = rng.uniform(0.15, 0.85, (count, 1)) * rng.uniform(rng.choice([0.3, 0.9]), 1, (count, 3))
    sides, flatness = rng.uniform(3, 28, (count, 1)), rng.uniform(0.1, 0.7, (count, 1))
    return rods(ends, sides, colour, broadside=(1, 0, 0), flatness=flatness, section=SQUARE)


def trees(rng: np.random.Generator) -> Solids:
    """A row or a clump of trees."""
    count = rng.integers(1, 14)
    ends = np.zeros((count, 2, 3))
    ends[..., 0] = (np.arange(count) - count / 2)[:, None] * rng.uniform(4, 12)
    ends[..., 1] = rng.normal(0, rng.choice([0.5, 12]), (count, 1))
    ends[..., 2] = rng.uniform(6, 28) * rng.uniform(0.7, 1, (count, 1)) * (0.2, 1)
    return rods(ends, rng.uniform(1.5, 5) * np.array([1, 0.45]), (0.025, 0.06, 0.04), opacity=rng.uniform(0.5, 1))


def lattice(rng: np.random.Generator, height_m: float, half_base_m: float, steel: np.ndarray) -> Solids:
    """A tower of four legs with cross-bracing."""
    levels = np.linspace(0, 1, 5)
    half_widths = 0.6 + (half_base_m - 0.6) * (1 - levels) ** 1.6
    heights = np.broadcast_to(height_m * levels[:, None, None], (len(levels), 4, 1))
    nodes = np.concatenate([half_widths[:, None, None] * _LEGS, heights], axis=2)
    members = [np.stack([nodes[:-1], np.roll(nodes[1:], turn, axis=1)], axis=2) for turn in (0, 1)]
    return rods(members, rng.uniform(0.12, 0.35), steel, opacity=rng.uniform(0.4, 0.9))


Shares = dict[Callable[[np.random.Generator], Solids], float]
"""Each kind, and its share of the look-alikes in a scene."""

LOOKALIKES: Shares = {pylon: 0.38, mast: 0.14, chimney: 0.15, crane: 0.08, buildings: 0.15, trees: 0.1}
"""What stands in the country around a wind farm."""

WITH_AIRFIELDS: Shares = {kind: 0.8 * share for kind, share in LOOKALIKES.items()} | {floodlight: 0.08, aircraft: 0.12}
