"""Where an analyst drew a turbine, or moved one to, the model may find it later. That is one object."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from rspipe.core.crs import is_on_earth
from rspipe.inventory.evidence import CURRENT, Evidence
from rspipe.inventory.matching import OFFSET_RANGE_M, Places, nearest
from rspipe.inventory.rows import compute_rows
from rspipe.inventory.table import Table

_CANDIDATES, _FARTHEST_M = 8, 500.0

Moves = tuple[Table, Table]
"""Sightings of scenes that have been done again, as they were and as they are."""

Known = dict[int | str, int]
"""What an object is known as: by part, its id there, and by scene, its current sighting."""


def join_drawn(evidence: Evidence, held: Table, moves: Moves) -> np.ndarray:
    """The sightings' `id`s, after each object that an analyst placed has been joined with the one that lies there.

    `held` has the `row` of each sighting that each `part` showed, and its `id` there. Objects that a file showed side
    by side stay apart, since whoever drew one of them could see the other, unless that `was_overlooked` among the
    rejected. So do two that one scene sees.
    """
    seen, ids = evidence.sightings, evidence.sightings["id"].copy()
    ones, others = _candidates(evidence, moves)
    involved = np.isin(ids, np.concatenate([ones, others]))
    known, joined = _known(seen, held.at(involved[held["row"]])), dict[int, int]()

    def root(id_: int) -> int:
        return root(joined[id_]) if id_ in joined else id_

    for pair in zip(ones.tolist(), others.tolist(), strict=True):
        one, other = map(root, pair)
        if one != other and all(known[one].get(where, name) == name for where, name in known[other].items()):
            joined[other] = one
            known[one] |= known[other]
    ids[involved] = list(map(root, ids[involved].tolist()))
    return ids


def _candidates(evidence: Evidence, moves: Moves) -> tuple[np.ndarray, np.ndarray]:
    """Each object that an analyst placed, with each other that has a sighting in that place; nearest first.

    It may have been placed on a raster that has since moved, so it is also sought where its neighbour has gone.
    """
    ids = {id_ for name in ("geometry", "lon", "lat") for id_ in evidence.cells.get(name, ())}
    if not ids:
        return np.empty(0, int), np.empty(0, int)
    placed = compute_rows(replace(evidence.of_objects(ids), is_merged=False)).cells
    if len(evidence.scenes) == 1:  # A feature that is drawn on a plain image lies on that image.
        placed["scene"][:] = next(iter(evidence.scenes))
    seen = evidence.sightings.at(evidence.shown)
    theirs = Places.of(seen, evidence.crs)
    xyz, (before, after) = Places.of(placed, evidence.crs).xyz, (Places.of(each, evidence.crs).xyz for each in moves)
    neighbours, apart_m = nearest(before, xyz, 1, OFFSET_RANGE_M)
    rows = np.flatnonzero(np.isfinite(apart_m[:, 0]))
    xyz = np.vstack([xyz, xyz[rows] + (after - before)[neighbours[rows, 0]]])
    placed = Table.joined([placed, placed.at(rows)])
    found, distance = nearest(theirs.xyz, xyz, _CANDIDATES, _FARTHEST_M)
    reach = np.clip(theirs.error_m, theirs.close, theirs.reach) if evidence.is_merged else theirs.close
    reach = np.nan_to_num(reach)[found]
    if is_on_earth(evidence.crs):  # A drawn box stands at its centre, and the foot may be at either end.
        reach += np.nan_to_num(placed["length_m"] / 2 * np.isnan(placed["confidence"]))[:, None]
    classes = placed["class"][:, None], seen["class"][found]
    alike = (classes[0] == classes[1]) | pd.isna(classes[0]) | pd.isna(classes[1])
    rows, slots = np.nonzero(alike & (distance <= reach) & (seen["id"][found] != placed["id"][:, None]))
    order = np.argsort(distance[rows, slots], kind="stable")
    return placed["id"][rows[order]], seen["id"][found[rows, slots][order]]


def _known(seen: Table, held: Table) -> dict[int, Known]:
    known = defaultdict[int, Known](dict)
    columns = (held[name].tolist() for name in ("row", "part", "id", "was_overlooked"))
    for row, part, id_, was_overlooked in zip(*columns, strict=True):
        if not was_overlooked:
            known[seen["id"][row]][part] = id_
        if seen["state"][row] == CURRENT:
            known[seen["id"][row]][seen["scene"][row]] = row
    return known
