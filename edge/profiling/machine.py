"""What a profile was taken on."""

import os
import platform
import re
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from edge.inference.interpreter import RUNTIME


class Machine(BaseModel):
    name: str  # of the board, or else of its processor
    architecture: str
    cores: int | None
    system: str


class Runtime(BaseModel):
    wavefix: str
    python: str
    numpy: str
    tflite: str


def this_machine() -> Machine:
    processor = re.search(r"^model name\s*: (.+)", _text("/proc/cpuinfo"), re.MULTILINE)
    return Machine(
        name=_text("/proc/device-tree/model").strip("\0") or (processor[1] if processor else "unknown"),
        architecture=platform.machine(),
        cores=os.cpu_count(),
        system=f"{platform.system()} {platform.release()}",
    )


def this_runtime() -> Runtime:
    return Runtime(
        wavefix=version("wavefix"),
        python=platform.python_version(),
        numpy=version("numpy"),
        tflite=f"{RUNTIME} {version(RUNTIME)}",
    )


def process_age_s() -> float | None:
    """Since before Python itself started; None where the system does not say."""
    if not (fields := _text("/proc/self/stat").rpartition(")")[2].split()):
        return None
    return round(time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[19]) / os.sysconf("SC_CLK_TCK"), 2)


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""
