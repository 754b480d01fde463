"""The report: one HTML file that holds everything it shows."""

import base64
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rspipe.inventory.computed import Inventory, inventory_of
from rspipe.inventory.folder import evidence_at, join_all, read_inventory
from rspipe.inventory.regions import by_regions
from rspipe.io.output import check_output, writing
from rspipe.review.contents import as_json, page_data
from rspipe.review.template import render
from rspipe.settings.regions import RegionSettings

PICTURE_BYTES = 100 * 2**20
"""Of JPEG in one file, for the most doubtful boxes. A browser is slow to open more."""

BOXES_WITH_EVERY_DATE = 2000
"""The most doubtful. The others have one picture each, unless they are new or gone."""

_AT_ONCE = 500
_LEFT_OUT = "-\n"


def write_report(
    source: str | Path,
    output: str | Path | None = None,
    settings: RegionSettings | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write the page of a GeoPackage or a run's folder, and return its path: by default `<name>.html`, here."""
    source = Path(source)
    name = source.resolve().name if source.is_dir() else source.name
    output = Path(output or f"{name if source.is_dir() else source.stem}.html")
    check_output(output, overwrite=overwrite, inputs=source.glob("*.gpkg") if source.is_dir() else [source])
    if settings and (settings.regions or settings.since):
        inventory = inventory_of(by_regions(settings)(join_all(evidence_at(source))))
    else:
        inventory = read_inventory(source)
    write_page(inventory, output, title=name)
    return output


def write_page(inventory: Inventory, path: Path, *, title: str) -> None:
    """Write the page of `inventory`."""
    data, sightings = page_data(inventory)
    with writing(path) as draft:
        page = render(title, served=False, data=as_json(data), picture_lines=_picture_lines(inventory, sightings))
        page.dump(str(draft), encoding="utf-8", errors="replace")


def _picture_lines(inventory: Inventory, sightings: pd.DataFrame) -> Iterator[str]:
    """A line of base 64 for each sighting, which is empty if it has no picture."""
    keys = sightings["sighting"].to_numpy()
    has_changed = sightings["id"].isin(inventory.absences["id"])
    is_wanted = (sightings["best"] | has_changed | (sightings["row"] < BOXES_WITH_EVERY_DATE)).to_numpy()
    room = PICTURE_BYTES
    for start in range(0, len(keys), _AT_ONCE):
        some, wanted = keys[start : start + _AT_ONCE], is_wanted[start : start + _AT_ONCE]
        pictures = inventory.pictures(some[wanted].tolist()) if room > 0 else {}
        lines = []
        for key, is_asked in zip(some.tolist(), wanted.tolist(), strict=True):
            picture = pictures.get(key, b"")
            lines.append(base64.b64encode(picture).decode() + "\n" if is_asked and room > 0 else _LEFT_OUT)
            room -= len(picture)
        yield "".join(lines)
