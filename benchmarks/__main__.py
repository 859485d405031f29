"""Every benchmark of speed, or the parts named. It prints the tables of docs/speed.md and of the pages beside it.

It needs Linux, Mosquitto and the shared captures and surveys. Models are trained once, which adds about five
minutes, and kept in .tools/benchmarks; delete that folder after a change to training within one version.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Containers often set these, which would slow down both sides of each comparison, and unequally.
os.environ.pop("PYTHONUNBUFFERED", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from benchmarks.bench import Bench
from edge.profiling.machine import this_machine, this_runtime

Part = Callable[[Bench], object]


def _module(name: str) -> Part:
    return lambda bench: import_module(f"benchmarks.{name}").run(bench)


def _program(name: str, arguments: Callable[[Bench], list[object]]) -> Part:
    """One that has options of its own."""
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    return lambda bench: subprocess.run([*command, *map(str, arguments(bench))], check=True)


SPEED: dict[str, Part] = {
    **{
        name: _module(name)
        for name in ("window", "daemon", "sources", "locating", "scaling", "whole", "pages", "soak")
    },
    "building": _program("building", lambda _: []),
    "decoding": _program("decoding", lambda bench: [bench.shared / "captures"]),
    "separation": _program("separation", lambda bench: ["speed", "--seed", 2027, "--shared", bench.shared]),
}
ONLY_BY_NAME: dict[str, Part] = {
    "accuracy": _program("accuracy", lambda bench: ["--surveys", bench.shared / "surveys"]),
    "building_accuracy": _program(
        "building_accuracy", lambda bench: ["--survey", bench.survey("office-a").parent]
    ),
}


def main() -> None:
    parts = SPEED | ONLY_BY_NAME
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(SPEED), help=f"any of {', '.join(parts)}")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds captures/ and surveys/")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}; there are {', '.join(parts)}")
    if not (arguments.shared / "surveys").is_dir():
        parser.error(f"{arguments.shared} has no folder of surveys. Give --shared")
    print(this_machine(), this_runtime(), sep="\n")
    with TemporaryDirectory() as scratch:
        for name in arguments.parts:
            print(f"\n## {name}\n", flush=True)
            start_s, load = time.monotonic(), os.getloadavg()[0]
            parts[name](Bench(arguments.shared.resolve(), Path(scratch)))
            print(
                f"\n({time.monotonic() - start_s:.0f} s; the load average before was {load:.1f})", flush=True
            )


if __name__ == "__main__":
    main()
