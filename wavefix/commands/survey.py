"""`wavefix survey`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from wavefix.commands import options


def survey(
    output: Annotated[
        Path, typer.Option("--out", "--output", "-o", metavar="DIR", help="A new survey, or one to add to.")
    ],
    source: Annotated[
        str | None,
        typer.Option(
            help="A device, mqtt://HOST for boards, or espresense://HOST. Without it, the page edits plans and zones."
        ),
    ] = None,
    tag: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The tag that you carry: with boards its name, with ESPresense ID=NAME."
        ),
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Use a page, and not the terminal.")] = False,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Implies --web; 0.0.0.0:8080 for a phone. [default: 127.0.0.1:8080]"
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=600, help="At each point; slow sources take longer.")
    ] = 3,
    floor: Annotated[
        int | None, typer.Option(min=-999, max=999, help="To start on. [default: the latest recording's]")
    ] = None,
    split: Annotated[
        Literal["train", "test"] | None,
        typer.Option(help="What to record for. [default: `train` holds out a fifth of the points]"),
    ] = None,
    session: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"], metavar="DATE", help="For a board with no clock. [default: today]"
        ),
    ] = None,
    ping: Annotated[
        str | None, typer.Option(metavar="HOST", help="An access point to draw packets from.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Record points and walks into a folder that `train` takes as it is.

    Example: wavefix survey --source esp32:///dev/ttyUSB0 --out site --listen 0.0.0.0:8080
    """
    from edge.settings import load_partial_settings
    from training.recorder.saving import Labels
    from wavefix.survey_run import DEFAULT_ADDRESS, run_survey

    tags = [tag] if tag and "=" in tag else None
    settings = load_partial_settings(config, {"source": source, "ping": ping, "tags": tags})
    tag = next(iter(settings.tags.values())) if tags else tag
    labels = Labels((session or datetime.now()).date().isoformat(), split or "")
    listen = listen or (DEFAULT_ADDRESS if web else None)
    run_survey(output, settings, labels, tag=tag, listen=listen, seconds=seconds, floor=floor)
