"""Starting the kind of node that the settings describe."""

from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from edge.building.board import BoardService
from edge.building.hub import LocatorService, load_model_for_boards
from edge.daemon.model_watch import ModelWatch
from edge.daemon.service import Service
from edge.daemon.settings import Settings
from edge.inputs import open_input
from edge.locator import Locator
from firmware_bridge.live.ping import Pinger
from firmware_bridge.sources import open_source


def run_node(settings: Settings, stop: Event, reload: Event) -> None:
    """Until the source ends or `stop` is set. `reload` asks for the model to be read again."""
    if settings.model and settings.role == "locator":
        LocatorService(settings, ModelWatch(settings.model, reload, load_model_for_boards), stop).run()
        return
    models = ModelWatch(settings.model, reload) if settings.model else None
    if models and settings.is_replay:  # a capture that does not fit is refused now, not after playing it
        next(Locator(models.model, aliases=settings.aliases).locate(Path(settings.source)))
    with ExitStack() as stack:
        source = (
            open_input(
                settings.source, models.model.manifest.waveform, speed=settings.speed, loop=settings.loop
            )
            if models
            else open_source(settings.source, speed=settings.speed, loop=settings.loop)
        )
        stack.enter_context(closing(source))
        if settings.ping:
            stack.enter_context(closing(Pinger(settings.ping, settings.ping_hz))).start()
        (Service(settings, models, source, stop) if models else BoardService(settings, source, stop)).run()
