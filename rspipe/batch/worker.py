"""Jobs on this machine, each in a child process and with its share of the threads."""

import contextvars
import queue
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from rspipe.batch.child import Children, CrashError
from rspipe.batch.job import Job, Outcome
from rspipe.batch.next_archive import NextArchive, is_worth_unpacking
from rspipe.batch.scene import process
from rspipe.batch.scratch import scratch_folder
from rspipe.core.parallel import thread_count
from rspipe.sensors import Delivery


def on_this_machine(jobs: Sequence[Job], children: Children) -> Generator[Outcome, None, None]:
    """Outcomes as they come. Close `children` to stop the scenes that are under way."""
    settings = jobs[0].settings
    threads = thread_count(settings.detection.threads)
    at_once = min(settings.jobs, len(jobs), threads)
    pool = ThreadPoolExecutor(at_once)
    ended: queue.SimpleQueue[Future[list[Outcome]]] = queue.SimpleQueue()
    ahead: dict[str, NextArchive] = {}

    def take_turn(job: Job, following: Job | None) -> list[Outcome]:
        try:
            job = ahead[job.scene].job() if job.scene in ahead else job
            if following and at_once == 1 < threads and is_worth_unpacking(following):
                ahead[following.scene] = NextArchive(following)
            return work(job, children, threads // at_once)
        finally:
            if own := ahead.pop(job.scene, None):
                own.close()

    try:
        for job, following in zip(jobs, [*jobs[1:], None], strict=True):
            context = contextvars.copy_context()  # which holds the progress bars
            pool.submit(context.run, take_turn, job, following).add_done_callback(ended.put)
        for _ in jobs:
            yield from _next_of(ended).result()
    except BaseException:
        children.close()
        for each in list(ahead.values()):
            each.stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        for unused in ahead.values():
            unused.close()


def _next_of(ended: queue.SimpleQueue[Future[list[Outcome]]]) -> Future[list[Outcome]]:
    """In short waits, because on Windows Ctrl-C interrupts none."""
    while True:
        with suppress(queue.Empty):
            return ended.get(timeout=0.2)


def work(job: Job, children: Children, threads: int) -> list[Outcome]:
    """The scene's outcome, and one more for each further source that is damaged or is in truth another product."""
    job = replace(job, settings=replace(job.settings, detection=replace(job.settings.detection, threads=threads)))
    outcomes: list[Outcome] = []
    is_done = False
    for source in job.sources:
        outcome = _attempt(replace(job, overwrite=job.overwrite and not is_done), source, children, threads)
        if outcome.status == "busy":
            return [outcome] if not is_done else outcomes
        if not (is_done and outcome.status in ("skipped", "outside")):
            outcomes.append(outcome)
        is_done |= outcome.status != "failed"
    return outcomes


def _attempt(job: Job, source: Delivery, children: Children, threads: int) -> Outcome:
    with scratch_folder() as scratch:
        try:
            return children.call(process, job, source, scratch, threads=threads)
        except CrashError as error:
            job.folder.sweep()
            return Outcome.of_failure(job.scene, source.path, error)
