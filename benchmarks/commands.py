"""Running the real command, with what it cost."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    peak_mib: float


def wavefix(*arguments: object) -> Run:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as log:
        start_s = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "wavefix", *map(str, arguments)], stdout=output, stderr=log
        )
        peak_kib = 0
        # The kernel's own peak for a child starts from its parent's size, so the child is watched instead.
        while process.poll() is None:
            peak_kib = max(peak_kib, _peak_kib(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - start_s
        output.seek(0)
        log.seek(0)
        if process.returncode:
            sys.exit(log.read())
        return Run(output.read(), seconds, peak_kib / 1024)


def _peak_kib(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in status if line.startswith("VmHWM")), 0)
