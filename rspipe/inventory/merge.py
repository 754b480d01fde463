"""The evidence of several files as one, whatever their order."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rspipe.core.crs import LONLAT
from rspipe.core.detections import Detections
from rspipe.core.errors import SettingError
from rspipe.inventory import ids, journal
from rspipe.inventory.computed import Inventory, inventory_of
from rspipe.inventory.drawn import Moves, join_drawn
from rspipe.inventory.evidence import ALIGNED, SIGHTING_TYPES, Evidence, Field
from rspipe.inventory.given import evidence_in
from rspipe.inventory.grouping import group
from rspipe.inventory.regions import with_regions
from rspipe.inventory.schema import folded
from rspipe.inventory.shapes import crs_of
from rspipe.inventory.table import Table, codes, rows_of
from rspipe.inventory.versions import Versions, latest


def merge(results: Sequence[Detections]) -> Inventory:
    """One row for each object in `results`, in EPSG:4326. Plain images stay in pixels, and share no object."""
    if not results:
        raise SettingError("there are no results to merge")
    return inventory_of(join(list(map(evidence_in, results))))


def join(
    inputs: Sequence[Evidence],
    base: Evidence | None = None,
    *,
    across_scenes: bool = True,
    unchanged: Collection[str] = (),
    extend: bool = False,
) -> Evidence:
    """The sightings of `inputs`, with the journals and ids of `inputs` and of `base`, which the output holds now.

    Args:
        across_scenes: Match the sightings of different scenes, and go to EPSG:4326.
        unchanged: Scenes that stay as `base` has them.
        extend: Keep what `base` has of a scene outside its new footprint.
    """
    inputs = sorted(inputs, key=lambda part: (not part.is_merged, _age(part), sorted(part.scenes)))
    parts = [_as_last_word(base, inputs), *inputs] if base else inputs
    crs = (inputs or parts)[0].crs
    crs = crs_of(LONLAT) if crs and across_scenes else crs
    parts = [part.to_crs(crs) for part in parts]
    # A scene's file numbers its own boxes, and those ids count only if there is no inventory's to keep.
    keeps_ids = [part.ids.size and (part.is_merged or not across_scenes) for part in parts]
    issued = {n: part.ids for n, part in enumerate(parts) if keeps_ids[n]} | {0: _issued(parts[0])}
    versions = latest(parts, 0 if base else None, unchanged, extend)
    entries = _journal(parts, versions)
    seen, held = _distinct(versions, entries, issued)
    former = _former_objects(seen, held)
    _keep_alignment(seen, parts[0], across_scenes and parts[0].is_merged)
    evidence = Evidence(
        crs,
        seen,
        versions.scenes,
        entries,
        fields=_once(part.fields for part in parts),
        scene_fields=_once(part.scene_fields for part in parts),
        pictures=[source for part in parts for source in part.pictures],
        is_merged=across_scenes,
        failures=sorted({line for part in inputs for line in (*part.failures, *part.damaged)}),
    )
    seen["id"] = group(seen, former, crs, across_scenes=across_scenes)
    objects = join_drawn(evidence, held.at(held["was_shown"]), _moves(versions))
    claims = held.but(object=objects[held["row"]], was_shown=held["was_shown"] & ~held["was_overlooked"])
    claims = claims.at(np.isin(held["part"], list(issued)))
    numbers, table = ids.assign(objects, claims, issued, journal.now_us(), 0 if base else None)
    evidence = replace(evidence, sightings=seen.but(id=numbers), ids=table)
    return _with_context(evidence, parts, inputs) if across_scenes else evidence


def _with_context(evidence: Evidence, parts: Sequence[Evidence], inputs: Sequence[Evidence]) -> Evidence:
    """With the farms of the first inventory, since another's numbers would clash; and with the latest regions."""
    first, ids = parts[0], evidence.ids
    issued_us = [table["issued_us"][rows_of(table["id"], first.context["id"])] for table in (first.ids, ids)]
    regions = next((part.regions for part in (*inputs, first) if part.regions), None)
    return with_regions(replace(evidence, context=first.context.at(np.equal(*issued_us))), regions)


def _moves(versions: Versions) -> Moves:
    seen = versions.sightings
    rows = np.flatnonzero(seen["sighting"] != seen["sighting"][versions.same_as])
    return seen.at(rows), seen.at(versions.same_as[rows])


def _age(part: Evidence) -> int:
    return int(part.ids["issued_us"].min()) if part.is_merged and part.ids.size else 0


def _issued(part: Evidence) -> Table:
    """Its table of ids; for a new result, one that gives its boxes their numbers now."""
    if part.ids.size:
        return part.ids
    numbers = np.unique(part.sightings["id"])
    return Table(id=numbers, issued_us=np.full(len(numbers), journal.now_us()), former=np.zeros_like(numbers))


def _as_last_word(base: Evidence, inputs: Sequence[Evidence]) -> Evidence:
    """Under format 1 the merged file's value stood against a scene's, and nothing says when either was set."""
    if not (base.format == 1 and base.is_merged):
        return base
    times = [entry.time for part in inputs if not part.is_merged for entry in part.journal.values()]
    last = max(times, default=journal.BY_DEFAULT)
    own = {name: entry._replace(time=max(entry.time, last)) for name, entry in base.journal.items() if entry.in_merged}
    return replace(base, journal={**base.journal, **own})


def _journal(parts: Sequence[Evidence], versions: Versions) -> dict[str, journal.Entry]:
    """All entries, about the sightings that stand for their own."""
    seen, journals = versions.sightings, []
    keys, standing = seen["sighting"], seen["sighting"][versions.same_as]
    replaced = np.flatnonzero(keys != standing)
    for number, part in enumerate(parts):
        rows = replaced[seen["part"][replaced] == number] if part.journal else replaced[:0]
        new = dict(zip(keys[rows].tolist(), standing[rows].tolist(), strict=True))
        journals.append(
            {
                name: entry._replace(sightings=tuple(sorted({new.get(key, key) for key in entry.sightings})))
                if not new.keys().isdisjoint(entry.sightings)
                else entry
                for name, entry in part.journal.items()
            }
        )
    return journal.union(journals)


def _distinct(versions: Versions, entries: Mapping[str, journal.Entry], issued: Collection[int]) -> tuple[Table, Table]:
    """Each sighting once, by scene; and for each that a `part` held, its `row` there and its `id` in that part.

    One that lay in `rejected` there, and that nobody worked on, `was_overlooked`.
    """
    seen, same_as = versions.sightings, versions.same_as
    acted_on = np.isin(seen["sighting"], [key for entry in entries.values() for key in entry.sightings])
    rows = np.flatnonzero(np.bincount(same_as[seen["was_shown"] | acted_on | np.isin(seen["part"], list(issued))]))
    rows = rows[np.argsort(codes(seen["scene"][rows])[0].astype(np.uint32), kind="stable")]  # drawn features last
    held = Table({name: seen[name] for name in ("part", "id", "was_shown")}, row=rows_of(rows, same_as))
    held["was_overlooked"] = (seen["status"] == "rejected") & ~acted_on[same_as]
    return Table({name: seen[name][rows] for name in SIGHTING_TYPES}), held.at(held["row"] >= 0)


def _former_objects(seen: Table, held: Table) -> np.ndarray:
    """For each sighting, a number from 1 for its object in the first part, and in the next that holds it."""
    numbers = np.unique(held["part"] * (held["id"].max(initial=0) + 1) + held["id"], return_inverse=True)[1] + 1
    former = np.zeros((seen.size, 2), int)
    former[held["row"][::-1], (held["part"] > 0)[::-1].astype(int)] = numbers[::-1]
    return former


def _keep_alignment(seen: Table, first: Evidence, is_settled: bool) -> None:
    """Only the first part's sightings have been merged with each other."""
    rows = rows_of(first.sightings["sighting"], seen["sighting"]) if is_settled else np.full(seen.size, -1)
    for name in ALIGNED:
        seen[name] = np.append(first.sightings[name], np.nan)[rows]


def _once(declared: Iterable[Mapping[str, Field]]) -> dict[str, Field]:
    """SQLite ignores case, so one file's "Note" and another's "note" are one column."""
    fields: dict[str, tuple[str, Field]] = {}
    for name, field in (item for each in declared for item in each.items()):
        fields.setdefault(folded(name), (name, field))
    return dict(fields.values())
