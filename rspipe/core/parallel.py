"""Work on several threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, or else the number of cores that this process may use (which Slurm and taskset narrow)."""
    if threads:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None, spare: int = 0
) -> Iterator[Result]:
    """Like `map`, on a pool that runs at most two items a thread, and `spare` more, ahead of the caller."""
    _prepare_libraries()
    workers = thread_count(threads)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers + spare:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_libraries() -> None:
    import cv2
    import numpy as np

    cv2.setNumThreads(1)  # OpenCV's own pool inside ours would only add overhead, and exceed `threads`
    # glibc keeps up to twice the largest block that it has seen freed (mallopt(3), M_MMAP_THRESHOLD). After this one,
    # it no longer hands each window's arrays back to the kernel, only to fault them in again for the next.
    np.empty(31 * 2**20, np.uint8)
