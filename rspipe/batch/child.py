"""Calls made in a child process, so that a crash in GDAL or ONNX Runtime, or the lack of memory, ends only that call.

`multiprocessing` would not do: it runs the caller's script again, and Dask's workers may not use it. Parent and
child exchange pickles over the child's standard input and output, and the child ends as soon as its input closes,
so it never outlives a parent that was killed.
"""

import contextlib
import itertools
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeVar

from rspipe.core import progress
from rspipe.core.errors import RspipeError

Result = TypeVar("Result")
Process = subprocess.Popen[bytes]

CALLS_PER_PROCESS = 50
"""A fresh process then returns what native libraries have leaked or fragmented. Starting one takes a second."""

_MALLOC = ":".join(
    f"glibc.malloc.{name}={value}"
    for name, value in {"top_pad": 2**26, "mmap_threshold": 2**25, "trim_threshold": 2**28, "hugetlb": 1}.items()
)
"""Or glibc gives each tile's arrays back to the system and faults them in anew: a twentieth of a scene's time."""

_log = logging.getLogger("rspipe")


class CrashError(RspipeError):
    """The child process ended in the middle of a call."""


class Children:
    """Processes that are started as calls need them, and kept for later calls. Several threads may call at once."""

    def __init__(self) -> None:
        self._calls: dict[Process, int] = {}
        self._idle: list[Process] = []
        self._lock = threading.Lock()
        self._closed = False
        self._said: set[str] = set()

    def call(self, function: Callable[..., Result], *arguments: object, threads: int) -> Result:
        """`function(*arguments)` in a child. Its messages, progress bars and `RspipeError` appear here.

        A new child's libraries size their own thread pools to `threads`.
        """
        process = self._take(threads)
        assert process.stdin and process.stdout
        try:
            _send(process.stdin, (_log.getEffectiveLevel(), function, arguments))
            return _await_answer(process.stdout, self._said)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise CrashError(_describe(process.wait())) from None
        finally:
            self._idle.append(process)

    def close(self) -> None:
        """End every child at once. Calls under way raise `CrashError`."""
        with self._lock:
            self._closed = True
            for process in self._calls:
                process.kill()
                process.wait()

    def _take(self, threads: int) -> Process:
        with self._lock:
            if self._closed:
                raise CrashError("the run was stopped")
            for process in [each for each in self._idle if self._is_spent(each)]:
                self._idle.remove(process)
                del self._calls[process]
                process.kill()
                process.communicate()
            process = self._idle.pop() if self._idle else _start(threads)
            self._calls[process] = self._calls.get(process, 0) + 1
            return process

    def _is_spent(self, process: Process) -> bool:
        return self._calls[process] >= CALLS_PER_PROCESS or process.poll() is not None


def _start(threads: int) -> Process:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), str(threads))
    environment = limits | {"GLIBC_TUNABLES": _MALLOC} | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask's workers set it, which would undo that
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _await_answer(pipe: IO[bytes], said: set[str]) -> Any:
    bars: dict[int, Iterator[int]] = {}  # a bar goes when its iterator is dropped
    while True:
        match pickle.load(pipe):
            case "returned", result:
                return result
            case "raised", error:
                raise error
            case "log", name, level, text if level < logging.INFO or text not in said:  # not once for every scene
                said.add(text)
                logging.getLogger(name).log(level, "%s", text)
            case "add bar", bar, description, total:
                bars[bar] = progress.track(itertools.count(), description, total)
                next(bars[bar])
            case "advance bar", bar:
                next(bars[bar])
            case "remove bar", bar:
                del bars[bar]


def _describe(exit_status: int) -> str:
    if exit_status >= 0:
        return f"its process crashed with status {exit_status}"
    if exit_status == -9:
        return "its process was killed, as happens when memory runs out; try fewer --jobs"
    return f"its process crashed: {signal.strsignal(-exit_status)}"


class _Parent(logging.Handler):
    """The child's line to its parent, which stands in for a log handler and for progress bars."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self._pipe, self._bars, self._sending = pipe, itertools.count(), threading.Lock()

    def tell(self, *message: object) -> None:
        with self._sending:
            _send(self._pipe, message)

    def emit(self, record: logging.LogRecord) -> None:
        self.tell("log", record.name, record.levelno, self.format(record))

    def add_task(self, description: str, *, total: int) -> int:
        self.tell("add bar", bar := next(self._bars), description, total)
        return bar

    def advance(self, bar: int) -> None:
        self.tell("advance bar", bar)

    def remove_task(self, bar: int) -> None:
        self.tell("remove bar", bar)


def _listen(pipe: IO[bytes], calls: queue.SimpleQueue[Any]) -> None:
    try:
        with contextlib.suppress(EOFError):
            while True:
                calls.put(pickle.load(pipe))
    finally:
        os._exit(1)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # The pipes move out of the way of libraries that print, or that look at standard input as they load.
    incoming, parent = os.fdopen(os.dup(0), "rb"), _Parent(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _log.addHandler(parent)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, calls), daemon=True).start()
    with progress.drawn_by(parent):
        while True:
            level, function, arguments = calls.get()
            _log.setLevel(level)
            try:
                parent.tell("returned", function(*arguments))
            except RspipeError as error:
                parent.tell("raised", error)


if __name__ == "__main__":
    _serve()
