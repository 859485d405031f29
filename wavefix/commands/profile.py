"""`wavefix profile`."""

import signal
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from wavefix.commands import options
from wavefix.processes import RUN_MODULE, event_on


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
    config: options.Config = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=3600, help="How long to measure, at most.")] = 5,
    track: options.Track = None,
    as_json: options.AsJson = False,
) -> None:
    """Time each stage of the daemon on this machine, or compare two models or saved runs.

    Nothing is published.

    Example: wavefix profile site.wavefix --source walk.dat
    """
    from edge.profiling.profile import Profile, read_profile
    from edge.profiling.profiler import take_profile
    from edge.settings import load_partial_settings

    paths = [model, other] if other else [model]
    # Saved runs are read first, so that a bad one is refused before any measuring.
    runs = {path: read_profile(path) for path in paths if path.suffix.lower() == ".json"}
    profiles = []
    for path in paths:
        if path in runs:
            profiles.append(runs[path])
        elif other:
            flags = [f"--{name}={value}" for name, value in (("source", source), ("config", config)) if value]
            flags += [f"--seconds={seconds}", *{None: [], True: ["--track"], False: ["--no-track"]}[track]]
            profiles.append(Profile.model_validate_json(_profile_in_own_process(path, flags)))
        else:
            stop = event_on(signal.SIGINT, signal.SIGTERM)
            settings = load_partial_settings(config, {"source": source, "track": track})
            profiles.append(take_profile(settings, path, seconds, stop))
    if as_json:
        texts = [each.model_dump_json(by_alias=True, indent=1) for each in profiles]
        print(f"[{', '.join(texts)}]" if other else texts[0])
    else:
        from wavefix.profile_table import show

        show(profiles)


def _profile_in_own_process(model: Path, flags: list[str]) -> bytes:
    """The profile as JSON. A process for each model keeps their start-up times and memory apart."""
    command = [*RUN_MODULE, "wavefix", "profile", "--json", *flags, "--", str(model)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise typer.Exit(done.returncode)
    return done.stdout
