"""What fine-tuning draws its examples from: the user's verdicts, and places where the parent is to be repeated."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rspipe.core.progress import track
from rspipe.datasets.labels.sets import TURBINE
from rspipe.training.tuning.clutter import clutter
from rspipe.training.tuning.spots import Spot, find_spots, peak_spots
from rspipe.training.turbines.examples import CLEAR_M, heat_maps, screen_view, verifier_view
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.photos import Photo
from rspipe.training.turbines.rendered import render_scene
from rspipe.turbines import screen, strips

if TYPE_CHECKING:
    from rspipe.datasets.verdicts.sites import Site

log = logging.getLogger(__name__)

AS_BEFORE, AS_BEFORE_IF_SURE = -1, -2
"""Targets beside 1 for a turbine and 0 for none. On unreviewed ground, a doubt may be the very error to correct."""

_CROP = 128
_RECOLOURED_SHARE = 0.6


class Pool:
    """Spots with one `target`, each drawn as often as it weighs."""

    def __init__(self, spots: Sequence[Spot], target: int) -> None:
        self._spots, self._target, self._weights = spots, target, np.cumsum([spot.weight for spot in spots])

    def for_screen(self, rng: np.random.Generator, screen_m: float) -> tuple[np.ndarray, ...]:
        """Local contrast, and a heat map of the user's feet in it."""
        (photo, place, *_), zoom = self._draw(rng)
        zoom *= photo.resolution_m / screen_m
        contrast, matrix = screen_view(rng, photo, place + rng.uniform(-0.35, 0.35, 2) * _CROP / zoom, zoom, _CROP)
        feet = (photo.feet @ matrix[:, :2].T + matrix[:, 2]) / screen.CELL
        cells = np.indices((_CROP // screen.CELL,) * 2)[::-1] + 0.5
        squares = np.square(cells - feet[..., None, None]).sum(axis=1).min(axis=0, initial=np.inf)
        return contrast[None], np.exp(-squares / 1.5)[None]

    def for_verifier(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A strip from about where the screen would put it, the target, and the known key points' heat maps."""
        spot, zoom = self._draw(rng)
        resolution_m = spot.photo.resolution_m * zoom
        place = spot.place + rng.normal(0, rng.choice([2, 6]), 2) / resolution_m
        angle = np.angle(complex(*spot.direction)) + rng.normal(0, rng.choice([0.05, 0.15, 0.4]))
        angle = rng.uniform(0, 2 * np.pi) if np.isnan(angle) else angle
        axes = strips.axes(np.array([np.cos(angle), np.sin(angle)]), resolution_m, rng.random() < 0.5)
        strip = strips.cut_strip(spot.photo.pixels, place, axes)
        is_recoloured = rng.random() < _RECOLOURED_SHARE
        view = verifier_view(rng, strip) if is_recoloured else strips.standardised(strip).transpose(2, 0, 1)
        return view, np.array(self._target), heat_maps((spot.points - place) @ np.linalg.inv(axes))

    def _draw(self, rng: np.random.Generator) -> tuple[Spot, float]:
        """With a zoom. What is repeated has no scale to keep to, and must stand for every other image."""
        spot = self._spots[np.searchsorted(self._weights, rng.random() * self._weights[-1])]
        return spot, np.exp(rng.normal(0, 0.35 if self._target < 0 else 0.15))


def fill_pools(sites: Sequence["Site"], judge: Judge, scenes: int, seed: int) -> tuple[list[Pool], list[Pool]]:
    """Those with verdicts; and those to repeat, from the sites, `scenes` rendered farms and twice as much clutter."""
    own = [find_spots(site, judge) for site in track(sites, "Finding feet", len(sites))]
    turbines = [spot for each in own for spot in each.turbines]
    false, unjudged = [spot for each in own for spot in each.false], [spot for each in own for spot in each.unjudged]
    if footless := sum(len(site.outlines(TURBINE)) for site in sites) - len(turbines):
        log.info("No foot could be placed in %d boxes, which are left out; points at the feet would do.", footless)
    rng, rendered, lookalikes, busy = np.random.default_rng(seed), list[Spot](), list[Spot](), list[Spot]()
    for _ in track(range(scenes), "Rendering", scenes):
        farm = render_scene(rng, [each.photo for each in own])
        photo, peaks = Photo(farm.pixels, farm.resolution_m), judge.peaks(farm)
        rendered += [Spot(photo, *each, 1) for each in zip(farm.feet, farm.directions, strict=True)]
        lookalikes += peak_spots(photo, peaks[farm.is_background(peaks[:, :2], CLEAR_M)])
        for photo in (clutter(rng), clutter(rng)):
            busy += peak_spots(photo, judge.peaks(photo))
    judged = ((turbines, 1), (false, 0))
    repeated = ((rendered, AS_BEFORE), (busy, AS_BEFORE), (lookalikes, AS_BEFORE), (busy, AS_BEFORE))
    return _filled(*judged), _filled(*repeated, (unjudged, AS_BEFORE_IF_SURE))


def _filled(*kinds: tuple[list[Spot], int]) -> list[Pool]:
    return [Pool(spots, target) for spots, target in kinds if spots]
