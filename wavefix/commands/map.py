"""`wavefix map`."""

from contextlib import closing
from typing import Annotated

import typer

from firmware_bridge.errors import WavefixError
from wavefix.commands import options
from wavefix.terminal import require_extra


def map(
    model: options.OptionalModel = None,
    broker: options.Broker = None,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Any other host than this one needs the printed token.")
    ] = "127.0.0.1:8081",
    config: options.Config = None,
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
        listener.serve("map", "Live map", page.routes())
