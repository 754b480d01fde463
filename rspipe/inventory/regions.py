"""The region that each object stands in, and the table that counts them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from rspipe.core.crs import is_on_earth
from rspipe.core.errors import SettingError
from rspipe.inventory.evidence import Evidence, Regions
from rspipe.inventory.schema import GONE, NEW, is_counted
from rspipe.inventory.share import seen_shares
from rspipe.inventory.table import Table
from rspipe.io.region_file import read_regions
from rspipe.settings.regions import RegionSettings

COUNTS = ("present", "new", "gone", "unreviewed")

COUNTED_BY = ("region", "status", "review", "change", "built_before", "removed_before")
"""The cells of an object that the counts depend on."""


def by_regions(settings: RegionSettings) -> Callable[[Evidence], Evidence]:
    """What gives a merged inventory the regions that `settings` ask for. Their file is read at once."""
    since, given = settings.since.isoformat() if settings.since else None, None
    if settings.regions:
        shapes = read_regions(Path(settings.regions), settings.region_column)
        given = Regions(shapes.index.to_numpy(object), np.array(shapes, object), np.zeros(len(shapes)), since)

    def change(evidence: Evidence) -> Evidence:
        if given and not is_on_earth(evidence.crs):
            raise SettingError("--regions needs boxes with georeferencing, and these have none")
        if given:
            return with_regions(evidence, given)
        if since and not evidence.regions:
            raise SettingError("--since limits the table of regions; give --regions too")
        return (
            replace(evidence, regions=evidence.regions._replace(since=since))
            if since and evidence.regions
            else evidence
        )

    return change


def with_regions(evidence: Evidence, regions: Regions | None) -> Evidence:
    """With these, and the share of each that its scenes have seen."""
    return replace(evidence, regions=regions and regions._replace(seen_share=seen_shares(regions.shapes, evidence)))


def region_of(cells: Table, regions: Regions) -> np.ndarray:
    """The name of the one that holds each object's position; of several, the smallest."""
    which, rows = shapely.STRtree(shapely.points(cells["lon"], cells["lat"])).query(regions.shapes, "intersects")
    order, names = np.argsort(-shapely.area(regions.shapes)[which], kind="stable"), np.full(cells.size, None)
    names[rows[order]] = regions.names[which[order]]
    return names


def region_table(cells: Table, regions: Regions) -> pd.DataFrame:
    """A row for each region."""
    counts = dict(zip(COUNTS, tally(cells, regions.names, regions.since).T, strict=True))
    since = pd.array([regions.since] * len(regions.names), "str")
    return pd.DataFrame({"region": regions.names, **counts, "seen_share": regions.seen_share, "since": since})


def tally(cells: Table, names: np.ndarray, since: str | None) -> np.ndarray:
    """`COUNTS` for each of `names`. What was first seen, or first missed, on or before `since` is no change."""

    def is_since(name: str) -> np.ndarray:
        return ~(pd.array(cells[name], "str") <= since) if since else np.ones(cells.size, bool)

    is_gone, rows = cells["change"] == GONE, pd.Index(names).get_indexer(pd.Index(cells["region"]))
    kinds = ~is_gone, (cells["change"] == NEW) & is_since("built_before"), is_gone & is_since("removed_before")
    chosen = is_counted(cells) & (rows >= 0)
    return np.transpose(
        [np.bincount(rows[chosen & kind], minlength=len(names)) for kind in (*kinds, cells["review"] == "unreviewed")]
    )
