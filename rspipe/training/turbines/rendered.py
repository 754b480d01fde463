"""Rendered wind farms, for what the real photos lack: snow, a low sun, slopes, small turbines and all key points."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from rspipe.simulation.camera import photograph, to_reflectance
from rspipe.simulation.ground import LANDSCAPES, noise, paint_ground
from rspipe.simulation.lookalikes import WITH_AIRFIELDS
from rspipe.simulation.render import Light, Slope
from rspipe.simulation.turbine import TurbineType
from rspipe.simulation.windfarm import build_farm, scatter
from rspipe.training.sample import view_matrix, warp
from rspipe.training.turbines.photos import Photo
from rspipe.turbines.key_points import FOOT, HUB, HUB_SHADOW, POINTS, TIPS

SIDE = 576

_PROCEDURAL_SHARE, _SEAM_SHARE, _SNOW_SHARE, _CLOUD_SHARE = 0.15, 0.3, 0.17, 0.08
_SMALL_SHARE, _ROW_SHARE, _TOWN_SHARE, _NEGATIVE_SHARE = 0.13, 0.3, 0.3, 0.1
_PATCH, _CLEAR_M = 320, 70  # the ground that is cut from a photo, and how far it keeps from a real turbine


def render_scene(rng: np.random.Generator, grounds: Sequence[Photo]) -> Photo:
    """One farm of one type among look-alikes, on a piece of one of `grounds` or on procedural ground."""
    light, small = Light.random(rng), rng.random() < _SMALL_SHARE
    kind = TurbineType.small(rng) if small else TurbineType.random(rng)
    resolution_m = rng.uniform(0.7, 0.95) + (0 if small else 0.25 * (light.sun_zenith_deg > 65))
    ground = _ground(rng, grounds, roughest=0.06 if small else 0.4 if rng.random() < _TOWN_SHARE else 0.1)
    if rng.random() < _SEAM_SHARE:
        seam = rng.integers(SIDE // 4, 3 * SIDE // 4)
        ground[seam:] = _ground(rng, grounds, roughest=0.1)[seam:]
    if rng.random() < _SNOW_SHARE:
        ground = _under_snow(rng, ground)

    feet = _feet(rng, kind, light, resolution_m, in_rows=small or rng.random() < _ROW_SHARE)
    others = scatter(rng, int(rng.integers(2, 7)), 0, SIDE, 60)
    others = others[(np.linalg.norm(others[:, None] - feet, axis=2) * resolution_m > 60).all(axis=1)]
    farm = build_farm(rng, ground, resolution_m, light, feet, others, kind, _slope(rng, light), WITH_AIRFIELDS)
    if rng.random() < _CLOUD_SHARE:
        alpha = (cv2.resize(noise(rng, 64, 40), (SIDE, SIDE)) * 0.3).clip(0, rng.uniform(0.2, 0.6))[..., None]
        ground += alpha * (np.float32(rng.choice([0, 0.5])) - ground)
    points = np.reshape([turbine.points for turbine in farm], (-1, POINTS, 2))
    pixels = np.maximum(cv2.cvtColor(photograph(rng, ground, resolution_m), cv2.COLOR_BGR2RGB), 1)
    along = points[:, HUB_SHADOW] - points[:, FOOT]
    directions = along / np.linalg.norm(along, axis=1, keepdims=True)
    seen = _shows(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), points[:, FOOT], along, directions)
    doubtful = np.column_stack([points[:, FOOT], np.full(len(points), 0.6 * kind.hub_height_m / resolution_m)])
    middles = points[:, [FOOT, HUB]].mean(axis=1)
    bodies = np.column_stack([middles, np.linalg.norm(points[:, TIPS] - middles[:, None], axis=2).max(axis=1)])
    return Photo(pixels, resolution_m, points[seen], directions[seen], doubtful[~seen], bodies[seen])


def _shows(grey: np.ndarray, feet: np.ndarray, along: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Which towers' shadows stand out from the ground. Learning the others would teach a model to guess."""
    line = feet[:, None] + along[:, None] * np.linspace(0.2, 0.95, 24)[:, None]
    aside = directions[:, None, ::-1] * (5, -5)
    left, middle, right = (
        map_coordinates(grey, (line + side * aside - 0.5).T[::-1], np.float32, order=1, mode="nearest")
        for side in (-1, 0, 1)
    )
    return np.median((left + right) / 2 - middle, axis=0) > 1 + 0.4 * np.abs(left - right).mean(axis=0)


def _feet(rng: np.random.Generator, kind: TurbineType, light: Light, resolution_m: float, in_rows: bool) -> np.ndarray:
    """Feet in the scene, most of them where the rotor's shadow falls in it too."""
    rotor_px = 2 * kind.blade_m / resolution_m
    if in_rows:
        step = rotor_px * rng.uniform(1.05, 2.2) * np.exp(1j * rng.uniform(0, np.pi))
        starts = SIDE * (rng.uniform(0.3, 0.7) + 1j * rng.uniform(0.3, 0.7)) + step * 1j * np.array([0, 2.5])
        places = (starts[:, None] + step * (np.arange(-4, 4) + rng.normal(0, 0.03, (2, 8)))).ravel()
        feet = np.column_stack([places.real, places.imag])[rng.random(len(places)) < 0.85]
    else:
        feet = scatter(rng, 9, 0, SIDE, max(1.2 * rotor_px, 120))
    ends = feet - light.to_sun[:2] / light.to_sun[2] * (kind.hub_height_m + kind.blade_m / 2) / resolution_m
    inside, whole = ((np.abs(points - SIDE / 2) < SIDE / 2 - 4).all(axis=1) for points in (feet, ends))
    return feet[inside & (whole | (rng.random(len(feet)) < 0.25))]


def _slope(rng: np.random.Generator, light: Light) -> Slope:
    """Up to about 15 degrees, but never so steep that the ground itself lies in shadow."""
    steepest = min(0.27, 0.4 / np.tan(np.radians(light.sun_zenith_deg)))
    rise = steepest * rng.random() ** 2 * np.exp(1j * rng.uniform(0, 2 * np.pi))
    return rise.real, rise.imag


def _ground(rng: np.random.Generator, grounds: Sequence[Photo], roughest: float) -> np.ndarray:
    """Reflectance in blue, green and red. Ground beyond `roughest` is rare."""
    for _ in range(20 if grounds and rng.random() > _PROCEDURAL_SHARE else 0):
        photo = grounds[int(rng.integers(len(grounds)))]
        side = min(_PATCH, *photo.extent)
        corners = rng.integers(0, photo.extent - side + 1, (8, 2))
        standing = np.vstack([photo.feet, photo.doubtful[:, :2]])
        apart = np.abs(corners[:, None] + side / 2 - standing).max(axis=2)
        for left, top in corners[(apart > side / 2 + _CLEAR_M / photo.resolution_m).all(axis=1)][:1]:
            patch = photo.pixels[top : top + side, left : left + side, ::-1]
            roughness = cv2.absdiff(patch[3::4, 3::4], patch[:-3:4, :-3:4]).mean() / (patch[::4, ::4].mean() + 20)
            if rng.random() * (1 + (roughness / roughest) ** 4) > 1:
                continue
            if rng.random() < _NEGATIVE_SHARE:  # more kinds of ground, on which roads look like shadows
                patch = 255 - patch[..., ::-1]
            centre, zoom = np.full(2, side / 2), np.exp(rng.uniform(-0.2, 0.5))
            matrix = view_matrix(centre, np.full(2, SIDE), zoom, rng.uniform(0, 2 * np.pi), flipped=False)
            ground = to_reflectance(warp(np.ascontiguousarray(patch), matrix, (SIDE, SIDE), cv2.BORDER_REFLECT))
            # Photos are brighter than the ground's reflectance, against which a turbine's paint must stand out.
            return ground * np.float32(min(1, rng.uniform(0.12, 0.5) / (ground[::8, ::8].mean() + 1e-3)))
    return paint_ground(rng, SIDE, rng.choice(list(LANDSCAPES)))


def _under_snow(rng: np.random.Generator, ground: np.ndarray) -> np.ndarray:
    """Snow that lies deep or in patches, through which the ground's pattern shows."""
    grey = cv2.transform(ground, np.full((1, 3), 1 / 3))
    pattern = ((grey - grey.mean()) / (grey.std() + 0.01)).clip(-3, 3)
    cover = (rng.uniform(0.6, 1.6) + rng.uniform(0, 0.4) * (pattern + noise(rng, SIDE, 120))).clip(0, 1)
    snow = rng.uniform(0.5, 0.95) * (1 + rng.uniform(0, 0.1) * pattern)
    return (ground * (1 - cover)[..., None] + (cover * snow)[..., None]).astype(np.float32)
