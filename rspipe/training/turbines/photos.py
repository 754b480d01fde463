"""Photos with what is known of their turbines, as both networks learn from them."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from rspipe.core.errors import InputError
from rspipe.core.parallel import ordered_map
from rspipe.training.dataset import read_pixels
from rspipe.training.recipe import Inputs, Photos
from rspipe.turbines.key_points import FOOT, HUB, HUB_SHADOW, POINTS
from rspipe.turbines.verifier import Verdict

_FINEST_M, _COARSEST_M = 0.8, 1.0
_SURE, _BLADE_M = 0.7, 40
_NAMED_POINTS = {"foot": FOOT, "hub": HUB, "hub_shadow": HUB_SHADOW}


@dataclass(frozen=True)
class Photo:
    """A picture and its turbines, in pixel coordinates. What is not known of a turbine is NaN.

    Attributes:
        pixels: uint8 (row, col, band) in red, green and blue; 0 where there is no data.
        resolution_m: The side of a pixel.
        points: (turbine, `POINTS`, 2), the key points.
        directions: (turbine, 2), unit vectors from the foot along the shadow.
        doubtful: (place, 3), the centre and radius of each place that is neither turbine nor background.
        bodies: (turbine, 3), the centre and radius of a circle around tower and blades.
    """

    pixels: np.ndarray
    resolution_m: float
    points: np.ndarray = field(default_factory=lambda: np.empty((0, POINTS, 2)))
    directions: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    doubtful: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    bodies: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    @property
    def feet(self) -> np.ndarray:
        return self.points[:, FOOT]

    @property
    def extent(self) -> np.ndarray:
        """(width, height)."""
        return np.array(self.pixels.shape[1::-1])

    def is_background(self, places: np.ndarray, clear_m: float) -> np.ndarray:
        """Which `places` (n, 2) lie `clear_m` from every foot, and on no body and in no doubtful place."""
        around_feet = np.column_stack([self.feet, np.full(len(self.feet), clear_m / self.resolution_m)])
        discs = np.vstack([self.doubtful, self.bodies, around_feet])
        return ~(np.linalg.norm(places[:, None] - discs[:, :2], axis=2) < discs[:, 2]).any(axis=1)


def read_photos(folder: Path, photos: Photos, recipe_folder: Path) -> list[Photo]:
    """The turbine-free photos that match a pattern, or those of them that its file of turbines describes."""
    paths = sorted(folder.glob(photos.pattern))
    if photos.turbines:
        entries = _read_entries(recipe_folder / photos.turbines)
    else:
        entries = {path.name: {"resolution_m": photos.resolution_m, "turbines": []} for path in paths}
    paths = [path for path in paths if path.name in entries]
    found = list(ordered_map(lambda path: photo_of(read_pixels(path, Inputs()), entries[path.name]), paths, None))
    if not found:
        raise InputError(folder, f"holds no photos that match {photos.pattern}; name the folder that does with --data")
    return found


def _read_entries(path: Path) -> dict[str, dict]:
    try:
        return json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(path, f"is missing, or not a JSON file of turbines: {error}") from error


def photo_of(pixels: np.ndarray, facts: dict) -> Photo:
    """A picture with its entry in a file of turbines, at about the resolution at which the verifier reads."""
    resolution_m = min(max(facts["resolution_m"], _FINEST_M), _COARSEST_M)
    zoom = facts["resolution_m"] / resolution_m
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method)
    points = np.full((len(facts["turbines"]), POINTS, 2), np.nan)
    for name, index in _NAMED_POINTS.items():
        points[:, index] = np.reshape([each.get(name, (np.nan, np.nan)) for each in facts["turbines"]], (-1, 2))
    azimuths = np.radians([each.get("shadow_deg", np.nan) for each in facts["turbines"]])
    outlines = [np.array(outline) for outline in facts.get("erase", [])]
    doubtful = facts.get("doubtful", []) + [(*each.mean(axis=0), np.ptp(each, axis=0).max()) for each in outlines]
    directions = np.column_stack([np.sin(azimuths), -np.cos(azimuths)])
    bodies = [
        each.get("body", (*each.get("hub", each["foot"]), _BLADE_M / facts["resolution_m"]))
        for each in facts["turbines"]
    ]
    return Photo(
        pixels,
        resolution_m,
        points * zoom,
        directions,
        *(np.reshape(circles, (-1, 3)) * zoom for circles in (doubtful, bodies)),
    )


def described(verdict: Verdict, zoom: float = 1) -> dict:
    """A turbine's entry in a file of turbines, with what the verifier is sure of in a picture enlarged by `zoom`."""
    points = verdict.points / zoom
    entry = {name: points[at].round(1).tolist() for name, at in _NAMED_POINTS.items() if verdict.sure[at] > _SURE}
    if "hub_shadow" in entry:
        east, south = points[HUB_SHADOW] - points[FOOT]
        entry["shadow_deg"] = round(np.degrees(np.arctan2(east, -south))) % 360
    return entry if "foot" in entry else {}
