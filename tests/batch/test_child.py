import logging
import os
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from rspipe.batch import child
from rspipe.batch.child import Children, CrashError
from rspipe.core import progress
from rspipe.core.errors import InputError


@pytest.fixture
def call():
    with closing(Children()) as children:
        yield lambda function, *arguments: children.call(function, *arguments, threads=3)


def test_one_process_serves_many_calls_and_is_then_renewed(call, monkeypatch):
    monkeypatch.setattr(child, "CALLS_PER_PROCESS", 3)
    first, second, third, fourth = (call(os.getpid) for _ in range(4))
    assert os.getpid() != first == second == third != fourth
    assert not psutil.pid_exists(first)


def test_a_crash_ends_only_its_call(call):
    with pytest.raises(CrashError, match="status 7"):
        call(os._exit, 7)
    assert call(os.getenv, "OPENCV_FOR_THREADS_NUM") == "3"


def test_a_child_does_not_inherit_how_dask_has_malloc_trim(call, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    assert call(os.getenv, "MALLOC_TRIM_THRESHOLD_") != "65536"


def test_errors_messages_and_bars_arrive_and_printing_does_no_harm(call, caplog):
    class Bars(list):
        def add_task(self, description, total):
            self.append((description, total))

        def advance(self, task):
            self.append("step")

        def remove_task(self, task):
            self.append("gone")

    code = """
import logging, os, rspipe.core.errors, rspipe.core.progress
os.write(1, b"noise")
list(rspipe.core.progress.track("ab", "Work", 2))
logging.getLogger("rspipe.stage").info("100%% of %s", "风机")
raise rspipe.core.errors.InputError("a.tif", "is bad")
"""
    with (
        caplog.at_level(logging.INFO, "rspipe"),
        progress.drawn_by(bars := Bars()),
        pytest.raises(InputError, match=r"a\.tif: is bad"),
    ):
        call(exec, code, {})
    assert caplog.messages == ["100% of 风机"]
    assert bars == [("Work", 2), "step", "step", "gone"]


def test_a_child_does_not_outlive_a_killed_parent():
    code = """
import os, time
from rspipe.batch.child import Children
children = Children()
print(children.call(os.getpid, threads=1), flush=True)
children.call(time.sleep, 60, threads=1)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        orphan = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.1)
        parent.kill()
    deadline = time.monotonic() + 20
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if orphan.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(orphan.pid)
            time.sleep(0.02)
