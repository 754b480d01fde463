"""The verifier: a pretrained network that judges each of the screen's peaks, and finds its key points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from rspipe.turbines import strips
from rspipe.turbines.key_points import FOOT, HUB, HUB_SHADOW, POINTS, SURE, TIP_SHADOWS, TIPS, read_key_points
from rspipe.turbines.screen import Network, has_data

_FIRST_REACH_M = 170  # enough to dismiss nearly all that is no turbine, in a third of the pixels
_HOPELESS, _UNLIKELY, _CERTAIN = -4.0, -1.5, 3.0  # logits; more looks beyond these changed no validation box
_ZOOMS = (0.75, 1.35)
_SAME_FOOT_M = ((6.5, 15, 30), (7, 16.5, 48))  # for these spreads; up to about a blade, which is half the least spacing


@dataclass(frozen=True)
class Verdict:
    """What the verifier saw in one strip.

    Attributes:
        logit: That a turbine stands here.
        points: (9, 2), its key points in the image's pixels.
        sure: How sure each is, from 0 to 1; 0 where it lies beyond the data.
        strip_points_m: The same points along and across the strip.
        axes: From a step in the strip to one in the image.
        tip_maps: The heat maps of the tips and of their shadows.
    """

    logit: float
    points: np.ndarray
    sure: np.ndarray
    strip_points_m: np.ndarray
    axes: np.ndarray
    tip_maps: np.ndarray

    @property
    def spread_m(self) -> float:
        """How far the tips show from their middle: about two thirds of a blade."""
        return min(float(np.linalg.norm(self.strip_points_m[tips].std(axis=0))) for tips in (TIPS, TIP_SHADOWS))

    @property
    def least_blade_m(self) -> float:
        """What a blade must measure at least. A low sun stretches shadows only along the strip."""
        points = self.strip_points_m
        tips, shadows = points[TIPS] - points[HUB], points[TIP_SHADOWS] - points[HUB_SHADOW]
        return float(max(np.linalg.norm(tips, axis=1).max(), np.abs(shadows[:, 1]).max()))

    @property
    def radius_m(self) -> float:
        """Within this, another foot is that of the same turbine."""
        return float(np.interp(self.spread_m, *_SAME_FOOT_M))

    @property
    def is_certain(self) -> bool:
        """Whether no other look could do much better."""
        return self.logit >= _CERTAIN and bool(self.sure[[FOOT, HUB_SHADOW]].min() > SURE)

    @property
    def rank(self) -> float:
        """Of two verdicts on one turbine, the better has the higher rank."""
        return min(self.logit, _CERTAIN) + self.sure[: HUB_SHADOW + 1].sum()


@dataclass(frozen=True)
class Verifier:
    """`network` pointed at an image. `read` gives its uint8 (row, col, band) within (left, top, right, bottom).

    Each strip is a batch of its own, so that a verdict depends on nothing else, and a card sees a single shape.
    `grey_strip` is a cheaper `strips.read_strip` for the first look, if there is one.
    """

    network: Network
    read: Callable[[np.ndarray], np.ndarray]
    resolution_m: float
    grey_strip: Callable[[np.ndarray, np.ndarray, float], np.ndarray] | None = None

    def verify(self, place: np.ndarray, direction: np.ndarray) -> Verdict:
        """A first look at a peak; then, unless that is hopeless, one from the foot and along the shadow it found."""
        axes, cut = strips.axes(direction, self.resolution_m), self.grey_strip or partial(strips.read_strip, self.read)
        first = self._judge(cut(place, axes, _FIRST_REACH_M), place, axes)
        if first.logit < _HOPELESS:
            return first
        shadow = first.points[HUB_SHADOW] - first.points[FOOT]
        length_m = float(np.linalg.norm(shadow)) * self.resolution_m
        reach_m = 2 * length_m + 80 if first.sure[HUB_SHADOW] > SURE else np.inf
        direction = shadow if length_m > 5 else direction
        second = self.look(first.points[FOOT], direction, reach_m, mirrored=True)

        @cache
        def scaled(zoom: float) -> float:
            zoomed = replace(self, resolution_m=self.resolution_m * zoom)
            return zoomed.look(second.points[FOOT], direction, reach_m).logit

        # In grey a yellow crane passes for a turbine, so a grey look may count against a peak, but never for it.
        other = min(first.logit, scaled(_ZOOMS[-1])) if self.grey_strip and second.logit > _UNLIKELY else first.logit
        logit = (other + 2 * second.logit) / 3
        if _UNLIKELY < logit < _CERTAIN:  # a false alarm seldom holds up at other scales
            logit = (logit + np.mean([scaled(zoom) for zoom in _ZOOMS])) / 2
        return replace(second, logit=float(logit))

    def look(self, origin: np.ndarray, direction: np.ndarray, reach_m: float, mirrored: bool = False) -> Verdict:
        """The verdict on one strip, for which pixels are read as far as `reach_m` along it."""
        axes = strips.axes(direction, self.resolution_m, mirrored)
        return self._judge(strips.read_strip(self.read, origin, axes, max(reach_m, _FIRST_REACH_M)), origin, axes)

    def _judge(self, strip: np.ndarray, origin: np.ndarray, axes: np.ndarray) -> Verdict:
        known = has_data(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY))
        logits, maps = self.network(strips.standardised(strip, known).transpose(2, 0, 1)[None])
        cells, sure = read_key_points(maps[0])
        rows, cols = np.clip((cells + 0.5) * strips.CELL, 0, np.subtract(strips.SHAPE, 1)).astype(int).T
        points_m = strips.cell_to_metres(cells)
        return Verdict(
            float(logits[0]), origin + points_m @ axes, sure * known[rows, cols], points_m, axes, maps[0, -2:]
        )


def one_per_foot(verdicts: Sequence[Verdict], resolution_m: float) -> list[Verdict]:
    """The best verdict on each turbine, the most confident first. Small turbines may stand closer than large ones.

    A second verdict may take a leaning tower's top for a foot, so one that shares the hub's shadow is left out too.
    So is a doubtful one that stands in a better one's shadow.
    """
    ranked = sorted(verdicts, key=lambda verdict: -verdict.rank)
    points = np.reshape([verdict.points for verdict in ranked], (-1, POINTS, 2))
    feet, shadows = KDTree(points[:, FOOT]), KDTree(points[:, HUB_SHADOW])
    kept, taken, doubtful = [], set[int](), np.array([verdict.logit < _CERTAIN / 2 for verdict in ranked], bool)
    for index, verdict in enumerate(ranked):
        if index not in taken:
            kept.append(verdict)
            radius = verdict.radius_m / resolution_m
            tower = np.linspace(verdict.points[FOOT], verdict.points[HUB if verdict.sure[HUB] > SURE else FOOT], 4)
            taken.update(
                *feet.query_ball_point(tower, radius), shadows.query_ball_point(verdict.points[HUB_SHADOW], radius)
            )
            shadow = shapely.multipoints(verdict.points[np.r_[FOOT, HUB_SHADOW, TIP_SHADOWS]]).convex_hull
            if verdict.sure[HUB_SHADOW] > SURE:
                taken.update(
                    np.flatnonzero(doubtful & shapely.contains_xy(shadow.buffer(3), *points[:, FOOT].T)).tolist()
                )
    return sorted(kept, key=lambda verdict: -verdict.logit)
