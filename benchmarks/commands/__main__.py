"""Time every command, or those named, and print a Markdown table.

python -m benchmarks.commands [NAME...] [--without NAME...] [--inputs FOLDER] [--prepare]
"""

import argparse
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from benchmarks.commands.cases import CASES, Case
from benchmarks.commands.inputs import made
from benchmarks.support import Cost, print_row, rspipe, scratch

_HEADS = ("`rspipe`", "Input", "Wall s", "CPU s", "Peak MB", "Python: wall s", "CPU s", "Growth")


@contextmanager
def among_inputs(case: Case, count: int) -> Iterator[None]:
    """Work in the folder of a case's inputs, and leave it as it was: other cases share it."""
    with chdir(made(case.make, count)):
        inputs = set(Path().iterdir())
        try:
            yield
        finally:
            for output in set(Path().iterdir()) - inputs:
                shutil.rmtree(output) if output.is_dir() else output.unlink()


def in_shell(case: Case, count: int) -> Cost:
    with among_inputs(case, count):
        return rspipe(*case.command.split(), *([] if case.command.startswith("-") else ["-q"]))


def in_python(case: Case, call: Callable[[], object], count: int) -> tuple[float, float]:
    """Wall and CPU seconds, with those of the processes that the call starts."""
    with among_inputs(case, count):
        os.sync()
        wall_s, cpu_s = time.perf_counter(), _cpu_s()
        call()
        return time.perf_counter() - wall_s, _cpu_s() - cpu_s


def row(case: Case, *, is_loaded: bool) -> list[str]:
    counts = case.counts
    shell = [in_shell(case, count) for count in counts]
    cells = [
        f"`{case.command}`",
        f"{_both(counts, ',')} {case.unit}" if case.unit else "",
        _both([cost.wall_s for cost in shell], ".1f"),
        _both([cost.cpu_s for cost in shell], ".1f"),
        _both([cost.peak_mb for cost in shell], ".0f"),
    ]
    if not case.call:
        return [*cells, "", "", ""]
    if not is_loaded:  # A command's first call loads its libraries, and is not counted.
        in_python(case, case.call, case.usual)
    wall_s, cpu_s = zip(*(in_python(case, case.call, count) for count in counts), strict=True)
    return [*cells, _both(wall_s, ".2f"), _both(cpu_s, ".2f"), f"{cpu_s[1] / cpu_s[0]:.1f}" if case.unit else ""]


def _cpu_s() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _both(values, style: str) -> str:
    return " → ".join(format(value, style) for value in values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help="how a row's command starts, such as 'tile photos'")
    parser.add_argument("--without", metavar="NAME", nargs="+", default=[], help="the same, of rows to leave out")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs for the next time")
    parser.add_argument("--prepare", action="store_true", help="make the inputs, and time nothing")
    options = parser.parse_args()
    for name in (*options.names, *options.without):
        if not any(case.command.startswith(name) for case in CASES):
            parser.error(f"no command starts with {name!r}")
    cases = [case for case in CASES if case.command.startswith(tuple(options.names) or "")]
    cases = [case for case in cases if not case.command.startswith(tuple(options.without))]
    if options.inputs:
        options.inputs.mkdir(parents=True, exist_ok=True)
    with scratch() as folder, chdir(options.inputs or folder):
        for case in cases:
            for count in case.counts:
                made(case.make, count)
        if not options.prepare:
            print_row(*_HEADS, header=True)
            for number, case in enumerate(cases):
                print_row(*row(case, is_loaded=any(each.name == case.name for each in cases[:number])))


if __name__ == "__main__":
    main()
