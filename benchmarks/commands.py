"""Running the real command, with what it cost."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from tests.commands import COMMAND


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    processor_s: float
    peak_mib: float


def wavefix(*arguments: object) -> Run:
    return timed([*COMMAND, *arguments])


def train(survey: Path, model: Path, zones: Path, *options: object) -> None:
    """zones: used if there is such a file."""
    wavefix("train", survey, "-o", model, *options, *(["--zones", zones] if zones.exists() else []))


def timed(command: Sequence[object]) -> Run:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as log:
        start_s, before_s = time.perf_counter(), _children_s()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=log)
        peak_mib = 0.0
        # The kernel's own peak for a child starts from its parent's size, so the child is watched instead.
        while process.poll() is None:
            peak_mib = max(peak_mib, memory_mib(process.pid, "VmHWM"))
            time.sleep(0.01)
        seconds = time.perf_counter() - start_s
        output.seek(0)
        log.seek(0)
        if process.returncode:
            sys.exit(log.read() or output.read())
        return Run(output.read(), seconds, _children_s() - before_s, peak_mib)


@contextmanager
def started(command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A process on a core of its own, while this one and what it started earlier keep to the others."""
    with on_cores(slice(1)):
        process = subprocess.Popen(
            list(map(str, command)), text=True, **{"stderr": subprocess.DEVNULL} | options
        )
    with process, on_cores(slice(1, None)):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def on_cores(which: slice) -> Iterator[None]:
    """This thread, and the processes that it starts meanwhile."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[which] or cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def processor_s(pid: int) -> float:
    """Of its living threads, to the nanosecond; `stat` counts only in hundredths."""
    return (
        sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in status if line.startswith(field)), 0)


def _children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
