"""Random examples for the screen and the verifier: turbines, and the places that were mistaken for one."""

from collections.abc import Sequence

import cv2
import numpy as np

from rspipe.training.sample import view_matrix, warp
from rspipe.training.turbines import augment
from rspipe.training.turbines.photos import Photo
from rspipe.turbines import screen, strips
from rspipe.turbines.key_points import FOOT, HUB, MAP_OF_POINT

CLEAR_M = 40
"""How far from a turbine a place must lie to be background. Nearer ones lead the verifier to its foot."""

_CROP = 144
_FURTHEST_M = 54  # from a foot, which must still lie in the strip
_FOOT_WEIGHT = 4.0  # a turbine that the screen loses stays lost, while a false peak only costs time
_SHRUNK_SHARE = 0.05  # of real turbines, shown as small ones
_STRETCHED_SHARE = 0.35  # of strips, made longer or shorter as if the sun stood elsewhere
_CELLS = np.array(strips.SHAPE) // strips.CELL
_ON_MAP = np.eye(max(MAP_OF_POINT) + 1, dtype=np.float32)[:, MAP_OF_POINT]
_SHARES = _ON_MAP / _ON_MAP.sum(axis=1, keepdims=True)  # of each map, that each point has


class Examples:
    """Draws from sets of photos, each with the weight of all its turbines. Those of a crowded photo count for less.

    Attributes:
        photos: Those of all sets, in order.
    """

    def __init__(self, sets: Sequence[tuple[Sequence[Photo], float]], screen_resolution_m: float) -> None:
        self.photos, self._screen_m = [photo for photos, _ in sets for photo in photos], screen_resolution_m
        self._turbines = [(photo, index) for photo in self.photos for index in range(len(photo.points))]
        shares = [np.array([max(len(p.points), 5) ** -0.7 for p in photos for _ in p.points]) for photos, _ in sets]
        self._weights = np.concatenate([w * s / s.sum() for s, (_, w) in zip(shares, sets, strict=True)]).cumsum()
        self.false_alarms = np.empty((0, 7))

    @property
    def false_alarms(self) -> np.ndarray:
        """Rows of (photo, x, y, direction x, direction y, zoom, weight), which mining replaces."""
        return self._false_alarms

    @false_alarms.setter
    def false_alarms(self, rows: np.ndarray) -> None:
        self._false_alarms, self._false_weights = rows, rows[:, 6].cumsum()

    def for_screen(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Local contrast; and for each cell the heat, its weight, and the direction of the shadow where known."""
        if (chance := rng.random()) < 0.5:
            photo, index, zoom = self._turbine(rng)
            place = photo.feet[index]
        else:
            photo, place, _, zoom = self._background(rng, mined=chance < 0.85)
        zoom *= photo.resolution_m / self._screen_m * (rng.uniform(1.4, 2) if rng.random() < 0.06 else 1)
        contrast, matrix = screen_view(rng, photo, place + rng.uniform(-0.35, 0.35, 2) * _CROP / zoom, zoom, _CROP)

        matrix /= screen.CELL
        cells = np.indices((_CROP // screen.CELL,) * 2)[::-1] + 0.5
        heat, weight, directions = np.zeros_like(cells[0]), np.ones_like(cells[0]), np.zeros_like(cells)
        for foot, direction in zip(photo.feet @ matrix[:, :2].T + matrix[:, 2], photo.directions, strict=True):
            if (foot > -0.5).all() and (foot < len(heat) + 0.5).all():
                squares = np.square(cells - foot[:, None, None]).sum(axis=0)
                peak = np.exp((squares.min() - squares) / 1.5)
                directions[:, peak > heat] = np.nan_to_num(matrix[:, :2] @ direction)[:, None] * screen.CELL / zoom
                heat = np.maximum(heat, peak)
        weight += heat * (_FOOT_WEIGHT / max((heat == 1).sum(), 1) ** 0.7 - 1)
        for x, y, radius in photo.doubtful:
            weight *= np.hypot(*(cells - (matrix @ (x, y, 1))[:, None, None])) > radius * zoom / screen.CELL
        return contrast[None], heat[None], weight[None], directions

    def for_verifier(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A strip, whether it shows a turbine, and the heat maps of the key points that are known."""
        points = np.full((len(MAP_OF_POINT), 2), np.nan)
        if is_turbine := rng.random() < 0.55:
            photo, index, zoom = self._turbine(rng)
            points, direction = photo.points[index], photo.directions[index]
            place = self._near(rng, photo, index, zoom)
        else:
            photo, place, direction, zoom = self._background(rng, mined=rng.random() < 0.97)
            place = place + rng.normal(0, 2.5, 2)
        turn = rng.normal(0, rng.choice([0.04, 0.12, 0.35, 3], p=(0.45, 0.33, 0.15, 0.07)))
        turned = np.exp(1j * turn) * (complex(*direction) if direction.any() else np.nan)
        turned = np.exp(2j * np.pi * rng.random()) if np.isnan(turned) else turned
        axes = strips.axes(np.array([turned.real, turned.imag]), photo.resolution_m * zoom, rng.random() < 0.5)
        if rng.random() < _STRETCHED_SHARE:
            axes[0] = axes[0] * np.exp(rng.normal(-0.1, 0.25))

        strip = strips.cut_strip(photo.pixels, place, axes)
        known = screen.has_data(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY))
        if rng.random() < 0.12:
            known = augment.cut_off(rng, known, (strips.metres_to_cell(np.zeros(2))[::-1] + 0.5) * strips.CELL, 90)
        if (chance := rng.random()) < 0.25:
            other, elsewhere, _, _ = self._background(rng, mined=False)
            filling = strips.cut_strip(other.pixels, elsewhere, axes)
            if other.is_background(elsewhere[None], 150).all():
                if chance < 0.12:
                    strip = augment.overlaid(rng, strip, filling)
                else:  # a seam in a mosaic
                    strip = cv2.copyTo(strip, known, filling)
                    known = screen.has_data(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY))
        return verifier_view(rng, strip, known), np.array(is_turbine), heat_maps((points - place) @ np.linalg.inv(axes))

    def _turbine(self, rng: np.random.Generator) -> tuple[Photo, int, float]:
        photo, index = self._turbines[np.searchsorted(self._weights, rng.random() * self._weights[-1])]
        shrunk = np.isnan(photo.points[index]).any() and _room_m(photo, index) > 100 and rng.random() < _SHRUNK_SHARE
        return photo, index, rng.uniform(0.35, 0.6) if shrunk else np.exp(rng.normal(0, 0.17))

    def _background(self, rng: np.random.Generator, mined: bool) -> tuple[Photo, np.ndarray, np.ndarray, float]:
        """A photo, a place in it, the direction of what looks like a shadow (or 0), and the zoom to show it at."""
        if mined and len(self.false_alarms):
            row = self.false_alarms[np.searchsorted(self._false_weights, rng.random() * self._false_weights[-1])]
            return self.photos[int(row[0])], row[1:3], row[3:5], row[5] * np.exp(rng.normal(0, 0.12))
        while True:
            photo = self.photos[rng.integers(len(self.photos))]
            if photo.is_background((place := rng.random(2) * photo.extent)[None], CLEAR_M).all():
                return photo, place, np.zeros(2), np.exp(rng.normal(0, 0.25))

    def _near(self, rng: np.random.Generator, photo: Photo, index: int, zoom: float) -> np.ndarray:
        """Where the screen might mark this turbine: near its foot, or now and then further off or up the tower."""
        foot, hub = photo.points[index, [FOOT, HUB]]
        shift = rng.normal(0, rng.choice([1.5, 4, 10], p=(0.45, 0.42, 0.13)), 2) / (photo.resolution_m * zoom)
        if rng.random() < 0.2:
            shift += (1.5 * (photo.bodies[index, :2] - foot) if np.isnan(hub[0]) else hub - foot) * rng.uniform(
                0.5, 1.1
            )
        furthest = min(0.4 * _room_m(photo, index), _FURTHEST_M / zoom) / photo.resolution_m
        return foot + shift * min(1, furthest / np.linalg.norm(shift))


def screen_view(
    rng: np.random.Generator, photo: Photo, centre: np.ndarray, zoom: float, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """A square around `centre` at any angle and in any grey, as the screen takes it; and its `view_matrix`."""
    matrix = view_matrix(centre, np.full(2, side), zoom, rng.uniform(0, 2 * np.pi), flipped=rng.random() < 0.5)
    pixels = warp(photo.pixels, 2 * matrix, (2 * side, 2 * side), cv2.BORDER_CONSTANT)
    pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    known = screen.has_data(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    return screen.local_contrast(augment.retouched(rng, augment.as_grey(rng, pixels), 0.9), known), matrix


def verifier_view(rng: np.random.Generator, strip: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
    """A strip in any colours, as the verifier takes it."""
    known = screen.has_data(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)) if known is None else known
    return strips.standardised(augment.retouched(rng, augment.recoloured(rng, strip), 1.1), known).transpose(2, 0, 1)


def _room_m(photo: Photo, index: int) -> float:
    """The distance from a turbine to the next."""
    apart = np.linalg.norm(np.delete(photo.feet, index, axis=0) - photo.feet[index], axis=1)
    return apart.min(initial=np.inf) * photo.resolution_m


def heat_maps(points_m: np.ndarray) -> np.ndarray:
    """Each point shared among the four cells around it, so that their centroid is the point."""
    cells = np.nan_to_num(strips.metres_to_cell(points_m), nan=-1).astype(np.float32)
    rows, cols = (
        np.maximum(1 - np.abs(np.arange(n, dtype=np.float32) - cells[:, [i]]), 0) for i, n in enumerate(_CELLS)
    )
    return (rows.T * _SHARES[:, None]) @ cols
