"""One product into the output folder: what is left to do for it, and doing that. This runs in a child process.

The stages are imported only when there is work for them, so that a finished scene costs milliseconds.
"""

import contextvars
import functools
import logging
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from rspipe.batch.digests import content, digest, stamp
from rspipe.batch.folder import INVENTORY, BusyError
from rspipe.batch.job import Job, Outcome
from rspipe.batch.positions import has_new_tiles, with_missing_tiles, with_own_points
from rspipe.batch.record import Record, read_record
from rspipe.batch.terrain import check_terrain
from rspipe.core.errors import (
    DiskFullError,
    FileError,
    InputError,
    InstallationError,
    ModelSettingError,
    OutputError,
    OutsideAreaError,
    RspipeError,
)
from rspipe.core.image import Radiometry
from rspipe.inventory.runs import RECORD
from rspipe.io.output import check_output
from rspipe.sensors import Delivery, Product, open_product
from rspipe.sensors.archive import Watch
from rspipe.settings.detection import DetectSettings

if TYPE_CHECKING:
    from rspipe.detection.detector import Detector
    from rspipe.inventory.computed import Inventory
    from rspipe.inventory.evidence import Evidence

log = logging.getLogger(__name__)


def process(job: Job, delivery: Delivery, scratch: Path) -> Outcome:
    """Bring the scene's files up to date from `delivery`. Raises only what would stop every other scene too."""
    tempfile.tempdir = str(scratch)
    start, source = time.perf_counter(), delivery.path
    try:
        with job.folder.claim(job.scene, wait=job.wait), ExitStack() as stack:
            outcome = _Scene(job, delivery, source, stack).update()
    except BusyError:
        outcome = Outcome(job.scene, source, "busy")
    except OutsideAreaError:
        job.folder.remember(_outside_note(job, delivery), "outside")
        outcome = Outcome(job.scene, source, "outside")
    except Exception as error:
        if _concerns_every_scene(error, job):
            raise
        if not isinstance(error, RspipeError):
            log.debug("%s failed here:", job.scene, exc_info=True)
        outcome = Outcome.of_failure(job.scene, source, error)
    return replace(outcome, seconds=round(time.perf_counter() - start, 2))


@dataclass
class _Scene:
    job: Job
    delivery: Delivery
    source: Path
    stack: ExitStack
    watch: Watch | None = None

    def update(self) -> Outcome:
        job, path = self.job, self.job.folder.geopackage(self.job.scene)
        if self.delivery.problem:
            raise self.delivery.problem
        if job.scene.casefold() == INVENTORY:
            raise InputError(self.source, f"its result would replace {path.name}, the merged file; rename it")
        if not job.overwrite and job.folder.note(_outside_note(job, self.delivery)):
            return Outcome(job.scene, self.source, "outside")
        wanted = replace(job.record, scene=job.scene, source=str(self.source), stamp=stamp(self.delivery.files))
        wanted = with_own_points(wanted, job.settings.preprocessing)
        earlier = None if job.overwrite else read_record(path)
        if earlier is None:
            check_output(path, overwrite=job.overwrite)
        elif not earlier.source:
            log.info("%s no longer says how it was made, so it is done again.", path.name)
        else:
            return self._renew(path, earlier, wanted)
        return self._outcome("done", path, self._detect(path, wanted))

    def _renew(self, path: Path, earlier: Record, wanted: Record) -> Outcome:
        is_same_product, changed = self._is_source_of(earlier, wanted), earlier.differences(wanted)
        if is_same_product and earlier.finds_the_same(wanted) and self._has_raster(earlier):
            if has_new_tiles(earlier, self.job.settings.preprocessing):
                self.job = replace(self.job, overwrite=True)  # so that its raster is made again too
                return self._outcome("done", path, self._detect(path, wanted), ("the DEM's tiles", *changed))
            if not changed:
                return Outcome(self.job.scene, self.source, "skipped", path)
            return self._outcome("reidentified", path, self._reidentify(path, earlier), changed)
        if lost := earlier.placed_better_by(wanted):
            cause = f"was made with {' and '.join(lost)}, and would get worse positions without"
            raise OutputError(path, f"{cause}; give that again, or add --overwrite")
        if not is_same_product:
            changed = ("the product", *changed)
        return self._outcome(
            "done",
            path,
            self._detect(path, wanted, may_worsen=not earlier.has_rival_dem(wanted)),
            changed or ("--keep-raster",),
        )

    def _outcome(self, status: Any, path: Path, written: "Inventory", changed: tuple[str, ...] = ()) -> Outcome:
        changes = written.changes._asdict() if written.changes else None
        return Outcome(self.job.scene, self.source, status, path, written.counts(), changed=changed, changes=changes)

    @functools.cached_property
    def _opened(self) -> tuple[Product, float]:
        """The product, unpacked if need be, and the seconds that took."""
        start = time.perf_counter()
        return self.stack.enter_context(open_product(self.delivery, self.watch)), round(time.perf_counter() - start, 2)

    @functools.cached_property
    def _content(self) -> str:
        product, _ = self._opened
        return content(product.contents)

    def _is_source_of(self, earlier: Record, wanted: Record) -> bool:
        """Whether this is the product that the earlier result came from, if only as a copy or in another packing."""
        if wanted.source == earlier.source:  # a change in place might lie between the pieces that `content` samples
            return wanted.stamp == earlier.stamp
        was_moved, copy = not Path(earlier.source).exists(), f"{digest([wanted.source, wanted.stamp])}.copy"
        if (was_moved and wanted.stamp == earlier.stamp) or self.job.folder.note(copy) == earlier.content:
            return True
        if self._content == earlier.content:
            self.job.folder.remember(copy, self._content)
            return True
        if not was_moved:
            cause = f"differs from {earlier.source}, which has the same scene name"
            raise InputError(self.source, f"{cause}; rename one, or give this one alone with --overwrite")
        return False

    @property
    def _raster(self) -> Path | None:
        """The raster to keep. It is named by its radiometry, which may not be the one that was asked for."""
        from rspipe.scene.preprocess import radiometry_of

        settings, (product, _) = self.job.settings, self._opened
        return (
            self.job.folder.raster(self.job.scene, radiometry_of(product, settings.preprocessing))
            if settings.keep_raster
            else None
        )

    def _has_raster(self, record: Record) -> bool:
        """Whether the raster, if one is wanted, is there as `record` would make it."""
        folder, settings = self.job.folder, self.job.settings
        return not settings.keep_raster or any(
            raster in self.delivery.files
            or (raster.exists() and folder.note(raster.name) == record.raster_digest(settings))
            for raster in (folder.raster(self.job.scene, radiometry) for radiometry in get_args(Radiometry))
        )

    def _detect(self, path: Path, record: Record, *, may_worsen: bool = True) -> "Inventory":
        from rspipe.scene.head_start import HeadStart

        job, detector = self.job, _detector(self.job.settings.detection, record.detection["model"])
        head_start = HeadStart(detector, job.settings)
        self.watch = head_start.while_unpacking
        with ThreadPoolExecutor(1) as pool:  # these imports take a second, in which an archive can be unpacking
            opening = pool.submit(contextvars.copy_context().run, lambda: self._opened)
            from rspipe.inventory.geopackage import check_geopackage, write_geopackage
            from rspipe.scene.search import Timings, run_scene

            check_geopackage(path, overwrite=True)
        product, seconds = opening.result()
        record = replace(record, content=self._content)
        raster = None if self._has_raster(record) and not job.overwrite else self._raster
        if raster:
            check_output(raster, overwrite=job.overwrite or job.folder.note(raster.name) is not None)
            job.folder.remember(raster.name, "begun")
        timings = Timings(open=seconds)
        found = run_scene(
            product, job.settings, raster=raster, detector=detector, timings=timings, head_start=head_start
        )
        if raster:
            job.folder.remember(raster.name, record.raster_digest(self.job.settings))
        if not may_worsen:
            check_terrain(path, found)
        record = with_missing_tiles(record, job.settings.preprocessing, found)
        found = found.with_facts({RECORD: asdict(record)})
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.stack.close)  # to remove what was unpacked takes as long
            return write_geopackage(found, path, extend="aoi" in record.preprocessing)

    def _reidentify(self, path: Path, earlier: Record) -> "Inventory":
        from rspipe.inventory.geopackage.write import update
        from rspipe.inventory.reidentify import judged

        facts = {RECORD: asdict(replace(earlier, rules=self.job.record.rules))}

        def change(evidence: "Evidence | None") -> "Evidence":
            if evidence is None:
                raise InputError(path, "no longer holds its boxes; run this scene with --overwrite")
            return judged(evidence, self.job.settings.rules, facts)

        return update(path, change)


def _outside_note(job: Job, delivery: Delivery) -> str:
    """Its name. With it, an archive is not unpacked again only to be found outside the same area."""
    return f"{digest([str(delivery.path), stamp(delivery.files), job.record.preprocessing])}.outside"


@functools.lru_cache(maxsize=1)
def _detector(settings: DetectSettings, model_content: str) -> "Detector":
    """A worker outlives a run, and a model's file may be replaced between two: hence its content in the key."""
    from rspipe.detection.detector import load_detector

    return load_detector(settings)


def _concerns_every_scene(error: Exception, job: Job) -> bool:
    """A missing GPU, a file that is no model, a misspelt DEM, an output folder that cannot be written."""
    if isinstance(error, InstallationError | DiskFullError | ModelSettingError):
        return True
    if not isinstance(error, FileError):
        return False
    path = Path(error.path)
    if path in (job.settings.detection.model_path, job.folder.path):
        return True
    return not path.exists() and str(path) in map(str, asdict(job.settings.preprocessing).values())
