"""The cells of a merged row that depend on more than its own sightings: its change, its farm and its region.

A file stores them beside the evidence, so that a verdict can rewrite one row without reading all the others.
"""

import numpy as np
import pandas as pd

from rspipe.inventory.change import find_changes
from rspipe.inventory.evidence import CONTEXT_TYPES, Evidence
from rspipe.inventory.farms import assign_farms
from rspipe.inventory.regions import region_of
from rspipe.inventory.schema import GONE, NEW, UNKNOWN, is_counted
from rspipe.inventory.table import Table, rows_of


def stored_context(evidence: Evidence, ids: np.ndarray) -> Table:
    """That of these objects, as it was last computed."""
    blank = {"id": 0, "change": UNKNOWN}
    unknown = Table({name: np.array([blank.get(name)], kind) for name, kind in CONTEXT_TYPES.items()})
    return Table.joined([evidence.context, unknown]).at(rows_of(evidence.context["id"], ids)).but(id=ids)


def computed_context(evidence: Evidence, cells: Table, seen: Table, is_trusted: np.ndarray) -> tuple[Table, Table]:
    """That of all the rows `cells`, and their absences. See `find_changes` for `seen` and `is_trusted`."""
    changes, absences = find_changes(seen, is_trusted, cells["id"], evidence)
    own = stored_context(evidence, cells["id"])["farm"]
    # A new turbine joins its neighbour's farm, also where an analyst has chosen that.
    shown = overruled(own, "farm", cells["id"], evidence)
    farms = assign_farms(cells.but(farm=shown), is_counted(cells), np.nanmax(evidence.context["farm"], initial=0))
    regions = region_of(cells, evidence.regions) if evidence.regions else np.full(cells.size, None)
    context = changes.but(id=cells["id"], farm=np.where(np.isnan(shown), farms, own), region=regions)
    return context, absences


def context_cells(context: Table, cells: Table, evidence: Evidence) -> dict[str, np.ndarray]:
    """As the rows show them. The dates go with the `change` that stands, and a cell that was emptied is computed."""
    shown = {name: overruled(context[name], name, cells["id"], evidence) for name in ("change", "farm", "region")}
    is_gone, blank = shown["change"] == GONE, np.full(cells.size, None)
    was_built = (shown["change"] == NEW) | (is_gone & pd.notna(context["built_after"]))
    dates = {
        "built_after": np.where(was_built, context["built_after"], blank),
        "built_before": np.where(was_built, cells["first_date"], blank),
        "removed_after": np.where(is_gone, cells["last_date"], blank),
        "removed_before": np.where(is_gone, context["removed_before"], blank),
    }
    return shown | {name: overruled(values, name, cells["id"], evidence) for name, values in dates.items()}


def overruled(values: np.ndarray, name: str, ids: np.ndarray, evidence: Evidence) -> np.ndarray:
    """A column with the values that analysts have set in it."""
    chosen = {id_: entry.value for id_, entry in evidence.cells.get(name, {}).items() if entry.value not in (None, "")}
    rows, values = rows_of(ids, list(chosen)), values.copy()
    values[rows[rows >= 0]] = [value for row, value in zip(rows, chosen.values(), strict=True) if row >= 0]
    return values
