"""`wavefix map`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from firmware_bridge.errors import WavefixError
from wavefix.terminal import require_extra


def map(
    model: Annotated[
        Path | None, typer.Argument(metavar="MODEL", help="The file that `train` wrote.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="[default: mqtt://127.0.0.1:1883]")
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Any other host than this one needs the printed token.")
    ] = "127.0.0.1:8081",
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="The daemon's: model, broker and credentials.")
    ] = None,
) -> None:
    """Show the live targets and each node's health on the floor plan, in a browser.

    Example: wavefix map site.wavefix --broker mqtt://hub
    """
    require_extra("web", "map")
    from edge.settings import load_partial_settings
    from wavefix.web.map_page import MapPage
    from wavefix.web.server import Listener

    settings = load_partial_settings(config, {"model": model, "broker": broker})
    if not settings.model:
        raise WavefixError("no model is given. Pass MODEL, or set `model` in the --config file.")
    with closing(Listener(listen)) as listener, closing(MapPage(settings.model, settings)) as page:
        listener.serve("map.html", page.routes())
