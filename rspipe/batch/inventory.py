"""The merged file and the report of an output folder, and the failures that the report lists."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from rspipe.batch.digests import digest, stamp
from rspipe.batch.folder import INVENTORY, OutputFolder
from rspipe.batch.job import Outcome
from rspipe.inventory.runs import geopackages, is_scene_file, merged_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Merged:
    """How many objects a merge `added`, `dropped` and `moved`, and a line that says so."""

    changes: dict[str, int] = field(default_factory=lambda: {"added": 0, "dropped": 0, "moved": 0})
    line: str = "0 added, 0 dropped, 0 moved"


def rebuild(folder: OutputFolder) -> Merged | None:
    """Merge every scene in the folder, whichever run made it, unless that has been done. None if there is none."""
    with folder.claim(INVENTORY, wait=True):
        files, failures = [path for path in geopackages(folder.path) if path != folder.inventory], _failures(folder)
        if folder.note(INVENTORY) == digest([_stamp(files), failures, _stamp([folder.inventory, folder.report])]):
            return Merged()
        if not (any(map(is_scene_file, files)) or (files and merged_file(folder.path))):
            return None
        return _write(folder, files, failures)


def note_outcome(folder: OutputFolder, outcome: Outcome) -> None:
    """Note a failure for the report, which another process may write; or that the source has now succeeded."""
    if outcome.status != "busy":
        note = outcome.error and f"{outcome.source}\n{outcome.error}"
        folder.remember(f"{digest(str(outcome.source))}.failed", note)


def _failures(folder: OutputFolder) -> list[str]:
    """Those whose source the user has not since removed."""
    notes = [(folder.note(path.name) or "").rpartition("\n") for path in folder.hidden.glob("*.failed")]
    return sorted(error for source, _, error in notes if source and Path(source).exists())


def _stamp(files: list[Path]) -> str:
    """With their write-ahead logs, where an edit lies for as long as QGIS has the file open."""
    logs = (path.with_name(path.name + "-wal") for path in files)
    return stamp([*filter(Path.exists, files), *(path for path in logs if path.exists() and path.stat().st_size)])


def _write(folder: OutputFolder, files: list[Path], failures: list[str]) -> Merged:
    from rspipe.batch.empty_places import picture_empty_places
    from rspipe.inventory.folder import is_up_to_date, update_folder
    from rspipe.review.page import write_page

    merged = picture_empty_places(update_folder(folder.path, failures), folder.inventory)
    for path in files:
        is_left_out = path.name not in merged.evidence.sources and folder.was_claimed(path.stem)
        if is_left_out and not any(line.startswith(path.name) for line in merged.failures):
            log.warning("%s does not say that `run` made it, so it is not merged; run its scene with --overwrite", path)
    inputs, written = _stamp(files), _stamp([folder.inventory])
    is_final = is_up_to_date(folder.path) and not merged.evidence.damaged  # A damaged file is named in every run.
    write_page(merged, folder.report, title=folder.inventory.name)
    if is_final and written == _stamp([folder.inventory]):
        folder.remember(INVENTORY, digest([inputs, failures, _stamp([folder.inventory, folder.report])]))
    assert merged.changes
    return Merged(merged.changes._asdict(), merged.summary)
