"""Scratch folders that the next run removes if this one is killed. An unpacked product takes 2 GB."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from rspipe.core.errors import OutputError

_PREFIX = "rspipe-run-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an empty folder in the temporary directory, after removing those whose process has gone."""
    parent = Path(tempfile.gettempdir())
    for earlier in {path.with_suffix("") for path in parent.glob(f"{_PREFIX}*")}:
        with suppress(OSError), _owning(earlier, wait=False):  # it is in use, or another user's
            pass
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex}"
    with ExitStack() as stack:
        try:
            stack.enter_context(_owning(folder, wait=True))
            folder.mkdir(0o700)
        except OSError as error:
            raise OutputError(parent, f"{error.strerror}; set TMPDIR to a folder with 3 GB free") from error
        yield folder


@contextmanager
def _owning(folder: Path, *, wait: bool) -> Iterator[None]:
    """Hold the folder's lock, which the system releases however a process ends, and remove both afterwards."""
    lock = folder.with_suffix(".lock")
    held = FileLock(lock, blocking=wait, thread_local=False)
    held.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        held.release()
        with suppress(OSError):  # Windows removes no file that another run has just opened
            lock.unlink()
