"""The next scene's archive is unpacked while this scene is searched, since unpacking can use only one core."""

import logging
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace

from rspipe.batch.digests import stamp
from rspipe.batch.job import Job
from rspipe.batch.scratch import scratch_folder
from rspipe.core.errors import RspipeError
from rspipe.io.growing import GrowingFile
from rspipe.sensors.archive import unpack

log = logging.getLogger(__name__)

_SMALLEST_BYTES = 2**26
_ROOM = 8  # times an archive's size: for this scene and the next, and as much again to spare


def is_worth_unpacking(job: Job) -> bool:
    """Whether a job will surely need its archive. Runs that do not merge are those that share the scenes out."""
    source, settings = job.sources[0], job.settings
    is_to_do = job.overwrite or not job.folder.geopackage(job.scene).exists()
    if source.kind != "archive" or not is_to_do or not settings.merge or settings.preprocessing.aoi:
        return False
    room = shutil.disk_usage(tempfile.gettempdir()).free / _ROOM
    return source.path.exists() and _SMALLEST_BYTES <= source.path.stat().st_size < room


class NextArchive:
    """A job's first source, which a thread unpacks from now on."""

    def __init__(self, job: Job) -> None:
        self._job, self._stack, self._is_stopped = job, ExitStack(), False
        self._stamp, self._files = stamp(job.sources[0].files), list[GrowingFile]()
        self._folder = self._stack.enter_context(scratch_folder())
        pool = self._stack.enter_context(ThreadPoolExecutor(1))
        self._unpacking = pool.submit(unpack, job.sources[0].path, self._folder, self._note)

    def job(self) -> Job:
        """The job, once its files lie ready. After any failure it is as it was, and reports that in its turn."""
        source, *others = self._job.sources
        try:
            self._unpacking.result()
            if stamp(source.files) == self._stamp:
                source = replace(source, unpacked_in=self._folder)
        except (RspipeError, OSError) as error:
            log.debug("%s was not unpacked ahead: %s", source.path, error)
        return replace(self._job, sources=(source, *others))

    def stop(self) -> None:
        """Make the unpacking fail now. Any thread may."""
        self._is_stopped = True
        for file in self._files:
            file.close()

    def close(self) -> None:
        """Stop, and remove the files."""
        self.stop()
        self._stack.close()

    def _note(self, file: GrowingFile) -> AbstractContextManager[None]:
        self._files.append(file)
        if self._is_stopped:
            file.close()
        return nullcontext()
