"""One row for each object, computed from its sightings and then from what analysts did to it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rspipe.core.crs import near_longitude
from rspipe.core.detections import STATUSES
from rspipe.detection.surroundings import WHOLE_SHARE
from rspipe.inventory import shapes
from rspipe.inventory.context import computed_context, context_cells, stored_context
from rspipe.inventory.evidence import DRAWN, WITHDRAWN, Evidence, no_context
from rspipe.inventory.found import CONFIRMED_REASON, DELETED_REASON
from rspipe.inventory.journal import DELETED
from rspipe.inventory.schema import COLUMNS, SEPARATOR, folded
from rspipe.inventory.table import Table, codes, objects, rows_of

AS_WELL_PLACED = 1.25
"""A sighting counts towards its object's position if its error is at most this many times the least."""

_SIZES = [name for name, column in COLUMNS.items() if column.unit in ("m", "m²") and name != "position_error_m"]


class Rows(NamedTuple):
    """An inventory's objects in order of their ids.

    Attributes:
        cells: rspipe's columns, the analysts' and `geometry`.
        best: The key of the sighting that each row shows.
        doubted: The keys of sightings that are false in their scene's file, although their object is not.
        context: As it is computed, before analysts overrule it. Empty unless the inventory is merged.
        absences: See `find_changes`. None unless it is also whole.
    """

    cells: Table
    best: np.ndarray
    doubted: list[int]
    context: Table
    absences: Table | None


def compute_rows(evidence: Evidence) -> Rows:
    """Every object that a scene still sees, or that an analyst has worked on."""
    seen, doubted = evidence.sightings.at(evidence.shown), _doubted(evidence)
    # A sighting counts for its object unless it is behind the object's best in one of these.
    is_doubted = np.isin(seen["sighting"], doubted)
    behind = 4 * (seen["state"] == WITHDRAWN) + 2 * is_doubted + (seen["status"] == "rejected")
    order = np.lexsort([*reversed(_ranks(seen)), behind, seen["id"]])
    _, firsts, owners = np.unique(seen["id"][order], return_index=True, return_inverse=True)
    best = order[firsts]
    cells = Table({name: seen[name][best] for name in (*COLUMNS, "geometry") if name != "review"})
    cells["review"] = np.full(len(best), "unreviewed", object)
    if evidence.is_merged:
        counts = (behind[order] == behind[best][owners]) & (seen["state"][order] != DRAWN)
        counted, owners = seen.at(order[counts]), owners[counts]
        _place(cells, counted, owners)
        _size(cells, counted, owners)
        cells.update(_history(counted, owners, cells.size))
        former = evidence.ids["former"][rows_of(evidence.ids["id"], cells["id"])]
        cells["former_id"] = np.where(former > 0, former, np.nan)
    cells.update({name: np.full(cells.size, None) for name in evidence.fields})
    _apply_journal(cells, evidence)
    context, absences = no_context(), None
    if evidence.is_merged:
        if evidence.is_whole:
            context, absences = computed_context(evidence, cells, seen, ~is_doubted)
        else:
            context = stored_context(evidence, cells["id"])
        cells.update(context_cells(context, cells, evidence))
    return Rows(cells, seen["sighting"][best], doubted, context, absences)


def _ranks(seen: Table) -> list[np.ndarray]:
    """What makes one sighting better than another, in order, and least first."""
    status = np.select([seen["status"] == status for status in STATUSES], range(len(STATUSES)), len(STATUSES))
    is_cut = seen["valid_share"] < WHOLE_SHARE
    return [seen["state"] == DRAWN, is_cut, status, -seen["confidence"], codes(seen["scene"])[0]]


def _doubted(evidence: Evidence) -> list[int]:
    keys = []
    for id_, verdict in evidence.cells.get("review", {}).items():
        if not verdict.is_against and len(acts := evidence.acts[id_]) > 1:
            last = {key: entry for entry in acts if entry.column == "review" for key in entry.sightings}
            keys += [key for key, entry in last.items() if entry.is_against and not entry.in_merged]
    return keys


def _place(cells: Table, seen: Table, owners: np.ndarray) -> None:
    """Move each row, and its box, to the mean position of its best-placed sightings."""
    error_m, least_m = np.nan_to_num(seen["position_error_m"], nan=np.inf), np.full(cells.size, np.inf)
    is_newer = np.isnan(seen["unstated_error_m"])  # An object that has only older sightings stays as it was.
    error_m = np.hypot(error_m, np.nan_to_num(seen["unstated_error_m"]) * np.isin(owners, owners[is_newer]))
    np.minimum.at(least_m, owners, error_m)
    chosen = error_m <= AS_WELL_PLACED * least_m[owners]
    lonlat = np.column_stack([cells["lon"], cells["lat"]])
    apart = near_longitude(np.column_stack([seen["lon"], seen["lat"]]) - lonlat[owners], 0)
    shifts = np.zeros_like(lonlat)
    np.add.at(shifts, owners[chosen], np.nan_to_num(apart[chosen]))
    shifts /= np.bincount(owners[chosen], minlength=cells.size).clip(1)[:, None]
    moved = shifts.any(axis=1)
    cells["geometry"][moved] = shapes.shifted(cells["geometry"][moved], shifts[moved])
    cells["lon"][moved], cells["lat"][moved] = near_longitude(lonlat + shifts, 0)[moved].round(8).T
    cells["position_error_m"] = np.where(np.isfinite(least_m), least_m.round(1), cells["position_error_m"])


def _size(cells: Table, seen: Table, owners: np.ndarray) -> None:
    """The medians over the sightings that are whole."""
    whole, names = ~(seen["valid_share"] < WHOLE_SHARE), [*_SIZES, "aspect"]
    sizes = pd.DataFrame(np.column_stack([seen[name][whole] for name in names]))
    medians = sizes.groupby(owners[whole]).median().reindex(range(cells.size)).to_numpy().round(3)
    for name, values in zip(names, medians.T, strict=True):
        cells[name] = np.where(np.isnan(values), cells[name], values)


def _history(seen: Table, owners: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """Which scenes saw each object, and when."""
    scenes, names = codes(seen["scene"])
    pairs = np.unique((owners * len(names) + scenes)[scenes >= 0])
    whose, which = np.divmod(pairs, max(len(names), 1))
    starts, seen_in = np.diff(whose, prepend=-1) > 0, np.full(count, None)
    if len(pairs):
        texts = np.where(starts, names[which], (SEPARATOR + names)[which])
        seen_in[whose[starts]] = np.add.reduceat(texts, np.flatnonzero(starts))
    days, dates = codes(seen["date"])
    first, last, dates = np.full(count, len(dates)), np.full(count, -1), objects([*dates, None])
    np.minimum.at(first, owners[days >= 0], days[days >= 0])
    np.maximum.at(last, owners, days)
    sightings = np.bincount(whose, minlength=count).astype(float)
    return {"sightings": sightings, "first_date": dates[first], "last_date": dates[last], "seen_in": seen_in}


def _apply_journal(cells: Table, evidence: Evidence) -> None:
    """Shapes first, so that a size that was typed stands against the one that follows from them."""
    rows = {id_: row for row, id_ in enumerate(cells["id"].tolist())}
    redrawn = {rows[id_]: entry.value for id_, entry in evidence.cells.get("geometry", {}).items() if entry.value}
    if redrawn:
        chosen = list(redrawn)
        cells["geometry"][chosen] = objects(shapes.from_value(value, evidence.crs) for value in redrawn.values())
        sizes = shapes.measured(cells["geometry"][chosen], evidence.crs)
        for name in shapes.SIZES:
            cells[name][chosen] = np.where(np.isnan(sizes[name]), cells[name][chosen], sizes[name])
    for name in cells.keys() - {"id", "geometry"}:
        for id_, entry in evidence.cells.get(folded(name), {}).items():
            if id_ in rows and (entry.value is not None or name != "status"):
                cells[name][rows[id_]] = entry.value
    statuses = evidence.cells.get("status", {})
    for id_, verdict in evidence.cells.get("review", {}).items():
        row, is_last_word = rows[id_], id_ not in statuses or statuses[id_].time < verdict.time
        if verdict.value == DELETED:
            cells["review"][row] = "false"
            if is_last_word:
                cells["status"][row], cells["reason"][row] = "rejected", DELETED_REASON
        elif verdict.value == "confirmed" and cells["status"][row] == "rejected" and is_last_word:
            cells["status"][row], cells["reason"][row] = "passed", CONFIRMED_REASON
