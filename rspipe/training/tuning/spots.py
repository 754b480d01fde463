"""The places that the verifier is shown in fine-tuning. The parent model finds the feet and shadows that marks lack."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from scipy.special import expit

from rspipe.datasets.labels.sets import CUT, FALSE, TURBINE, UNREVIEWED
from rspipe.training.turbines.examples import CLEAR_M
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.photos import Photo
from rspipe.turbines.key_points import FOOT, HUB_SHADOW, POINTS, SURE
from rspipe.turbines.verifier import Verdict

if TYPE_CHECKING:
    from rspipe.datasets.verdicts.sites import Site

POINT_M = 16
"""How far a point may lie from the foot that it stands for. An outline that is no longer is a point."""

_NEAR_M = 20
_PEAKS_A_FALSE_BOX, _PEAKS_ON_EMPTY_GROUND, _PEAKS_ELSEWHERE = 2, 5, 40
_EASY = 0.25  # the weight of a mark that the parent has right, beside the 1 more of one that it has wrong
_UNKNOWN = np.full((POINTS, 2), np.nan)


class Spot(NamedTuple):
    """A place in a photo, the direction of what may be a shadow there (NaN for any), and the known key points."""

    photo: Photo
    place: np.ndarray
    direction: np.ndarray
    weight: float
    points: np.ndarray = _UNKNOWN


class Spots(NamedTuple):
    """Of one site: its `photo` with the turbines whose feet were found, those, the false places, and the others."""

    photo: Photo
    turbines: list[Spot]
    false: list[Spot]
    unjudged: list[Spot]


def find_spots(site: "Site", judge: Judge) -> Spots:
    """Only what a mark or the site says is empty is `false`. The screen's other peaks are `unjudged`."""
    photo, outlines = Photo(site.pixels, site.resolution_m), site.outlines(TURBINE)
    found = _turbines(site, photo, judge)
    turbines = [spot for spot in found if spot]
    doubtful = np.concatenate([outlines[[spot is None for spot in found]], site.outlines(FALSE, CUT)])
    photo = replace(
        photo,
        points=np.reshape([spot.points for spot in turbines], (-1, POINTS, 2)),
        doubtful=np.column_stack([doubtful.mean(axis=1), _lengths(doubtful) / 2 + _NEAR_M / site.resolution_m]),
    )
    peaks = judge.peaks(photo)
    peaks = peaks[~near(site, peaks[:, :2], (TURBINE, CUT), CLEAR_M)]
    is_empty = on_empty_ground(site, peaks[:, :2])
    false = [*_false_boxes(site, photo, peaks, judge)]
    for row in peaks[is_empty][:_PEAKS_ON_EMPTY_GROUND]:
        false += _both_looks(site, photo, row[:2], row[3:], judge, least_weight=0.02)
    rest = peaks[~is_empty & ~near(site, peaks[:, :2], (FALSE,), CLEAR_M)]
    return Spots(photo, [spot._replace(photo=photo) for spot in turbines], false, peak_spots(photo, rest))


def peak_spots(photo: Photo, peaks: np.ndarray) -> list[Spot]:
    """The highest of the screen's `peaks`, the higher the heavier."""
    return [Spot(photo, row[:2], row[3:], row[2] ** 2) for row in peaks[:_PEAKS_ELSEWHERE]]


def near(site: "Site", places: np.ndarray, verdicts: tuple[str, ...], reach_m: float) -> np.ndarray:
    """Which `places` lie within `reach_m` of a mark with any of `verdicts`."""
    return apart_m(site, places, site.outlines(*verdicts)).min(axis=1, initial=np.inf) <= reach_m


def apart_m(site: "Site", places: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """From each of `places` to each of `outlines`; 0 inside."""
    shapes = shapely.convex_hull(shapely.multipoints(outlines)) if len(outlines) else np.empty(0, object)
    return shapely.distance(shapely.points(places)[:, None], shapes) * site.resolution_m


def on_empty_ground(site: "Site", places: np.ndarray) -> np.ndarray:
    """Which `places` lie clear of every mark, where the site is known to hold no other turbine."""
    if site.empty is None:
        return np.zeros(len(places), bool)
    inside = ((places >= site.empty[:2]) & (places < site.empty[2:])).all(axis=1)
    return inside & ~near(site, places, (TURBINE, FALSE, UNREVIEWED, CUT), CLEAR_M)


def _lengths(outlines: np.ndarray) -> np.ndarray:
    return np.linalg.norm(outlines[:, 2] - outlines[:, 0], axis=1)


def _turbines(site: "Site", photo: Photo, judge: Judge) -> list[Spot | None]:
    """None for a box in which the parent can place no foot."""
    outlines = site.outlines(TURBINE)
    centres, is_point = outlines.mean(axis=1), _lengths(outlines) * site.resolution_m <= POINT_M
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * POINT_M / 2 / site.resolution_m
    verdicts = judge.locate(photo, np.where(is_point[:, None, None], centres[:, None] + square, outlines))
    shadows = [_shadow(verdict) for verdict in verdicts if verdict and _is_sure(verdict)]
    shared = site.shadow if site.shadow is not None else np.median(shadows, axis=0) if shadows else None
    spots: list[Spot | None] = []
    for centre, is_at_foot, verdict in zip(centres, is_point, verdicts, strict=True):
        points, direction = _UNKNOWN.copy(), np.full(2, np.nan) if shared is None else shared
        if verdict and _is_sure(verdict):
            known = np.flatnonzero(verdict.sure[: HUB_SHADOW + 1] > SURE)
            points[known], direction = verdict.points[known], _shadow(verdict)
        elif verdict and shared is None:
            direction = _shadow(verdict)
        if np.isnan(points[FOOT]).any():
            points[FOOT] = centre if is_at_foot else verdict.points[FOOT] if verdict else np.nan
        weight = _EASY + (expit(-verdict.logit) if verdict else 1)
        spots.append(None if np.isnan(points[FOOT]).any() else Spot(photo, points[FOOT], direction, weight, points))
    return spots


def _is_sure(verdict: Verdict) -> bool:
    return verdict.logit > 0 and verdict.sure[HUB_SHADOW] > SURE


def _shadow(verdict: Verdict) -> np.ndarray:
    along = verdict.points[HUB_SHADOW] - verdict.points[FOOT]
    along = along if along.any() else verdict.axes[0]
    return along / np.linalg.norm(along)


def _false_boxes(site: "Site", photo: Photo, peaks: np.ndarray, judge: Judge) -> Iterator[Spot]:
    outlines = site.outlines(FALSE)
    for outline, distances in zip(outlines, apart_m(site, peaks[:, :2], outlines).T, strict=True):
        starts = [(row[:2], row[3:]) for row in peaks[distances <= _NEAR_M][:_PEAKS_A_FALSE_BOX]]
        for place, direction in starts or [(outline.mean(axis=0), np.array([0.0, -1]))]:
            yield from _both_looks(site, photo, place, direction, judge, least_weight=_EASY / 2)


def _both_looks(
    site: "Site", photo: Photo, place: np.ndarray, direction: np.ndarray, judge: Judge, least_weight: float
) -> list[Spot]:
    """From a peak, and from the foot that the verifier saw. A second sighting of a marked turbine is not false."""
    verdict = judge.verify(photo, place, direction)
    weight = least_weight + expit(verdict.logit)
    spots = [Spot(photo, place, direction, weight), Spot(photo, verdict.points[FOOT], _shadow(verdict), weight)]
    return [spot for spot in spots if not near(site, spot.place[None], (TURBINE, CUT), _NEAR_M)[0]]
