"""Starting the kind of node that the settings describe."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event

from edge.daemon.model_keeper import ModelKeeper
from edge.daemon.receiver import ReceiverNode
from edge.inputs import open_input
from edge.loading import load_model_for_boards
from edge.locating import NoFitError, locate_capture
from edge.model.file import Model
from edge.settings import Settings, is_espresense_url
from firmware_bridge.live.ping import Pinger
from firmware_bridge.live.source import Source
from firmware_bridge.sources import open_source


def run_node(settings: Settings, stop: Event, reload: Event) -> None:
    """Until the source ends or `stop` is set. `reload` asks for the model to be read again.

    A board has little memory, so it imports only its own role.
    """
    if not settings.model:
        from edge.daemon.board import BoardNode

        with opened_source(settings, None) as source:
            BoardNode(settings, source, stop).run()
    elif settings.role == "locator":
        from edge.daemon.espresense_locator import EspresenseLocatorNode
        from edge.daemon.locator import LocatorNode

        locator = EspresenseLocatorNode if is_espresense_url(settings.source) else LocatorNode
        locator(settings, ModelKeeper(settings, reload, load_model_for_boards), stop).run()
    else:
        models = ModelKeeper(settings, reload)
        with opened_source(settings, models.model, models.rival) as source:
            ReceiverNode(settings, models, source, stop).run()


@contextmanager
def opened_source(settings: Settings, model: Model | None, fallback: Model | None = None) -> Iterator[Source]:
    """With its pings, if any. A capture that does not fit is refused now, not after playing it."""
    if model and settings.is_replay:
        try:
            next(locate_capture(model, Path(settings.source), aliases=settings.aliases))
        except NoFitError:
            if not fallback:
                raise
            next(locate_capture(fallback, Path(settings.source), aliases=settings.aliases))
    source = (
        open_input(settings.source, model.manifest.waveform, speed=settings.speed, loop=settings.loop)
        if model
        else open_source(settings.source, speed=settings.speed, loop=settings.loop)
    )
    with closing(source), ExitStack() as stack:
        if settings.ping:
            stack.enter_context(closing(Pinger(settings.ping, settings.ping_hz))).start()
        yield source
