"""Puts turbines, with their pads and tracks, and look-alikes on the ground."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from rspipe.core import boxes
from rspipe.simulation.lookalikes import LOOKALIKES, Shares
from rspipe.simulation.render import LEVEL, Light, Slope, draw, flatten
from rspipe.simulation.turbine import TurbineType


@dataclass(frozen=True)
class DrawnTurbine:
    """Where a turbine shows, in pixel coordinates.

    Attributes:
        corners: (4, 2), the box around body and shadow.
        points: (9, 2): the foot, the hub, the hub's shadow, the three blades' tips and their shadows.
    """

    corners: np.ndarray
    points: np.ndarray


def build_farm(
    rng: np.random.Generator,
    ground: np.ndarray,
    resolution_m: float,
    light: Light,
    turbine_feet: np.ndarray,
    lookalike_feet: np.ndarray,
    kind: TurbineType,
    slope: Slope = LEVEL,
    lookalikes: Shares = LOOKALIKES,
) -> list[DrawnTurbine]:
    """Draw a turbine and a look-alike at each of their feet (n, 2), on `ground` itself, all in one wind."""
    for foot in [*turbine_feet, *lookalike_feet]:
        if rng.random() < min(kind.hub_height_m / 80, 0.8) ** 1.5:
            _clear_site(rng, ground, foot, resolution_m)
    for foot in lookalike_feet:
        build = list(lookalikes)[rng.choice(len(lookalikes), p=list(lookalikes.values()))]
        if rng.random() < 0.9:  # the rest stay empty sites, so that a pad is no sign of a turbine
            draw(ground, build(rng).turned(rng.uniform(0, 2 * np.pi)), foot, resolution_m, light, slope)
    wind_rad = rng.uniform(0, 2 * np.pi)
    turbines = []
    for foot in turbine_feet:
        parked = rng.random() < 0.15
        yaw = wind_rad + rng.normal(0, 3 if parked else 0.3)
        solids, marks = kind.build(rng, yaw, 1.5 if parked else rng.uniform(0.1, 0.5))
        hull = cv2.convexHull(draw(ground, solids, foot, resolution_m, light, slope).astype(np.float32))[:, 0]
        body, shadow = (foot + flatten(marks, ray, slope) / resolution_m for ray in (light.to_camera, light.to_sun))
        points = np.vstack([foot, body[0], shadow[0], body[1:], shadow[1:]])
        turbines.append(DrawnTurbine(boxes.enclosing(shapely.multipoints(hull))[0], points))
    return turbines


def scatter(rng: np.random.Generator, count: int, low: float, high: float, spacing: float) -> np.ndarray:
    """Up to `count` points in the square from `low` to `high`, no two closer than `spacing`."""
    points = np.empty((0, 2))
    for point in rng.uniform(low, high, (20 * count, 2)):
        if len(points) < count and (np.linalg.norm(points - point, axis=1) >= spacing).all():
            points = np.vstack([points, point])
    return points


def _clear_site(rng: np.random.Generator, ground: np.ndarray, foot: np.ndarray, resolution_m: float) -> None:
    """A gravel pad, a crane's hardstanding, a winding track and a transformer; each is sometimes missing."""
    reach = round(150 / resolution_m)
    corner = np.maximum(foot.astype(int) - reach, 0)
    right, bottom = np.maximum(foot.astype(int) + reach, 0)
    patch = ground[corner[1] : bottom, corner[0] : right]
    if not patch.size:
        return
    cover = np.zeros(patch.shape[:2], np.uint8)

    def pixels(points_m: np.ndarray) -> np.ndarray:
        return np.rint(points_m / resolution_m + foot - corner - 0.5).astype(np.int32)

    if rng.random() < 0.6:
        rectangle = [[*rng.normal(0, 9, 2), rng.uniform(20, 65), rng.uniform(12, 40), rng.uniform(0, np.pi)]]
        ragged = np.repeat(boxes.to_corners(np.array(rectangle))[0], 2, axis=0) + rng.normal(0, 3, (8, 2))
        cv2.fillPoly(cover, [pixels(ragged)], rng.uniform(60, 255), cv2.LINE_AA)
    for _ in range(rng.choice(4, p=(0.15, 0.55, 0.2, 0.1))):
        headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, rng.choice([0, 0.1, 0.3]), 14))
        steps = 15 * np.column_stack([np.cos(headings), np.sin(headings)])
        track = np.cumsum(np.vstack([rng.normal(0, 5, 2), steps]), axis=0)
        width = max(1, round(rng.uniform(2, 6) / resolution_m))
        cv2.polylines(cover, [pixels(track)], False, rng.uniform(120, 255), width, cv2.LINE_AA)
    if rng.random() < 0.6:
        cv2.circle(cover, pixels(np.zeros(2)).tolist(), round(rng.uniform(4, 12) / resolution_m), 255, -1, cv2.LINE_AA)

    soil = patch[::8, ::8].mean() * rng.uniform(0.7, 2) + rng.choice([0.02, 0.1, 0.45]) * rng.uniform(0.3, 1.2)
    gravel = np.float32(min(soil, 0.75) * np.array([0.55, 0.78, 1]) ** rng.uniform(0, 1.2))
    alpha = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.4, 1.2)) * np.float32(1 / 255)
    patch[:] = cv2.blendLinear(np.tile(gravel, (*alpha.shape, 1)), patch, alpha, 1 - alpha)
    if rng.random() < 0.4:
        kiosk = boxes.to_corners(np.array([[*rng.normal(0, 9, 2), 4, 2.5, rng.uniform(0, np.pi)]]))[0]
        cv2.fillConvexPoly(patch, pixels(kiosk), [rng.uniform(0.03, 0.8)] * 3)
