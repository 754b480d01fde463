"""`run`: products in, and a GeoPackage for each, one for all and a report out."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rspipe.batch import inventory
from rspipe.batch.child import Children, CrashError
from rspipe.batch.folder import OutputFolder
from rspipe.batch.inputs import find_scenes
from rspipe.batch.inventory import Merged
from rspipe.batch.job import Job, Outcome
from rspipe.batch.record import files_in, read_record, record_of
from rspipe.batch.worker import on_this_machine
from rspipe.core.errors import OutputError
from rspipe.core.parallel import thread_count
from rspipe.core.progress import track
from rspipe.geometry.gcp_scenes import check_points
from rspipe.io.output import check_output
from rspipe.settings.detection import shipped_models
from rspipe.settings.run import RunSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """What became of each scene, and the merged file and its report unless they were not written."""

    outcomes: list[Outcome]
    inventory: Path | None = None
    report: Path | None = None
    merged: Merged | None = None

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def changes(self) -> dict[str, int]:
        """How many objects were `added`, `dropped` and `moved`: in the merged file, or else in the scenes' own."""
        if self.merged:
            return self.merged.changes
        return {name: sum((each.changes or {}).get(name, 0) for each in self.outcomes) for name in Merged().changes}

    def __str__(self) -> str:
        counts = Counter(outcome.status for outcome in self.outcomes)
        line = "Scenes: " + ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
        changed = dict.fromkeys(name for outcome in self.outcomes for name in outcome.changed)
        return f"{line} (changed: {', '.join(changed)})" if changed else line


def run(
    inputs: str | Path | Iterable[str | Path],
    output: str | Path,
    settings: RunSettings | None = None,
    *,
    overwrite: bool = False,
    on_scene: Callable[[Outcome], None] = lambda outcome: None,
) -> Summary:
    """Take products to detections in the folder `output`, doing only what an earlier run has not.

    A scene that fails is in the summary and stops no other. What would fail them all, such as a bad model, raises.

    Args:
        inputs: Products, pairs with RPCs, orthophotos, folders of them, and glob patterns.
        overwrite: Do every scene again. An analyst's work is carried over all the same.
        on_scene: Called with each outcome as it comes.
    """
    settings, folder = settings or RunSettings(), OutputFolder(Path(output).absolute())
    jobs = _jobs([inputs] if isinstance(inputs, str | Path) else inputs, folder, _absolute(settings), overwrite)
    _prepare(folder, overwrite)
    outcomes = []
    with closing(Children()) as children:
        try:
            with closing(_outcomes(jobs, children)) as coming:
                for outcome in track(coming, "Scenes", len(jobs)):
                    outcomes.append(outcome)
                    on_scene(outcome)
                    inventory.note_outcome(folder, outcome)
            merged = _merge(folder, children, settings.detection.threads) if settings.merge else None
        finally:
            children.close()
            folder.sweep()
    return Summary(outcomes, folder.inventory, folder.report, merged) if merged else Summary(outcomes)


def _jobs(inputs: Iterable[str | Path], folder: OutputFolder, settings: RunSettings, overwrite: bool) -> list[Job]:
    record = record_of(settings)
    scenes = find_scenes(inputs, folder, settings)
    if gcps := settings.preprocessing.gcps:
        check_points(Path(gcps), [group[0].name for group in scenes])
    return [Job(group[0].name, tuple(group), folder, settings, record, overwrite) for group in scenes]


def _absolute(settings: RunSettings) -> RunSettings:
    """A worker has its own working directory, and its own copy of the shipped models."""
    detection = settings.detection
    if detection.model not in shipped_models():
        detection = replace(detection, model=str(detection.model_path.absolute()))
    files: dict[str, Any] = files_in(settings)
    return replace(settings, detection=detection, preprocessing=replace(settings.preprocessing, **files))


def _prepare(folder: OutputFolder, overwrite: bool) -> None:
    # The files are looked for first: a run that has just begun beside this one makes the hidden folder before them.
    present = [path for path in (folder.inventory, folder.report) if path.exists()]
    if present and not folder.hidden.is_dir() and not read_record(folder.inventory):
        check_output(present[0], overwrite=overwrite)
    folder.prepare()
    folder.sweep()


def _merge(folder: OutputFolder, children: Children, threads: int | None) -> Merged | None:
    """In a child, which has the libraries loaded already."""
    try:
        return children.call(inventory.rebuild, folder, threads=thread_count(threads))
    except CrashError as error:
        raise OutputError(folder.inventory, f"was not merged: {error}") from error


def _outcomes(jobs: list[Job], children: Children) -> Generator[Outcome, None, None]:
    """A scene that another process is at work on is left till last, so that runs of one archive share it out.

    Only a merge needs to wait for it. So does Dask, since the other process may be that of a worker which was lost.
    """
    settings = jobs[0].settings
    while jobs:
        busy = set()
        with closing(_dispatch(jobs, children)) as coming:
            for outcome in coming:
                if outcome.status == "busy" and (settings.merge or settings.scheduler):
                    busy.add(outcome.scene)
                else:
                    yield outcome
        jobs = [replace(job, wait=True) for job in jobs if job.scene in busy]


def _dispatch(jobs: list[Job], children: Children) -> Generator[Outcome, None, None]:
    if address := jobs[0].settings.scheduler:
        from rspipe.batch.cluster import on_cluster

        return on_cluster(jobs, address)
    return on_this_machine(jobs, children)
