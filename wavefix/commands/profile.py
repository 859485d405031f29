"""`wavefix profile`."""

import signal
import subprocess
import sys
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from edge.profiling.profile import Profile


def profile(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The file that `train` wrote, or a run saved as .json.")
    ],
    other: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="A second model or saved run, to compare.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="A capture or a device. [default: the model's own sample packets]")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="The daemon's settings; flags override them.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="How long to measure, at most.")] = 5,
    track: Annotated[
        bool | None, typer.Option(help="Follow the target from fix to fix. [default: on]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Time each stage of the daemon on this machine, or compare two models or saved runs.

    Nothing is published.

    Example: wavefix profile site.wavefix --source walk.dat
    """
    if other:
        options = [f"--{name}={value}" for name, value in (("source", source), ("config", config)) if value]
        options += [f"--seconds={seconds}", *{None: [], True: ["--track"], False: ["--no-track"]}[track]]
        saved = {path: _saved(path) for path in (model, other)}  # a bad one is refused before any measuring
        profiles = [saved[path] or _in_own_process(path, options) for path in (model, other)]
    else:
        profiles = [_saved(model) or _measured(model, source, config, seconds, track)]
    if as_json:
        texts = [each.model_dump_json(by_alias=True, indent=1) for each in profiles]
        print(f"[{', '.join(texts)}]" if other else texts[0])
    else:
        from wavefix.profile_table import show

        show(profiles)


def _saved(path: Path) -> "Profile | None":
    from edge.profiling.profile import read_profile

    return read_profile(path) if path.suffix.lower() == ".json" else None


def _measured(
    model: Path, source: str | None, config: Path | None, seconds: float, track: bool | None
) -> "Profile":
    from edge.profiling.profiler import take_profile
    from edge.settings import load_partial_settings

    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return take_profile(
        load_partial_settings(config, {"source": source, "track": track}), model, seconds, stop
    )


def _in_own_process(model: Path, options: list[str]) -> "Profile":
    """So that its start-up time and memory are its own."""
    from edge.profiling.profile import Profile

    command = [sys.executable, "-m", "wavefix", "profile", "--json", *options, "--", str(model)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise typer.Exit(done.returncode)
    return Profile.model_validate_json(done.stdout)
